"""Whether the effects in a Cox fit stay the same over time (Grambsch and Therneau 1994)."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles, reciprocal, row_dots
from pyimpl.core.columns import as_floats, check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest, Part, RowResult, normal_quantile
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.splines import spline_basis
from pyimpl.kernels.newton import invert
from pyimpl.kernels.risk_sets import Denominators, RiskSets
from pyimpl.regression.cox_fit import Cox, CoxFit, check_cox_fit, refuse_exact_ties
from pyimpl.regression.fine_gray_fit import FineGrayFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Transform = Literal["km", "rank", "identity", "log"] | Callable[[Floats], Any]
_POINTS, _COLUMNS = 40, ["statistic", "df", "p_value"]


def _kaplan_meier(family: Cox) -> Floats:
    """The risk just before each event. As in R, it takes no account of strata or weights."""
    sets, counts = RiskSets(*family.ranking(), entry=family.entry), ones(family.sets.n)
    slots = Denominators(sets, counts, None, efron=False)
    surviving = 1 - sets.events(counts) / slots.by_tie(slots.sums(counts)[0])
    risk: Floats = 1 - np.append(np.cumprod(surviving[::-1])[-2::-1], [1, 1])[sets.tie_of_row]
    return risk


_TRANSFORMS: dict[str, Callable[[Cox], Any]] = {
    "km": _kaplan_meier,
    "rank": lambda family: pd.Series(family.time).rank().to_numpy(),
    "identity": lambda family: family.time,
    "log": lambda family: np.log(family.time),
}


class _Scaling:
    """From Schoenfeld residuals to each term's effect at the time of an event, by one Newton step.

    A term of several columns stands for their sum under the fit's coefficients, and so has an effect of 1. The
    information about a term is averaged over the events of those strata in which it varies.
    """

    def __init__(self, fit: CoxFit, terms: dict[str, Ints], information: Floats, weights: Floats) -> None:
        coef, stratum, self.weights = fit.solution.coef[0], fit.frame.stratum, weights
        member = np.zeros((len(coef), len(terms)))
        for position, columns in enumerate(terms.values()):
            member[columns, position] = 1
        several = member.sum(axis=0) > 1
        self._sums, self.effects = member * np.where(several, coef[:, None], 1), np.where(several, 1, coef @ member)
        self._varies = np.ones((fit.family.n_strata, len(terms)), dtype=bool)
        if fit.frame.design.strata:
            groups = pd.DataFrame(fit.frame.x, copy=False).groupby(stratum)
            self._varies[np.unique(stratum)] = (groups.max() > groups.min()).to_numpy() @ member > 0
        varies = self._varies @ member.T
        events = (varies.T * np.bincount(stratum, weights * fit.outcome.event)) @ varies
        self.information = self._sums.T @ (information * reciprocal(events)) @ self._sums

    def __call__(self, residuals: Floats, stratum: Ints) -> Floats:
        """The departures (rows, terms) from the `effects`. They are NaN in a stratum where the term is constant."""
        by_term, scaled = residuals @ self._sums, np.full((len(residuals), len(self.effects)), np.nan)
        patterns, pattern = np.unique(self._varies, axis=0, return_inverse=True)
        for position, varies in enumerate(patterns):
            cells = slice(None) if self._varies.all() else np.ix_(pattern[stratum] == position, varies)
            scaled[cells] = by_term[cells] @ _inverse(self.information[np.ix_(varies, varies)])
        return scaled


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProportionalHazardsTest(RowResult):
    """The result of `proportional_hazards_test`.

    Attributes:
        table: A row for each term, then GLOBAL, with the statistic, df and p_value.
        residuals: For each event, by stratum and time, the scaled Schoenfeld residual of each term. Their mean at a
            time is the term's coefficient then; for a term of several columns, the multiple of its fitted effect.
        times: For the same events, the `time` and its `transformed` value.
        transform: The name of the transform.
        robust: Whether the tests and bands rest on a sandwich.
        fit: The one that was tested.
    """

    table: pd.DataFrame
    residuals: pd.DataFrame
    times: pd.DataFrame
    transform: str
    robust: bool
    fit: CoxFit
    _scaling: _Scaling

    def smooth(self, term: str | None = None, *, df: int = 4, level: float = 0.95) -> pd.DataFrame:
        """A natural spline through the residuals of a term, as `plot(cox.zph(fit))` draws it.

        Parameters:
            term: By default the first.
            df: The spline's degrees of freedom. With 2 it is a straight line.
            level: That of the pointwise band. R draws two standard errors, which is 0.9545.

        Returns:
            At 40 points of transformed time, the estimate, se, lower and upper.
        """
        check_choice(term := term or self.residuals.columns[0], self.residuals.columns, "term")
        column, scaling, events = self.residuals.columns.tolist().index(term), self._scaling, self._events
        x, y = self.times["transformed"].to_numpy(), self.residuals[term].to_numpy()
        grid = np.linspace(x.min(), x.max(), _POINTS)
        knots = quantiles(np.append(grid, x), np.linspace(0, 1, check_whole(df, "df", low=2, high=20)))
        weights = scaling.weights[events] * ~np.isnan(y)
        if len(np.unique(knots)) < df or len(np.unique(x[weights > 0])) < df:
            raise InputError(f"{term} has too few distinct times of events for a spline with df={df}. Lower it.", "df")
        at_grid, basis = (np.column_stack([np.ones(len(at)), spline_basis(at, knots)]) for at in (grid, x))
        # In this basis the columns are orthonormal under the weights.
        inverse = np.linalg.inv(np.linalg.qr(basis * np.sqrt(weights)[:, None], mode="r"))
        at_grid, basis = at_grid @ inverse, basis @ inverse
        if self.robust:
            covariance = self._sandwich(basis, column)
        else:
            covariance = np.eye(df) * _inverse(scaling.information)[column, column]
        estimate, se = (
            at_grid @ (basis.T @ (weights * np.nan_to_num(y))),
            np.sqrt(row_dots(at_grid @ covariance, at_grid)),
        )
        margin = normal_quantile(check_fraction(level, "level")) * se
        columns = {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}
        return pd.DataFrame(columns, pd.Index(grid, name="transformed"))

    def plot(
        self, ax: Axes | None = None, *, term: str | None = None, df: int = 4, level: float = 0.95, points: bool = True
    ) -> Axes:
        """A term's effect over time: its residuals, their `smooth` with its band, and the fit's constant effect.

        Parameters:
            ax: The axes to draw on. By default those of a new figure.
            term: By default the first.
            df: The spline's degrees of freedom.
            level: That of the band.
            points: Whether to draw the residuals, which can dwarf the curve.

        Returns:
            The axes.
        """
        from pyimpl.plots.residuals import plot_effect_over_time

        curve, term = self.smooth(term, df=df, level=level), term or self.residuals.columns[0]
        effect, is_column = self._scaling.effects[self.residuals.columns.tolist().index(term)], self._is_column(term)
        return plot_effect_over_time(
            self.times,
            self.residuals[term].to_numpy() if points else None,
            curve,
            ax,
            effect=float(effect),
            label=f"Log hazard ratio of {term}" if is_column else f"Multiple of the effect of {term}",
            p_value=float(self.table["p_value"].iloc[self.residuals.columns.tolist().index(term)]),
        )

    def figure(self, *, df: int = 4, level: float = 0.95, points: bool = True) -> Figure:
        """A panel of `plot` for each term.

        Parameters:
            df: The splines' degrees of freedom.
            level: That of the bands.
            points: Whether to draw the residuals.

        Returns:
            The figure.
        """
        from pyimpl.plots.panels import panels

        figure, places = panels(self.residuals.columns.tolist())
        for ax, term in zip(places, self.residuals.columns, strict=True):
            self.plot(ax, term=term, df=df, level=level, points=points)
        return figure

    def _parts(self) -> Iterable[Part]:
        title = (
            f"{'Robust score' if self.robust else 'Score'} tests of proportional hazards, against {self.transform} time"
        )
        yield f"{title}\n{self.fit.frame.formula}\n{self._rows()}, {self.fit.family.describe()}"
        yield self.table

    def _is_column(self, term: str) -> bool:
        columns = zip(self.fit.frame.design.columns, self.fit.solution.aliased[0], strict=True)
        return sum(term in (column.name, column.term) for column, aliased in columns if not aliased) == 1

    @property
    def _events(self) -> Ints:
        return self.fit.family.events_in_order()

    def _sandwich(self, basis: Floats, column: int) -> Floats:
        """Of the spline's coefficients, each of which is the score of the term times a function of time."""
        fit, fitted, scaling = self.fit, self.fit.at_estimate, self._scaling
        scores = (fitted.timed_score(_by_tie(fit.family, self._events, values)) for values in basis.T)
        influence = np.column_stack([scaling(score, fit.frame.stratum)[:, column] for score in scores])
        return _squares(fit, np.nan_to_num(influence))


