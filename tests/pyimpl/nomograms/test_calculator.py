"""The calculator, filled in by a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import FUNCTIONS, OPERATORS
from pyimpl.formula.transforms import TRANSFORMS
from pyimpl.nomograms.spans import value_text
from tests.pyimpl.nomograms.models import FITS, QUIET, TRIAL, fitted, predicted

pytestmark = pytest.mark.filterwarnings(QUIET)
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
MARKUP = "</script><b>&amp;{{ 1 }}'"
# Opens each file as it was saved, types each patient into its fields, and notes what the page then shows.
USER = """<body><pre id="seen"></pre><script>
const pages = PAGES;
const frames = pages.map(([src]) => document.body.appendChild(Object.assign(document.createElement("iframe"), {src})));
onload = () => seen.textContent = JSON.stringify(pages.map(([, patients], k) => patients.map((values) => {
  const page = frames[k].contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
  page.getElementById("clear").click();
  all("input, select").forEach((field, position) => {
    const value = values[position];
    field.value = field.options ? [...field.options].find((option) => option.text === value)?.value ?? "" : value;
    field.dispatchEvent(new Event("input", {bubbles: true}));
  });
  const text = (selector) => all(selector).map((each) => each.textContent.trim());
  return {
    risks: all(".risk").map((cell) => cell.dataset.value || "nan"), shown: text(".risk"), flags: text(".flag"),
    total: page.getElementById("total").dataset.value || "nan", warning: text("#warning")[0],
    status: text("#status")[0], words: text("h1, .lead, label, option, th"), bold: all("b").length,
  };
})));
</script>"""


def patients():
    """Some of the trial, its extremes, values on cuts and knots, and values far outside it."""
    extremes = [TRIAL[name].idxmin() for name in ("age", "ast")] + [TRIAL[name].idxmax() for name in ("albumin", "ast")]
    on_cuts = TRIAL.head(2).assign(albumin=[3, 3.5], bili=TRIAL.bili.median(), ast=TRIAL.ast.median())
    outside = TRIAL.head(2).assign(age=[18, 95], albumin=[1.5, 5], bili=[0.1, 40], protime=[8, 19], ast=[5, 600])
    unknown = TRIAL.head(2).assign(cell="c", enlarged=[False, True], bili=[1, -1])
    return pd.concat([TRIAL.head(25), TRIAL.loc[extremes], on_cuts, outside, unknown], ignore_index=True)


def typed(chart, rows):
    columns = rows[list(chart._chart.spans)].astype(object)
    return [[repr(x) if isinstance(x, float) and x % 1 else value_text(x) for x in row] for row in columns.to_numpy()]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if BROWSER is None:
        pytest.skip("needs Chromium")
    folder, pages = tmp_path_factory.mktemp("calculators"), {}
    for name in FITS:
        fitted(name)[1].save_calculator(folder / f"{len(pages)}.html")
        pages[name] = typed(fitted(name)[1], patients())
    model = rp.CoxModel({f"`{MARKUP}`": 0.1, f"g{MARKUP}": 1}, {5: 0.8}, 0, levels={"g": ["__proto__", MARKUP]})
    chart = rp.nomogram(model, {MARKUP: 5}, ranges={MARKUP: (0, 10)}, labels={"g": MARKUP})
    chart.save_calculator(folder / f"{len(pages)}.html", title=MARKUP, note=MARKUP)
    pages["published"] = [[x, MARKUP] for x in ("0", "10", "-0.01", "10.01", "", "abc")]
    plan = json.dumps([[f"{place}.html", rows] for place, rows in enumerate(pages.values())]).replace("<", "\\u003c")
    (folder / "user.html").write_text(USER.replace("PAGES", plan), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    done = subprocess.run([*command, (folder / "user.html").as_uri()], capture_output=True, check=True, timeout=300)
    found = re.search('<pre id="seen">(.*?)</pre>', done.stdout.decode(), re.DOTALL)[1]
    return dict(zip(pages, json.loads(html.unescape(found)), strict=True))


@pytest.mark.parametrize("name", FITS)
def test_it_gives_the_risks_of_predict(seen, name):
    (fit, chart), rows = fitted(name), patients()
    risks, totals = (np.array([page[key] for page in seen[name]], dtype=float) for key in ("risks", "total"))
    np.testing.assert_allclose(risks, predicted(fit, rows), rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(totals, chart.points(rows).total, rtol=1e-9, atol=1e-9)
    assert all(("No risk can be given" in page["status"]) == (page["total"] == "nan") for page in seen[name])
    assert np.isfinite(risks[:25]).all()


def test_those_models_use_every_transform_and_function():
    labels = [label for name in FITS for label in fitted(name)[0].frame.design.variables]
    used = {node.function for label in labels for node in Expression(label).root.walk()}
    no_patients_value = {"seq", "list", "cluster", "Surv", "cbind"}
    assert (TRANSFORMS | FUNCTIONS | OPERATORS).keys() - used == no_patients_value


def test_it_flags_values_outside_the_development_range(seen):
    pages = seen["published"]
    assert [bool(page["warning"]) for page in pages[:4]] == [False, False, True, True]
    assert [page["flags"][0] for page in pages[1:3]] == ["", "Outside the development range."]
    assert pages[0]["shown"] == [f"{1 - 0.8**np.e:.1%}"]
    flagged = [sum(map(bool, page["flags"])) for page in seen["rms"]]
    assert not any(flagged[:-4]) and flagged[-4:-2] == [3, 3]


def test_it_gives_no_risk_until_all_is_entered(seen):
    for page in seen["published"][4:]:
        assert page["risks"] == ["nan"] and page["status"] == "Enter 1 more value to see the risk."


def test_names_and_labels_stay_text(seen):
    page = seen["published"][0]
    assert page["bold"] == 0 and sum(MARKUP in words for words in page["words"]) == 6


def test_it_holds_no_patients_values_and_loads_nothing(tmp_path):
    fit = rp.cox("Surv(time, death) ~ rcs(age, c(35, 50, 65)) + sex", TRIAL.assign(time=TRIAL.time + 0.123))
    rp.nomogram(fit, 1826).save_calculator(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    numbers = np.array(re.findall(r"\d+\.\d+", page), dtype=float)
    private = np.r_[TRIAL.age[TRIAL.age * 100 % 1 > 1e-6], TRIAL.time + 0.123]
    assert len(numbers) and np.abs(numbers[:, None] - private).min() > 1e-6
    assert "default-src 'none'" in page and not re.search(r"src=|href=|url\(|https?:", page)
