"""What the reports share: their notes, and the files in their folder."""

import os
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyimpl as rp
from pyimpl.core.errors import warn
from pyimpl.reports.parts import Picture, collected_notes, write_report


def report(folder, figures, tables=()):
    pictures = [Picture(name, "", f"<svg>{name}</svg>".encode(), b"PNG") for name in figures]
    images = "".join(f'<img src="{picture.uri}">' for picture in pictures)
    page = f'<head></head>{images}<p class="note">Software: rparity 0.1.0</p>'
    return write_report(folder, page, dict.fromkeys(tables, "a,b\n"), pictures)


def names(folder):
    return {path.name for path in folder.iterdir()} - {"report.html"}


def test_a_report_removes_the_figures_and_tables_of_the_one_before(tmp_path):
    report(tmp_path, ["roc", 'risks_风险 "a"'], ["measures.csv", "groups.csv", "updated-model.json"])
    report(tmp_path, ["roc"], ["measures.csv"])
    assert names(tmp_path) == {"roc.svg", "roc.png", "measures.csv", "updated-model.json"}


@pytest.mark.parametrize("listed", [True, False])
def test_what_the_user_made_or_changed_is_left(tmp_path, listed):
    page = report(tmp_path, ["roc", "forest"], ["groups.csv", "pooled.csv"])
    if not listed:
        page.write_text(re.sub("<meta.*\n", "", page.read_text()))
    mine = {"forest.svg", "forest.png", "pooled.csv", "forest_mine.png", "patients.csv"}
    for name in mine:
        (tmp_path / name).write_text("mine")
        os.utime(tmp_path / name, (page.stat().st_mtime + 5,) * 2)
    (tmp_path / "copy.svg").symlink_to(tmp_path / "roc.svg")
    report(tmp_path, [])
    assert names(tmp_path) == mine | {"copy.svg"}


def test_nothing_is_removed_beside_the_page_of_another_program(tmp_path):
    (tmp_path / "groups.csv").write_text("mine")
    (tmp_path / "report.html").write_bytes(b"\xff mine")
    report(tmp_path, [])
    assert names(tmp_path) == {"groups.csv"}


def test_nothing_is_removed_if_the_new_report_cannot_be_written(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    report(tmp_path, ["roc"])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        report(tmp_path, [])
    assert names(tmp_path) == {"roc.svg", "roc.png"}


def test_each_thread_collects_its_own_notes():
    both_inside, filters = threading.Barrier(2), list(warnings.filters)

    def collect(message):
        with collected_notes() as notes:
            both_inside.wait()
            warn(message)
            warn(message)
            both_inside.wait()
        return notes

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(collect, "ab")) == [["a"], ["b"]]
    assert warnings.filters == filters
    with pytest.warns(rp.RparityWarning, match="shown"):
        warn("shown")
