"""Completed data sets, with how they came about."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import InputError, concerning, listing, plural
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import single_threaded
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Bools, Floats
from pyimpl.imputation import foreign
from pyimpl.imputation.chains import run_chains
from pyimpl.imputation.codings import completed
from pyimpl.imputation.methods import is_derived
from pyimpl.imputation.new_patients import Learnt
from pyimpl.imputation.screening import Event, Setup
from pyimpl.imputation.specification import MAX_IMPUTATIONS, Names, Specification, check_columns, check_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Imputation(RowResult):
    """Several completions of one table, as mice's `mids`.

    Attributes:
        datasets: The completed tables, with the index, columns and types of `data`. A column of integers becomes one
            of floats if its imputed values need that.
        data: The incomplete table.
        methods: The method of each column, which is "" where nothing was imputed, and "unknown" if it was not told.
        log: What was dropped, as mice's `loggedEvents`: the iteration, imputation, column and method, and the
            predictors `dropped`. Iteration 0 has the columns that were constant or collinear from the start.
    """

    datasets: list[pd.DataFrame]
    data: pd.DataFrame
    methods: pd.Series[str]
    log: pd.DataFrame
    _trace: Mapping[Hashable, Floats] = field(default_factory=dict)
    _learnt: Learnt | None = None

    @classmethod
    def from_datasets(
        cls,
        datasets: Sequence[pd.DataFrame] | pd.DataFrame | str | PathLike[str],
        data: pd.DataFrame | None = None,
        *,
        name: str | None = None,
    ) -> Imputation:
        """Data sets that were imputed elsewhere, as they are. They have no models to `apply`, or to learn `again`.

        Parameters:
            datasets: A list of completed tables; or the table of `complete(imp, "long")`, with or without the
                incomplete rows; or an .rds or .RData file with the result of `mice()`.
            data: The incomplete table, if `datasets` lacks it. Without it, a value counts as observed if all the data
                sets agree on it.
            name: The object to take, in a file that has several.

        Returns:
            The imputation.

        Examples:
            >>> long = pd.DataFrame({".imp": [1, 1, 2, 2], ".id": [1, 2, 1, 2], "x": [3.0, 4.0, 3.0, 5.0]})
            >>> Imputation.from_datasets(long).data.x.tolist()
            [3.0, nan]
        """
        own, methods = None, dict[str, str]()
        if isinstance(datasets, str | PathLike):
            datasets, own, methods = foreign.from_file(Path(datasets).expanduser(), name)
        elif name is not None:
            raise InputError("name= chooses an object in a file. Leave it out.", "name")
        elif isinstance(datasets, pd.DataFrame):
            datasets, own = foreign.from_long(datasets)
        tables = list(datasets) if isinstance(datasets, Iterable) else []
        if not tables or not all(isinstance(table, pd.DataFrame) for table in tables):
            raise InputError("datasets must be completed DataFrames, their long table, or a file's path.", "datasets")
        data = foreign.incomplete(tables, own if data is None else data)
        imputed = (data.isna() & tables[0].notna()).any()
        return cls(
            n=len(data),
            n_omitted=0,
            datasets=[table.copy() for table in tables],
            data=data,
            methods=_by_column({column: methods.get(column, "unknown") for column in data.columns[imputed]}, data),
            log=_as_log([]),
        )

    @property
    def m(self) -> int:
        """The number of completed data sets."""
        return len(self.datasets)

    @property
    def predictors(self) -> pd.DataFrame:
        """The predictor matrix as it was used, with 1 where the column predicted the row."""
        setup, names = self._models("has no predictor matrix").setup, self.data.columns
        modelled = {name: setup.predictors[name] for name, method in setup.methods.items() if not is_derived(method)}
        return pd.DataFrame([names.isin(modelled.get(name, [])) for name in names], names, names).astype(int)

    @property
    def trace(self) -> pd.DataFrame:
        """The mean and standard deviation of each column's imputed values, by iteration and imputation.

        A factor's levels count as 1, 2 and so on.
        """
        levels = [list(self._trace), range(1, self._models("has no chains").asked.maxit + 1), range(1, self.m + 1)]
        mean, variance = np.reshape(list(self._trace.values()), (-1, 2)).T
        index = pd.MultiIndex.from_product(levels, names=["column", "iteration", "imputation"])
        return pd.DataFrame({"mean": mean, "sd": np.sqrt(variance)}, index)

    def long(self, *, include: bool = False) -> pd.DataFrame:
        """The data sets one below the other, as `complete(imp, "long")`.

        Parameters:
            include: Whether the incomplete data come first, as imputation 0. R's `as.mids` needs them.

        Returns:
            The table, with the number of the imputation in `.imp` and the label of the row in `.id`.
        """
        tables = list(enumerate([self.data, *self.datasets]))[0 if include else 1 :]
        long = pd.concat([table for _, table in tables], ignore_index=True)
        long[".imp"] = np.repeat([number for number, _ in tables], self.n)
        long[".id"] = np.tile(self.data.index.to_flat_index(), len(tables))
        return long

    def apply(
        self, new_data: pd.DataFrame, seed: int | RandomStream | None = None, *, outcome: Names | None = None
    ) -> list[pd.DataFrame]:
        """New patients, completed by models of these data alone, and without their outcome.

        Each column's model is fitted once more to each completed data set, with the outcome left out of its predictors.
        No new patient changes a model or is a donor. A column that was complete here is imputed too.

        Parameters:
            new_data: One patient or more. Columns that it lacks are not used.
            seed: A whole number, or a stream to go on drawing from.
            outcome: The columns of the outcome, which neither predict nor are imputed. Nor do columns that are derived
                from them, or are monotone functions of them, such as a cumulative hazard. By default they are those
                that `impute` was told, or else, with a warning, those that `new_data` lacks. If there are none, it
                is an error.

        Returns:
            One completed copy of `new_data` for each of the m data sets.
        """
        learnt = self._models("has no models to apply to new patients")
        with concerning("new_data", instead_of="data"):
            check_table(new_data)
        names = learnt.asked.outcome if outcome is None else check_columns(outcome, self.data, "outcome")
        stream = _as_stream(seed)
        return single_threaded(lambda new: learnt.impute(self.data, self.datasets, new, names, stream), new_data)

    def again(self, data: pd.DataFrame, seed: int | RandomStream | None = None, m: int | None = None) -> Imputation:
        """The same imputation, learnt afresh from all of some other rows, such as a bootstrap sample.

        It warns of nothing. A column that is constant or collinear only in these rows is logged, and still imputed.

        Parameters:
            data: The rows, with the same columns.
            seed: A whole number, or a stream to go on drawing from.
            m: The number of data sets, by default as many as here.

        Returns:
            The imputation of those rows.
        """
        learnt = self._models("cannot be repeated on other rows")
        check_table(data)
        asked, setup = learnt.asked, learnt.setup
        if lacking := [name for name in asked.methods if name not in data.columns and name not in asked.excluded]:
            raise InputError(f"data lacks {listing(lacking)}, which the imputation had.", "data")
        left = [name for name in setup.unusable if self.data[name].hasnans and name not in setup.methods]
        methods = {**asked.methods, **dict.fromkeys(left, "")}
        predictors = {name: [own for own in owns if own not in left] for name, owns in asked.predictors.items()}
        further = [name for name in data.columns if name not in methods]
        asked = replace(
            asked,
            methods={name: own for name, own in methods.items() if name in data.columns} | dict.fromkeys(further, ""),
            predictors=predictors | {name: [] for name in further},
            excluded=[*asked.excluded, *further],
        )
        return imputed(data, asked, np.ones(len(data), dtype=bool), self.m if m is None else m, seed, repeated=True)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        column: Hashable | None = None,
        kind: Literal["density", "mean", "sd"] = "density",
    ) -> Axes:
        """One column's imputed values.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            column: By default, the one with the most imputed values.
            kind: "density" sets each data set's values beside the observed ones, or for a factor the shares of its
                levels. "mean" and "sd" are the traces of the chains, which should mingle and show no trend.

        Returns:
            The axes.
        """
        from pyimpl.imputation.pictures import plot_values
        from pyimpl.plots.imputation import plot_trace

        check_choice(kind, ("density", "mean", "sd"), "kind")
        names = self._imputed(None if column is None else [column], "column")
        name = max(names, key=self.to_frame()["imputed"].to_dict().__getitem__)
        if kind == "density":
            return plot_values(self.data[name], self.datasets, ax)
        if (trace := self.trace).empty:
            raise InputError("With maxit=0 the chains have no trace.")
        return plot_trace(trace[kind].xs(name), f"{name}, {kind}", ax)

    def figure(self, kind: Literal["trace", "density"] = "trace", *, columns: Names | None = None) -> Figure:
        """A panel for each imputed column, as mice's `plot` and `densityplot`.

        Parameters:
            kind: "trace" has the mean and the standard deviation of each chain by iteration, and "density" the
                observed and imputed values.
            columns: By default, all that were imputed.

        Returns:
            The figure.
        """
        from pyimpl.plots.imputation import small_panels

        check_choice(kind, ("trace", "density"), "kind")
        kinds: list[Literal["density", "mean", "sd"]] = ["mean", "sd"] if kind == "trace" else ["density"]
        shown = [(name, own) for name in self._imputed(columns, "columns") for own in kinds]
        figure, places = small_panels(len(shown), 3 if kind == "density" else 2 if len(shown) <= 8 else 4)
        for ax, (name, own) in zip(places, shown, strict=True):
            self.plot(ax, column=name, kind=own)
        return figure

    def to_frame(self) -> pd.DataFrame:
        """A row for each column: how many values are missing, how many of them were imputed, and by which method."""
        missing = self.data.isna()
        filled = (missing & self.datasets[0].notna()).sum()
        return pd.DataFrame({"missing": missing.sum(), "imputed": filled, "method": self.methods})

    def _imputed(self, columns: Names | None, option: str) -> list[Hashable]:
        """Those columns, or all that were imputed."""
        known: list[Hashable] = [name for name, method in self.methods.items() if method]
        names = known if columns is None else check_columns(columns, self.data, option)
        if not names or not set(names) <= set(known):
            raise InputError(f"Only an imputed column can be drawn. Those are: {listing(known, 20) or 'none'}.", option)
        return names

    def _models(self, lack: str) -> Learnt:
        if self._learnt is None:
            raise InputError(
                f"These data sets were imputed elsewhere, so the imputation {lack}. Use impute() for that."
            )
        return self._learnt

    def _parts(self) -> Iterable[Part]:
        how = "made elsewhere"
        if self._learnt is not None:
            how = f"by chained equations, {plural(self._learnt.asked.maxit, 'iteration')}, seed {self.seed}"
        table = self.to_frame()
        yield f"{plural(self.m, 'imputation')} of {self._rows()}, {how}"
        yield table[table["missing"] > 0] if table["missing"].any() else "No value is missing."
        if len(self.log):
            yield "Dropped:"
            counts = self.log.groupby(["column", "method", "dropped"], sort=False).size()
            yield counts.to_frame("times")


def imputed(
    data: pd.DataFrame, asked: Specification, rows: Bools, m: int, seed: int | RandomStream | None, *, repeated: bool
) -> Imputation:
    """From models that learn from `rows`."""
    m, stream = check_whole(m, "m", low=1, high=MAX_IMPUTATIONS), _as_stream(seed)
    setup = Setup.of(asked, data, repeated=repeated)
    chains = single_threaded(
        lambda table: run_chains(table, setup, rows, m=m, maxit=asked.maxit, donors=asked.donors, stream=stream), data
    )
    return Imputation(
        n=len(data),
        n_omitted=0,
        seed=stream.seed,
        datasets=[
            completed(data, setup.codings, {name: values[chain] for name, values in chains.imputed.items()})
            for chain in range(m)
        ],
        data=data.copy(),
        methods=_by_column(setup.methods, data),
        log=_as_log(chains.events),
        _trace=chains.trace,
        _learnt=Learnt(asked, setup, rows),
    )


def _as_stream(seed: int | RandomStream | None) -> RandomStream:
    return seed if isinstance(seed, RandomStream) else RandomStream(seed)


def _by_column(methods: Mapping[Hashable, str], data: pd.DataFrame) -> pd.Series[str]:
    return pd.Series([methods.get(name, "") for name in data.columns], data.columns, name="method")


def _as_log(events: Sequence[Event]) -> pd.DataFrame:
    return pd.DataFrame(events, columns=list(Event._fields))