def proportional_hazards_test(
    fit: CoxFit,
    transform: Transform = "km",
    *,
    terms: bool = True,
    single_df: bool = False,
    like: Literal["cox.zph"] | None = None,
) -> ProportionalHazardsTest:
    """The score test of adding each term times a function of time to a Cox fit, as `survival::cox.zph`.

    If the fit has robust errors, and also weights or a cluster with several events, the tests rest on a sandwich.

    Parameters:
        fit: From `cox`; or from `fine_gray`, without weights or clusters, as R tests the rows that `finegray` makes.
        transform: The function of time: "km" for one minus the Kaplan-Meier curve, "rank", "identity", "log", or your
            own, which is given the times of all rows.
        terms: Whether the columns of a factor or a spline are tested together. If not, each has its own row.
        single_df: Whether such a term is tested only for a change in the size of its fitted effect.
        like: "cox.zph" gives R's numbers where they do not hold: tests that take no account of sampling weights or
            clusters, residuals that shrink as the weights grow, and a `single_df` statistic that is not chi-squared.

    Returns:
        The tests, with the scaled Schoenfeld residuals and their plot.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status) ~ age + sex", load_dataset("lung"))
        >>> proportional_hazards_test(fit).to_frame().statistic.round(3).to_dict()
        {'age': 0.209, 'sex': 2.608, 'GLOBAL': 2.771}
    """
    family, events = _checked(fit, transform).family, fit.family.events_in_order()
    for name, value in {"terms": terms, "single_df": single_df}.items():
        check_choice(value, (True, False), name)
    check_choice(like, (None, "cox.zph"), "like")
    columns, transformed = _columns(fit, terms), _transformed(family, transform, events)
    fitted, weights, coef = fit.at_estimate, fit.frame.weights, fit.solution.coef[0]
    centred = (transformed - transformed.mean()) / transformed.std()
    g, schoenfeld = _by_tie(family, events, centred), fitted.schoenfeld()[events]
    own, cross, timed = (fitted.information(g**power) for power in range(3))
    kept = ~fit.solution.aliased[0]
    explained = cross @ _inverse(own * np.outer(kept, kept))
    score = (weights[events] * centred) @ schoenfeld
    variance: Floats = timed - explained @ cross
    if robust := like is None and fit.robust and _are_dependent(fit):
        variance = _squares(fit, fitted.timed_score(g) - fitted.score() @ explained.T)

    tests = [
        _test(
            name, score[used], variance[np.ix_(used, used)], np.diag(timed)[used], coef[used] if single else None, like
        )
        for name, used, single in [
            *((name, used, single_df and len(used) > 1) for name, used in columns.items()),
            ("GLOBAL", np.flatnonzero(kept), False),
        ]
    ]
    if lacking := [test.method for test in tests if np.isnan(test.statistic)]:
        warn(f"The events are too few, or at too few times, to tell how {listing(lacking)} changes. Its test is NaN.")
    scaling = _Scaling(fit, columns, own, np.ones(fit.n) if like else weights)
    index = fit.frame.index[events]
    return ProportionalHazardsTest(
        table=pd.DataFrame([(t.statistic, t.df, t.p_value) for t in tests], [t.method for t in tests], _COLUMNS),
        residuals=pd.DataFrame(scaling.effects + scaling(schoenfeld, fit.frame.stratum[events]), index, list(columns)),
        times=pd.DataFrame({"time": family.time[events], "transformed": transformed}, index),
        transform=transform if isinstance(transform, str) else "transformed",
        robust=robust,
        fit=fit,
        _scaling=scaling,
        n=fit.n,
        n_omitted=fit.n_omitted,
    )


