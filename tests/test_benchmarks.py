"""The benchmarks' judgements and page, on invented measurements. Nothing here depends on a time."""

import warnings
from dataclasses import replace

import pytest

from benchmarks import harness, page
from benchmarks.__main__ import TABLES
from benchmarks.harness import NOT_TRIED, OVER, Line, Measurement
from benchmarks.job import LINEAR, QUADRATIC, InR, Job, Run
from benchmarks.jobs import FAMILIES
from rbridge import RSession

SMALL, LARGE = Measurement(100, 0.001, 1), Measurement(1000, 0.1, 10)
JOBS = [job for jobs in FAMILIES.values() for job in jobs if job.sizes or job.realistic]


def test_growth_is_the_power_of_n_and_passes_over_a_near_size():
    powers = harness.growth([SMALL, Measurement(900, 5, 5), LARGE])
    assert powers == pytest.approx((2, 1))
    assert harness.grows_as(QUADRATIC, *powers)
    assert not harness.grows_as(LINEAR, *powers)
    assert not harness.grows_as(QUADRATIC, 2, 2)


def test_a_size_is_tried_only_if_it_would_fit_the_cap():
    assert harness.within_cap([], 10**6)
    assert harness.within_cap([LARGE], 50_000)
    assert not harness.within_cap([SMALL, LARGE], 50_000)
    assert not harness.within_cap([SMALL, OVER], 101)


@pytest.mark.parametrize(
    ("in_r", "met"), [(Measurement(1000, 1.1), True), (Measurement(1000, 0.9), False), (OVER, False)]
)
def test_targets(in_r, met):
    verdicts = harness.judge(Run(1000, faster=10, megabytes=5, seconds=1), LARGE, in_r)
    assert verdicts == {"10 times": met, "5 MB": False, "1 s": True}


def test_a_peer_with_another_estimate_fails_the_run():
    job = Job("sum", None, lambda n: [1] * n, [10], sum, peers=[("right", len), ("wrong", max)])
    assert [line.verdicts for line in harness.measure(job, RSession())] == [{"The estimate of wrong": False}]


@pytest.mark.live
def test_an_error_in_r_is_shown_and_fails_the_run():
    job = Job("sum", None, lambda n: [1] * n, [10, 100], sum, InR("stop", 'stop("no ", length(data))'))
    with RSession() as r:
        first, second = harness.measure(job, r)
    assert (first.r, second.r) == ("failed", NOT_TRIED)
    assert [("no 10" in name, met) for name, met in first.verdicts.items()] == [(True, False)]


def test_the_table_shows_losses_and_says_why_r_has_no_time():
    lines = [
        Line(None, SMALL, None, Measurement(100, 0.0005, 3), {"a": SMALL, "b": Measurement(100, 0.002)}, {}),
        Line(None, LARGE, (2, 1), OVER, {"a": NOT_TRIED, "b": NOT_TRIED}, {"n": False}),
    ]
    assert page.table([(Job("Sum", LINEAR, range, [], sum, InR("sum", "")), lines)]).splitlines()[2:] == [
        "| Sum (`sum`) | 100 | 0.001 | 1 |  | 0.0005 | 3 | **0.5** | a | 1 |  |",
        "|  | 1,000 | 0.1 | 10 | 2.0, 1.0 | over 10 |  |  | not tried |  | n: **MISSED** |",
    ]


def test_the_manual_has_each_job_at_one_size_and_the_mean_of_the_ratios():
    usual = Job("Sum", LINEAR, range, [100, 10_000, 10**6], sum, runs=[Run(50, faster=3), Run(10**5, faster=2)])
    assert usual.at_one_size().series() == {None: [Run(10_000)]}
    assert replace(usual, realistic=True).at_one_size().series() == {None: [Run(10**5, faster=2)]}
    lines = [Line(None, SMALL, None, in_r, {}, {}) for in_r in (Measurement(100, 0.002, 1), LARGE, OVER)]
    assert page.for_the_manual([(usual, lines)]).endswith("2 to 100 times as fast, with a geometric mean of 14.")


@pytest.mark.parametrize("family", TABLES)
def test_only_the_table_of_that_name_is_rewritten(family, tmp_path):
    copy, before = tmp_path / "page.md", page.PAGE.read_text(encoding="utf-8")
    copy.write_text(before, encoding="utf-8")
    page.rewrite(copy, family, r"new \1")
    head, tail = copy.read_text(encoding="utf-8").split("\n\nnew \\1\n\n")
    assert before.startswith(head) and head.endswith(f"<!-- {family} -->")
    assert before.endswith(tail) and tail.startswith(f"<!-- end of {family} -->")


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_each_job_spans_a_hundredfold_and_runs(job):
    assert job.realistic or any(runs[-1].n >= 100 * runs[0].n for runs in job.series().values())
    options = {} if job.n_boot is None else {"n_boot": min(job.n_boot, 40)}
    with warnings.catch_warnings(action="ignore"):
        job.call(job.prepare(job.data(2000 if job.realistic else min(*job.sizes, 500))), **options)
