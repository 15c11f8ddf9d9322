"""Any measure of any pipeline, corrected for optimism."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, check_choice, check_fraction
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.core.plans import Block, Method, make_plan
from pyimpl.core.replicates import Scores, run_replicates
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part
from pyimpl.core.types import Column, Floats, Ints, Jobs
from pyimpl.evaluation.catalogue import Better
from pyimpl.formula.design import check_data
from pyimpl.formula.frame import column_of
from pyimpl.formula.outcome import named_outcome
from pyimpl.regression.fit import Fit
from pyimpl.validation.correction import CorrectedTable, Resampled, correct, resampled_fields, warn_of_gaps
from pyimpl.validation.folds import patients_of
from pyimpl.validation.labelled_rows import LabelledRows
from pyimpl.validation.pipelines import Trainer, choose_predictors, fit_estimator, function_trainer, is_estimator
from pyimpl.validation.scoring import NamedMeasures, OwnMeasure, read_score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MERIT = {
    "higher": lambda v: v,
    "lower": lambda v: -v,
    "nearer 0": lambda v: -abs(v),
    "nearer 1": lambda v: -abs(v - 1),
}
_LONGEST_MESSAGE, _PRINTED_THRESHOLDS, _SEPARATED = 300, 10, "separated"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Optimism(Resampled, CorrectedTable):
    """The result of `optimism`. `result["auroc"]` is a corrected measure.

    In the table, `optimism` is training less test, whichever way is better, and `n` counts the replicates that gave a
    value. Beside a net benefit, `treat_all` has that of treating everyone.

    Attributes:
        model: The one built from all rows.
        better: Which way each measure is.
        decision_curve: The net benefit by threshold, beside `treat_all`.
        n_diverging: The replicates whose calibration slope was infinite, and is left out of that row.
        weighted: Whether the named measures have case weights.
    """

    model: Any
    better: pd.Series[Any]
    decision_curve: pd.DataFrame | None
    n_diverging: int
    weighted: bool

    @property
    def overstated(self) -> pd.Series[float]:
        """How much better each apparent value looks than the corrected one. It is NaN if it is not known what is."""
        table = self.table.assign(better=self.better).dropna(subset="better")
        gaps = {
            row: _MERIT[b](a) - _MERIT[b](c) for row, a, c, b in table[["apparent", "corrected", "better"]].itertuples()
        }
        return pd.Series(gaps, self.table.index, dtype=float, name="overstated")

    def plot(self, ax: Axes | None = None, *, kind: str | None = None) -> Axes:
        """The measures before and after correction.

        Parameters:
            ax: The axes to draw on. By default, new ones.
            kind: "measures"; or "decision_curve", the default where there is one.

        Returns:
            The axes.
        """
        from pyimpl.plots.optimism import plot_corrected_decision, plot_corrections

        curve = self.decision_curve
        others = self.table if curve is None else self.table[~self.table.index.isin(curve["row"])]
        kinds = [name for name, has in {"decision_curve": curve is not None, "measures": len(others)}.items() if has]
        check_choice(kind := kind or kinds[0], kinds, "kind")
        if curve is not None and kind == "decision_curve":
            return plot_corrected_decision(curve, ax, self.level)
        return plot_corrections(others, ax, self.level, self.better)

    def _parts(self) -> Iterable[Part]:
        table, notes = self.table.assign(better=self.better), ""
        if self.decision_curve is not None and len(rows := self.decision_curve["row"]) > _PRINTED_THRESHOLDS:
            printed = np.linspace(0, len(rows) - 1, _PRINTED_THRESHOLDS).round().astype(int)
            table = table.drop(np.delete(rows.to_numpy(), printed))
            notes = f"\nNet benefit is shown at {_PRINTED_THRESHOLDS} of {len(rows):,} thresholds"
        if self.weighted:
            notes += "\nThe named measures have case weights"
        if self.n_diverging:
            notes += f"\nReplicates with an infinite calibration slope, left out of that row: {self.n_diverging:,}"
        if "treat_all" in table:
            benefits = table.pop("treat_all")
            table.insert(5, "treat_all", benefits.map("{:.4g}".format).where(benefits.notna(), ""))
        table["better"] = table["better"].fillna("") if self.better.notna().any() else None
        yield from (f"Performance corrected for optimism\n{self._describe(self.plan.method == 'boot')}{notes}", table)


def optimism(
    train: Any,
    score: Any,
    data: pd.DataFrame,
    n_boot: int = 200,
    seed: int | None = None,
    *,
    outcome: str | None = None,
    predictors: Sequence[str] | None = None,
    positive: Hashable | None = None,
    horizon: float | None = None,
    threshold: float | None = None,
    thresholds: Any = None,
    better: Better | Mapping[str, Better] = None,
    method: Method = "boot",
    repeats: int = 1,
    cluster: str | Column | None = None,
    group: str | Column | None = None,
    weights: str | Column | None = None,
    tune_by_patient: bool = True,
    level: float = 0.95,
    n_jobs: Jobs = None,
) -> Optimism:
    """corrected = apparent - mean(training - test), with the whole pipeline repeated in each sample (Harrell 2015).

    Samples are R's `sample(n, replace = TRUE)` after `set.seed(seed)`. In cross-validation, rows with one index label,
    or one `cluster`, share a fold. Rows that lack their `cluster` or `group` are dropped with a warning.

    Parameters:
        train: A function `train(data)` that builds a model; if it also requires `seed`, each replicate passes its own.
            Or a scikit-learn estimator.
        score: A row of `evaluate` or "ordinal_log_loss"; a function `score(model, data)` that gives a number or a dict;
            or a list of those.
        data: The patients.
        n_boot: The number of bootstrap samples, or of folds.
        seed: As R's `set.seed`. By default one is drawn, and reported.
        outcome: A column, or the left side of a formula. An estimator needs it, and so does a named measure unless the
            model is one of our fits.
        predictors: The columns that an estimator is fitted to. By default all but the outcome, the cluster and the
            weights.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        horizon: For follow-up, the time at which risks are scored.
        threshold: The risk from which a patient is treated, for the measures that need one.
        thresholds: Several, with which "net_benefit" is a whole decision curve.
        better: Which way a measure of your own is: "higher", "lower", "nearer 0" or "nearer 1", or a dict of those.
        method: The bootstrap, its .632 form, or cross-validation.
        repeats: How often cross-validation is repeated.
        cluster: The rows that are drawn together: a column's name, or one label per row.
        group: Strata whose sizes every sample keeps, given in the same way.
        weights: Case weights for the named measures, given in the same way. By default those of the model, if it is one
            of our weighted fits. They are not passed to `train`.
        tune_by_patient: Whether an estimator's own cross-validation keeps a patient's copies together.
        level: The confidence level.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        Each measure, apparent and corrected, and the model of all rows.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> result = optimism(lambda rows: logistic("outcome ~ s100b + age", rows, positive="Poor"), "auroc",
        ...                   load_dataset("aSAH"), n_boot=20, seed=1)
        >>> result.to_frame()[["apparent", "corrected"]].round(3).to_numpy().tolist()
        [[0.746, 0.717]]
    """
    check_data(data)
    check_choice(tune_by_patient, (True, False), "tune_by_patient")
    labelled = LabelledRows.of_data(data, cluster, group)
    given = None if weights is None else as_floats(column_of(data, weights, "weights"), "weights")[labelled.kept]
    data = data if labelled.kept.all() else data[labelled.kept]
    if len(data) < 2:
        raise InputError(f"The data have {len(data)} rows, so there is nothing to resample.", "data")
    level, (names, own) = check_fraction(level, "level"), read_score(score)
    patients = labelled.clusters or patients_of(data)
    clusters = patients if cluster is not None or method == "crossvalidation" else None
    plan = make_plan(method, len(data), n_boot, seed, repeats=repeats, clusters=clusters, groups=labelled.groups)
    patient = np.empty(len(data), dtype=np.intp)
    patient[np.concatenate(patients)] = np.repeat(np.arange(len(patients)), [len(rows) for rows in patients])

    def columns(outcome: str) -> list[Any]:
        named_outcome(outcome, data)
        return choose_predictors(
            predictors, data, outcome, [name for name in (cluster, weights) if isinstance(name, str)]
        )

    if not is_estimator(train):
        trainer = function_trainer(train)
    elif outcome is None:
        raise InputError("An estimator needs outcome=, the name of the column that it is to predict.", "outcome")
    else:
        trainer = partial(fit_estimator, train, outcome, columns(outcome), tune_by_patient)
    model, named = trainer(data.copy(), patient, seed_of(plan.seed, -1)), None
    options = {"horizon": horizon, "threshold": threshold, "thresholds": thresholds, "positive": positive}
    if names:
        outcome, options["positive"] = _outcome_of(model, outcome, positive)
        given = _weights_of(model, data) if given is None else given
        named = NamedMeasures(names, named_outcome(outcome, data), columns(outcome), weights=given, **options)
    elif unused := [name for name, value in (options | {"weights": weights}).items() if value is not None]:
        raise InputError(f"{unused[0]}= is for named measures. Leave it out.", unused[0])

    replicate = _PipelineScores(trainer, named, own, data, patient, plan.seed)
    apparent = replicate.apparent(model)
    directions = _directions(named.better if named else {}, apparent.index, better)
    replicates = run_replicates(partial(replicate, apparent.index), plan, n_jobs=n_jobs, block_size=1, may_fail=0.5)
    table = correct(apparent.to_numpy(), replicates, apparent.index.tolist(), level=level)
    if len(undefined := apparent.index[~np.isfinite(apparent)]):
        warn(f"On the data as they are there is no finite value for {listing(undefined)}, so none is corrected.")
    warn_of_gaps(
        table.drop(undefined),
        replicates,
        "the rows have too few events or are separated, or an outcome was given no chance",
    )
    curve = None
    if named and (treat_all := named.treat_all()):
        table["treat_all"] = pd.Series(treat_all)
    if named and len(named.thresholds):
        curve = table.loc[named.curve_rows].assign(row=named.curve_rows)
        curve.index = pd.Index(named.thresholds, name="threshold")
    return Optimism(
        table=table,
        model=model,
        better=directions,
        decision_curve=curve,
        n_diverging=replicates.tallies[_SEPARATED],
        weighted=given is not None,
        **resampled_fields(replicates, level, int((~labelled.kept).sum())),
    )


@dataclass(frozen=True)
class _PipelineScores:
    """Builds and scores one model. The user's code only ever gets copies of the data."""

    trainer: Trainer
    named: NamedMeasures | None
    own: list[OwnMeasure]
    data: pd.DataFrame
    patient: Ints
    seed: int

    def apparent(self, model: Any) -> pd.Series[float]:
        values = list(self._own_values(model, np.arange(len(self.data))))
        if self.named:
            values[:0] = zip(self.named.better, self.named(model, self.data, ones(len(self.data)))[0][0], strict=True)
        apparent = pd.Series([value for _, value in values], [name for name, _ in values], dtype=float)
        if apparent.empty or apparent.index.has_duplicates:
            raise InputError(
                f"Each measure needs a name of its own, but the names are {listing(apparent.index) or 'none'}. Pass "
                "functions in a dict, by name.",
                "score",
            )
        return apparent

    def __call__(self, names: pd.Index[str], block: Block) -> Scores:
        (rows,) = block.rows
        try:
            model = self.trainer(self.data.take(rows), self.patient[rows], seed_of(self.seed, block.first))
            values, infinite = self._values(model, names, block)
        except Exception as error:
            message = " ".join(f"{type(error).__name__}: {error}".split())
            return Scores(np.empty(0), {0: message[:_LONGEST_MESSAGE]})
        return Scores(values[None], tallies=Counter({_SEPARATED: int(infinite)}))

    def _values(self, model: Any, names: pd.Index[str], block: Block) -> tuple[Floats, bool]:
        counts = np.vstack([block.training, block.test])
        values, infinite = self.named(model, self.data, counts) if self.named else (np.empty((2, 0)), False)
        # A small cluster bootstrap can leave out no row.
        sides = [
            dict(self._own_values(model, rows)) if len(rows) else {} for rows in (block.rows[0], counts[1].nonzero()[0])
        ]
        own = [[side.get(name, np.nan) for name in names[values.shape[1] :]] for side in sides]
        return np.hstack([values, own]), infinite

    def _own_values(self, model: Any, rows: Ints) -> list[tuple[str, float]]:
        return [item for measure in self.own for item in measure(model, self.data.take(rows)).items()]