def _checked(fit: object, transform: Transform) -> CoxFit:
    if not isinstance(fit, FineGrayFit):
        return refuse_exact_ties() if check_cox_fit(fit).ties == "exact" else check_cox_fit(fit)
    if fit.family.weights is not None or fit.clusters is not None:
        raise InputError("A Fine-Gray fit with weights or clusters cannot be tested. Test it without them.", "fit")
    if transform == "rank":
        raise InputError('Under competing events, ranks would depend on how follow-up is split. Use "km".', "transform")
    return fit


def _columns(fit: CoxFit, terms: bool) -> dict[str, Ints]:
    """The positions of those that each row tests."""
    fit.check_maximum()
    if fit.penalty is not None:
        raise InputError("This score test takes no account of a penalty. Test the fit without one.", "fit")
    if fit.infinite:
        raise InputError(f"The estimate for {listing(fit.infinite)} is infinite, so it cannot be tested.", "fit")
    columns: dict[str, list[int]] = {}
    for position, column in enumerate(fit.frame.design.columns):
        if not fit.solution.aliased[0, position]:
            columns.setdefault(column.term if terms else column.name, []).append(position)
    if not columns:
        raise InputError("The fit has no predictors, so there is nothing to test.", "fit")
    return {name: np.array(positions) for name, positions in columns.items()}


