"""The plot of curves by group: its numbers, its axis of time, and that no text covers other text."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pyimpl as rp
from pyimpl.plots.under_axis import table_of

TRIAL = rp.load_dataset("pbc").head(312)
DEATH = rp.Surv(TRIAL.time, TRIAL.status == 2)
ARMS = rp.kaplan_meier(DEATH, TRIAL.trt)
LONG = r"_chemotherapy at $\nosuch$ a day, followed by maintenance for as long as the patient can bear it, arm "


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def assert_readable(figure):
    figure.draw_without_rendering()
    texts = []
    for ax in figure.axes:
        legend = ax.get_legend()
        texts += [*ax.texts, *ax.get_xticklabels(), ax.xaxis.label, ax.yaxis.label]
        texts += [*legend.get_texts(), legend.get_title()] if legend else []
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in texts if text.get_text()]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []


@pytest.mark.parametrize(("groups", "name"), [(1, "arm "), (3, LONG), (8, "arm "), (8, LONG)])
def test_no_text_overlaps_and_lines_differ_in_greyscale(groups, name):
    ax = rp.kaplan_meier(DEATH, name + (TRIAL.id % groups).astype(str)).plot(medians=True)
    assert_readable(ax.figure)
    assert len({str(line._unscaled_dash_pattern) for line in ax.get_legend().get_lines()}) == groups


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_in_a_grid(layout):
    figure, places = plt.subplots(2, 1, figsize=(5, 8), layout=layout)
    assert [ARMS.plot(ax) for ax in places] == list(places) == figure.axes
    assert_readable(figure)


def test_the_numbers_at_risk_stand_under_ticks_in_the_unit_of_the_axis():
    ax = ARMS.plot(time_unit="days", axis_unit="months", labels={2: "Placebo"})
    assert ax.get_xticks().tolist() == list(range(0, 145, 24)) and ax.get_xlabel() == "Time (months)"
    shown = [(text.xy[0], int(text.get_text())) for text in table_of(ax) if text.get_text().isdigit()]
    times = [TRIAL.time[TRIAL.trt == arm] for arm in (1, 2)]
    assert shown == [(tick, (time >= tick * 30.4375).sum()) for time in times for tick in ax.get_xticks()]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["trt = 1", "Placebo"]
    assert ax.get_legend().get_title().get_text() == "Log-rank test: p = 0.75"


def test_risk_is_survival_upside_down_and_parts_can_be_left_out():
    ax = ARMS.plot(cumulative=True, bands=False, censoring_marks=False, risk_table=False, p_value=False, ticks=[0, 900])
    np.testing.assert_allclose(ax.lines[0].get_ydata()[1:], 1 - ARMS[1].table.survival)
    assert (len(ax.lines), len(ax.collections), len(ax.texts), ax.get_xlim()) == (2, 0, 0, (0, 900))
    assert ax.get_legend().get_title().get_text() == ""


def test_a_curve_that_is_added_joins_the_table_and_the_unit():
    ax = ARMS[2].plot(ARMS[1].plot(label="a", time_unit="days", axis_unit="years"), label="b")
    assert [text.get_text() for text in table_of(ax) if not text.get_text().isdigit()] == ["Number at risk", "a", "b"]
    assert ax.get_xlim()[1] < 13 and not ARMS[1].plot(plt.subplots()[1], label="a").texts


def test_weighted_curves_have_no_p_value_but_one_that_is_given():
    curves = rp.kaplan_meier(DEATH, TRIAL.trt, TRIAL.stage)
    titles = [curves.plot(p_value=p).get_legend().get_title() for p in (None, rp.HypothesisTest("Mine", 4, 0.0496))]
    assert [title.get_text() for title in titles] == ["", "Mine: p = 0.0496"]


@pytest.mark.parametrize(
    "options", [{"axis_unit": "years"}, {"time_unit": "day"}, {"ticks": 5}, {"labels": {3: "a"}}, {"p_value": 0.03}]
)
def test_bad_options_are_refused_before_a_figure_is_made(options):
    with pytest.raises(rp.InputError):
        ARMS.plot(**options)
    assert not plt.get_fignums()
