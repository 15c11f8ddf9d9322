"""What the release with goldens and records of version 1 stored."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def replay(rparity, no_r, tmp_path):
    shutil.copytree(Path(__file__).with_name("released"), tmp_path, dirs_exist_ok=True)

    def run(suffix, golden, *options):
        files = f"analysis{suffix}.R", f"port{suffix}.py"
        return rparity("compare", *files, "--data", "cohort.csv", "--golden", golden, *options)

    return run


def test_a_golden_replays_and_a_record_is_a_baseline(replay, no_r):
    no_r()
    run = replay("", "golden.json", "--baseline", "report.json")
    assert (run.code, run.record["baseline"]["verdicts"], run.case["r_settings"]["collation"]) == (0, [], "C")
    assert [(item["quantity"], item["size"]) for item in run.case["quantities"]] == [("coef", 2), ("events", 1)]
    Path("port.py").write_text(Path("port.py").read_text().replace("status.sum()", "status.sum() + 1"))
    assert replay("", "golden.json").code == 1
    assert "stale" in replay("", "golden.json", "--seed", 1).output
    Path("analysis.R").write_text(Path("analysis.R").read_text().replace("age + ", ""))
    assert "stale" in replay("", "golden.json").output


def test_live_r_has_not_drifted_from_it(replay, r):
    assert replay("", "golden.json", "--live").code == 0


def test_a_summary_is_not_run_until_it_is_recorded_again(replay, r):
    run = replay("-per-patient", "golden-with-summary.json")
    assert (run.code, run.case["verdict"]) == (2, "not run") and "Record it again" in run.case["reason"]
    assert replay("-per-patient", "golden-with-summary.json", "--record").code == 0
    assert replay("-per-patient", "golden-with-summary.json").case["quantities"][2]["size"] == 200
