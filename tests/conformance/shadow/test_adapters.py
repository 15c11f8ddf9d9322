"""Each module of adapters has a script of the same name, which calls every one of its functions.

A call must agree, unless its line ends in `# known deviation` or `# not run: WORDS OF THE REASON`. A script that needs
a package which only CRAN has comes with its golden, and is replayed where that package is absent.
"""

import math
import re
from pathlib import Path

import pytest

from conformance.scope import cran_packages
from conformance.shadow.adapter import adapters
from conformance.shadow.analysis import Analysis, Choices, watched
from conformance.shadow.judging import pinned_defect

SCRIPTS = Path(__file__).with_name("scripts")
MODULES = sorted({adapter.repeat.__module__.rpartition(".")[2] for adapter in adapters().values()})
ALL = Choices(sample=math.inf)


def shadowed(name, r):
    whole = watched(SCRIPTS / f"{name}.R", ALL, keep_rows=True)
    needed = cran_packages(whole.case)
    absent = [package for package in needed if package not in r.versions(needed)] if needed else []
    golden = SCRIPTS / f"{name}.golden.json"
    assert golden.exists() == bool(needed)
    return Analysis.of(
        whole.run(r, golden if absent else None, live=False, record=False, record_option=""), ALL
    ), absent


@pytest.mark.parametrize("name", MODULES)
def test_each_call_has_its_verdict(name, r):
    analysis, absent = shadowed(name, r)
    assert analysis.failure is None, analysis.script.judgement.reason
    lines, wrong = analysis.script.case.r.splitlines(), []
    marks = {
        number: re.search(r"# (known deviation|not run)(?:: (.*))?$", line) for number, line in enumerate(lines, 1)
    }
    unmet = {number for number, mark in marks.items() if mark}
    for outcome in analysis.outcomes:
        line, judgement = outcome.site.line, outcome.result.judgement
        if (mark := marks[line]) and judgement.verdict == mark[1] and (mark[2] or "") in judgement.reason:
            unmet.discard(line)
        elif judgement.verdict != "agrees":
            wrong.append(f"line {line}, {outcome.site.function}: {judgement.verdict}. {judgement.reason}")
    assert not wrong, "\n".join(wrong)
    assert not unmet

    checked = [outcome for outcome in analysis.outcomes if outcome.checked]
    own = {key for key, adapter in adapters().items() if adapter.repeat.__module__.endswith(f".{name}")}
    assert not own - {outcome.site.function for outcome in checked}
    for defect in {defect for outcome in checked for defect in outcome.step.repeat.defects.values()}:
        assert pinned_defect(defect).reason
    if absent:
        pytest.skip(f"{name}.R was replayed and not run live, as R lacks {', '.join(absent)}")
