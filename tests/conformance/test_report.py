import hashlib
import re
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import pandas as pd

from conformance.case import Deviation, Evidence, Refusal
from conformance.data import OutsideData, sha256
from rbridge import RSession


def test_the_page_shows_the_record(rparity):
    run = rparity("verify", "-k", "nri/interpolated-baseline")
    page, (case,) = (run.folder / "report.html").read_text(), run.record["cases"]
    assert (case["verdict"], case["evidence"]) == ("known deviation", "R package")
    worst = case["quantities"][0]
    shown = [repr(worst["actual"]), repr(worst["expected"]), worst["tolerance"]["reason"], case["requirement"]]
    shown += ["get.risk.coxph", "rp.nri_from_fits", case["golden"]["data_sha256"], "nricens 1.6", "cox/tutorial-old"]
    shown += [
        hashlib.sha256((run.folder / "report.json").read_bytes()).hexdigest(),
        run.record["versions"]["python"]["numpy"],
    ]
    assert [text for text in shown if text not in page] == []
    assert not re.search(r"<script|<link|src=|https?://", page)


def test_text_stays_text(rparity, recorded):
    nasty = "<script>alert(1)</script> & \x07 ]]> [bold]"

    def python(data):
        return {nasty: 1}

    run = rparity("verify", cases=[recorded(title=nasty, requirement=nasty, python=python)])
    assert "<script>" not in (run.folder / "report.html").read_text()
    failure = ElementTree.parse(run.folder / "junit.xml").find(".//failure")
    assert "<script>alert(1)</script> & \ufffd ]]>" in failure.get("message")
    assert "[bold]" in run.output


def test_a_case_may_call_what_has_no_source(rparity, recorded):
    case = recorded(r="list(x = data$x)", python=partial(dict))
    assert rparity("verify", cases=[case]).verdicts == {"toy/mean": "agrees"}


def test_junit_has_each_verdict(rparity, recorded):
    good = recorded()
    cases = [
        good,
        recorded(id="toy/wrong", r="list(mean = 0)"),
        replace(good, id="toy/new"),
        replace(good, id="other/a"),
    ]
    run = rparity("verify", "-k", "toy", cases=cases)
    suite = ElementTree.parse(run.folder / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert [[child.tag for child in test] for test in suite] == [[], ["failure"], ["error"], ["skipped"]]


def test_each_kind_of_outcome_is_counted_apart(rparity, recorded):
    def refusing(data):
        raise ValueError("too few")

    refusal = {"python": refusing, "refusal": Refusal("too few", "Why.")}
    departing = {"r": "list(mean = 0, double = 2 * data$x)"}
    cases = [
        recorded(id="toy/package"),
        recorded(id="toy/ours", evidence=Evidence.TRANSCRIPTION),
        recorded(id="toy/both", r="stop('no')", **refusal),
        recorded(id="toy/python", **refusal),
        recorded(id="toy/wrong", deviation=Deviation("Why.", "Whence.", "list(mean = 3)"), **departing),
        recorded(
            id="toy/other", deviation=Deviation("Why.", "Whence.", "list(mean = 3)", convention=True), **departing
        ),
    ]
    run = rparity("verify", cases=cases)
    assert (run.code, list(run.record["kinds"].values())) == (0, [1] * 6)
    for text in (run.output, run.views["report.html"], run.views["summary.md"]):
        assert [kind for kind in run.record["kinds"] if kind not in text] == []


def test_outside_data_are_in_scope_only_with_their_folder(rparity, toy, recorded, tmp_path, r):
    text = "x\n1\n2\n6\n"
    outside = toy(id="toy/outside", data=OutsideData("theirs", "x.csv", sha256(text), pd.read_csv))
    cases = [recorded(), outside]
    run = rparity("verify", cases=cases)
    assert (run.code, [item["id"] for item in run.record["left_out"]]) == (0, ["toy/outside"])
    assert "has no file x.csv" in rparity("verify", "--data-dir", tmp_path, cases=cases).output
    (tmp_path / "x.csv").write_text(text)
    assert rparity("record", "--data-dir", tmp_path, cases=cases).code == 0
    assert rparity("verify", "--data-dir", tmp_path, cases=cases).verdicts["toy/outside"] == "agrees"
    (tmp_path / "x.csv").write_text(text + "7\n")
    run = rparity("verify", "--data-dir", tmp_path, cases=cases)
    assert (run.code, run.verdicts["toy/outside"]) == (2, "not run")


def test_a_package_that_is_only_installed_on_request_may_be_absent(rparity, r, monkeypatch):
    versions = RSession.versions
    monkeypatch.setattr(RSession, "versions", lambda self, wanted=(): versions(self, set(wanted) - {"ROCR"}))
    run = rparity("verify", "--live", "-k", "other-packages/rocr")
    assert (run.code, run.record["cases"][0]["live"]) == (0, False)
    assert "R lacks ROCR" in run.output


def test_without_cran_replays_and_names_those_cases(rparity, r):
    run = rparity("verify", "--live", "--without-cran", "-k", "kaplan-meier/no-censoring")
    assert (run.code, run.record["cases"][0]["live"]) == (0, True)
    run = rparity("verify", "--live", "--without-cran", "-k", "nri/pooled-strata")
    assert (run.code, run.record["cases"][0]["live"]) == (0, False)
    assert "needs nricens: nri/pooled-strata" in run.output