def seed_of(seed: int, replicate: int) -> int:
    """A seed for one replicate's own random choices, whichever worker runs it."""
    return int(np.random.SeedSequence([seed % 2**32, replicate + 1]).generate_state(1)[0] >> 1)


def _outcome_of(model: Any, outcome: str | None, positive: Hashable | None) -> tuple[str, Hashable | None]:
    """What was given, or else what one of our fits was fitted to."""
    if outcome is not None:
        return outcome, positive
    if not isinstance(model, Fit):
        raise InputError(
            'A named measure needs outcome=: a column, or an expression such as "Surv(time, status)".', "outcome"
        )
    return model.frame.response_label, model.options.get("positive") if positive is None else positive


def _weights_of(model: Any, data: pd.DataFrame) -> Floats | None:
    """Those of a weighted fit, if it has one for each row."""
    if not isinstance(model, Fit) or (model.frame.weights == 1).all():
        return None
    if not model.frame.index.equals(data.index):
        raise InputError(
            "The model is a weighted fit, but not to these rows in their order, so its weights cannot be used to "
            "score it. Give weights= for all rows: the same, or ones.",
            "weights",
        )
    return model.frame.weights


def _directions(known: Mapping[str, Any], rows: pd.Index[str], better: Better | Mapping[str, Better]) -> pd.Series[Any]:
    own = [row for row in rows if row not in known]
    if not isinstance(better, Mapping):
        check_choice(better, (*_MERIT, None), "better")
    given = better if isinstance(better, Mapping) else dict.fromkeys(own, better)
    for row, direction in given.items():
        if row not in own:
            raise InputError(
                f"better names {row!r}, which is not a measure of your own. {suggestion(str(row), own)}", "better"
            )
        check_choice(direction, (*_MERIT, None), "better")
    return pd.Series([known.get(row, given.get(row)) for row in rows], rows, dtype=object, name="better")
