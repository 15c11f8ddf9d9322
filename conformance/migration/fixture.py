"""What the pytest fixture does."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pytest

from conformance.case import Case, Evidence, case_id
from conformance.ci import in_ci
from conformance.data import NO_DATA, sha256
from conformance.earlier_report import withdraw
from conformance.migration.port import PortFunction
from conformance.migration.port_matching import PortMatching
from conformance.migration.script import Migration, migration
from conformance.report import write_report
from conformance.report.baseline import changes, read_baseline
from conformance.report.origin import command_line
from conformance.report.record import Record, build_record, joined, unabridged
from conformance.report.summary import headline, remarks
from conformance.report.text import describe_case, describe_pairs
from conformance.runner import Result
from conformance.scope import Scope
from conformance.verdict import Judgement, Verdict
from pyimpl import InputError
from rbridge import RSession
from rbridge.session import DEFAULT_TIMEOUT

_RECORD = "--rparity-record"


class Run:
    """What the tests of one process share. `records` are JSON, which can leave a pytest-xdist worker."""

    def __init__(self, config: pytest.Config) -> None:
        self._r = RSession()
        self.rscript: str | None = config.getoption("rparity_rscript")
        # A failure's text goes into pytest's own JUnit file.
        self.shows_all = not (in_ci() or config.getoption("xmlpath", None))
        self.record: bool = config.getoption("rparity_record")
        self.live: bool = config.getoption("rparity_live")
        self.records: list[str] = []

    def compare(self, pair: Migration, golden: Path) -> Result:
        usable = self.record or golden.exists()
        if not usable and (in_ci() or not self.live):
            # A test run that wrote the golden that someone forgot to commit would hide that from CI.
            judgement = Judgement(Verdict.NOT_RUN, f"No golden is recorded. Run pytest {_RECORD}.")
            return Result(pair.case, judgement, own_words=True)
        return pair.run(self._r, golden if usable else None, live=self.live, record=self.record, record_option=_RECORD)

    def close(self) -> None:
        self._r.close()


class Comparer:
    """The value of the `rparity` fixture."""

    def __init__(self, run: Run, request: pytest.FixtureRequest) -> None:
        self._run, self._folder, self._calls = run, request.path.parent, 0
        self._properties = request.node.user_properties
        within_file = request.node.nodeid.partition("::")[2]
        # Parameters that differ only in punctuation or case must not share a golden.
        suffix = f"-{sha256(within_file)[:6]}" if "[" in within_file else ""
        self._id = f"{case_id(request.path.stem)}/{case_id(within_file)[:80]}{suffix}"

    def compare(
        self,
        script: str | Path,
        port: str | Path | Callable[..., object],
        data: str | Path | pd.DataFrame | None = None,
        *,
        quantities: Mapping[str, str] | None = None,
        golden: str | Path | None = None,
        settings: str | Path | None = None,
        keys: str | Sequence[str] = (),
        seed: int | None = None,
        keep_rows: bool = False,
        rscript: str | Path | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Result:
        """Fail the test unless the R `script` and the `port`, a file or a function, agree. Returns the Result.

        Paths are from the test's folder. `data` is a table for both sides, and `quantities` are R expressions by name.
        The `golden` is goldens/FILE/TEST.json unless given. `settings`, `keys`, `seed`, `keep_rows`, `rscript` and
        `timeout` are the options of `rparity compare`.
        """
        __tracebackhide__ = True
        self._calls += 1
        name = self._id + (f"-{self._calls}" if self._calls > 1 else "")
        folder, files, rscript = self._folder, {}, rscript or self._run.rscript
        try:
            pair = migration(
                folder / script,
                port if callable(port) else folder / port,
                folder / data if isinstance(data, str | Path) else data,
                quantities=quantities,
                settings=folder / settings if settings else None,
                keys=[keys] if isinstance(keys, str) else keys,
                seed=seed,
                keep_rows=keep_rows,
                rscript=Path(rscript) if rscript else None,
                timeout=timeout,
            )
            pair, files = dataclasses.replace(pair, case=dataclasses.replace(pair.case, id=name)), pair.files
            result = self._run.compare(pair, folder / (golden or f"goldens/{name}.json"))
        except (InputError, OSError) as error:
            # The report must show that this comparison was not made.
            case = Case(name, "", "", NO_DATA, "", PortFunction(dict, None), Evidence.SCRIPT, keep_rows=keep_rows)
            paths = [str(given) for given in (script, port, data, settings) if isinstance(given, str | Path)]
            matching = PortMatching(settings=" ".join(paths))
            result = Result(dataclasses.replace(case, matching=matching), Judgement(Verdict.NOT_RUN, str(error)))
        record = build_record([result], Scope(live=result.live is not None), [], command="compare", files=files)
        self._run.records.append(json.dumps(record))
        self._properties += [("rparity", text) for text in remarks(record["cases"][0])]
        if record["exit_code"]:
            (item,) = (unabridged(record, [result]) if self._run.shows_all else record)["cases"]
            lines = [headline(record)] * (result.verdict is Verdict.DIFFERS) + describe_case(item, record["sides"])
            pytest.fail("\n".join([*lines, *describe_pairs(item), *remarks(item)]), pytrace=False)
        return result


def begin_joint_report(config: pytest.Config) -> Record | None:
    """Read the baseline, and clear the report's folder of the verdict of an earlier run."""
    start, baseline = config.invocation_params.dir, config.getoption("rparity_baseline")
    try:
        return read_baseline(start / baseline) if baseline else None
    except (InputError, OSError) as error:
        raise pytest.UsageError(str(error)) from error
    finally:
        withdraw(start / config.getoption("rparity_report"))


def write_joint_report(records: list[str], baseline: Record | None, config: pytest.Config) -> tuple[str, bool]:
    """What to tell the user, and whether the report was written."""
    if not records:
        return "no report was written, as no test made a comparison.", False
    record = joined([json.loads(text) for text in records]) | {"command_line": command_line()}
    record |= {field: config.getoption(f"rparity_{field}") for field in ("intended_use", "operator")}
    record["baseline"] = baseline and changes(baseline, record)
    try:
        folder = config.invocation_params.dir / config.getoption("rparity_report")
        return f"the report is {write_report(record, folder)}", True
    except OSError as error:
        return f"no report was written. {error}", False