def _transformed(family: Cox, transform: Transform, events: Ints) -> Floats:
    """At the events."""
    if not callable(transform):
        check_choice(transform, _TRANSFORMS, "transform")
    with np.errstate(divide="ignore"):
        values = np.asarray(transform(family.time.copy()) if callable(transform) else _TRANSFORMS[transform](family))
    if values.shape != family.time.shape or values.dtype.kind not in "fiub" or not np.isfinite(values[events]).all():
        raise InputError("transform must give one number per row, which is finite at every event.", "transform")
    values = as_floats(values[events], "transform")
    if (_by_tie(family, events, values)[family.sets.tie_of_row[events]] != values).any():
        raise InputError("transform must give equal values for equal times.", "transform")
    if not np.ptp(values):
        raise InputError("Time, as transformed, is the same at every event, so no change can be seen.", "transform")
    return values


def _test(
    name: str, score: Floats, variance: Floats, size: Floats, direction: Floats | None, like: str | None
) -> HypothesisTest:
    """`size` is that of the information, before the fit's own terms took their part."""
    unit = reciprocal(np.sqrt(np.maximum(size, 0)))
    scaled = variance * np.outer(unit, unit)
    inverse, singular = invert(scaled[None], scale=np.diag(scaled).max(keepdims=True).clip(min=1e-2))
    inverse = inverse[0] * np.outer(unit, unit)
    if direction is None:
        statistic = score @ inverse @ score
    elif like:
        statistic = (direction @ score) ** 2 * (direction @ inverse @ direction)
    else:
        statistic = (direction @ score) ** 2 / (direction @ variance @ direction)
    return HypothesisTest.chi_squared(
        name, np.nan if singular.any() else statistic, len(score) if direction is None else 1
    )


def _are_dependent(fit: CoxFit) -> bool:
    """Rows that are one patient's episodes, up to a single event, are as good as independent."""
    repeated = fit.clusters is not None and bool(fit.clusters[fit.outcome.event].duplicated().any())
    return repeated or fit.family.weights is not None


def _by_tie(family: Cox, events: Ints, values: Floats) -> Floats:
    by_tie = np.empty(family.sets.n_ties)
    by_tie[family.sets.tie_of_row[events]] = values
    return by_tie


def _squares(fit: CoxFit, by_row: Floats) -> Floats:
    """Those of the weighted sums over each cluster."""
    sums = by_row * fit.frame.weights[:, None]
    if fit.clusters is not None:
        sums = fit.collapsed(pd.DataFrame(sums, copy=False), True).to_numpy()
    return sums.T @ sums


def _inverse(matrix: Floats) -> Floats:
    """Whatever the units of its terms. One that has no information gets 0."""
    unit = reciprocal(np.sqrt(np.maximum(np.diag(matrix), 0)))
    inverse: Floats = invert((matrix * np.outer(unit, unit))[None])[0][0] * np.outer(unit, unit)
    return inverse
