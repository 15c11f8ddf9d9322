"""Changing the terms of a model: adding some, dropping some, and joining those of several models."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.formula.design import INTERCEPT, Design, DesignColumn, design_columns
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.terms import Formula, parse_formula
from pyimpl.formula.variables import Variable
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.updating.kinds import kind_of

Terms = dict[str, tuple[int, ...]]
"""The positions of each term's columns."""


def changeable(model: Model, data: pd.DataFrame) -> Predictor:
    """A model's terms as these data read them, with a coefficient for each offset and for any intercept."""
    predictor = model.predictor.settled(data).offsets_as_terms()
    if not kind_of(model).family.has_intercept or INTERCEPT in predictor.coef:
        return predictor
    design = replace(predictor.design, columns=(DesignColumn(INTERCEPT, INTERCEPT, ()), *predictor.design.columns))
    return Predictor.of(design, np.append(0, predictor.coef)).built_on(predictor)


def terms_of(design: Design) -> Terms:
    """All but the intercept."""
    terms: Terms = {}
    for position, column in enumerate(design.columns):
        if column.parts:
            terms[column.term] = (*terms.get(column.term, ()), position)
    return terms


def with_terms(
    predictor: Predictor, given: str | Sequence[str], data: pd.DataFrame, option: str
) -> tuple[Predictor, Terms]:
    """With a coefficient of 0 for each given term that is new. Also all the given terms, new or not."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Collection) or not all(isinstance(text, str) and text for text in texts):
        raise InputError(f'Terms must be text, as in "log(bili) + age:sex", or a list of such, not {given!r}.', option)
    design, found = predictor.design, Terms()
    for text in texts:
        known: Terms = {name: (position,) for position, name in enumerate(design.names) if name != INTERCEPT}
        if text in (known := known | terms_of(design)):
            found[text] = known[text]
            continue
        formula = parse_formula(f"y ~ {quote(text) if text in data.columns else text}", ())
        if formula.offsets or formula.strata or formula.cluster or not formula.terms:
            raise InputError(f"{text!r} must be one or more terms, without offset(), strata() or cluster().", option)
        for term in formula.terms:
            if (name := _existing(design, formula.variables_of(term))) is None:
                design, name = _appended(design, formula, term, data), ":".join(term)
            found[name] = terms_of(design)[name]
    return Predictor.of(design, predictor.coef.reindex(design.names, fill_value=0)).built_on(predictor), found


def restricted(design: Design, columns: Sequence[int]) -> Design:
    """With these columns alone, so that new data need no variable of the others."""
    kept = tuple(design.columns[position] for position in columns)
    used = {label for column in kept for label, _ in column.parts} | set(design.strata)
    return replace(design, columns=kept, variables={k: v for k, v in design.variables.items() if k in used})


def columns_read(design: Design) -> set[str]:
    return {name for label in design.variables for name in Expression(label).columns}


def joined(predictors: Sequence[Predictor]) -> list[Predictor]:
    """The same predictors on one design, which has the columns of all."""
    if len({predictor.design.strata for predictor in predictors}) > 1:
        raise InputError("The models have different strata, so they cannot share a baseline.", "models")
    variables: dict[str, Variable] = {}
    columns: dict[frozenset[tuple[str, int]], DesignColumn] = {}
    renamings = []
    for predictor in predictors:
        own = predictor.design.variables
        labels = {label: _join_variable(variable, variables) for label, variable in own.items()}
        names = {}
        for column in predictor.design.columns:
            suffixes = [(labels[label], own[label].suffixes()[part]) for label, part in column.parts]
            parts = tuple((label, variables[label].suffixes().index(suffix)) for label, suffix in suffixes)
            name = ":".join(label + suffix for label, suffix in suffixes) or INTERCEPT
            term = ":".join(label for label, _ in parts) or INTERCEPT
            names[column.name] = columns.setdefault(frozenset(parts), DesignColumn(name, term, parts)).name
        renamings.append(names)
    design = Design(variables, tuple(columns.values()), strata=predictors[0].design.strata)
    _refuse_repeats(design)
    return [_renamed(predictor, names, design) for predictor, names in zip(predictors, renamings, strict=True)]


def _renamed(predictor: Predictor, names: dict[str, str], design: Design) -> Predictor:
    coef = pd.Series(predictor.values, list(names.values())).reindex(design.names, fill_value=0)
    relations = [
        replace(relation, term=names[relation.term], weights={names[k]: w for k, w in relation.weights.items()})
        for relation in predictor.relations
    ]
    return Predictor.of(design, coef).limited(relations, [names[term] for term in predictor.infinite])


def _existing(design: Design, term: list[str]) -> str | None:
    matching = (column.term for column in design.columns if {label for label, _ in column.parts} == set(term))
    return next(matching, None)


def _appended(design: Design, formula: Formula, term: tuple[str, ...], data: pd.DataFrame) -> Design:
    variables = dict(design.variables)
    for label in formula.variables_of(term):
        if label not in variables:
            new, values = Variable.learn(label, data)
            variables[label] = new.seen_in(values, drop_unused=True)
    # How a factor is coded in a product depends on the terms before it.
    earlier = dict.fromkeys(tuple(label for label, _ in column.parts) for column in design.columns if column.parts)
    formula = replace(formula, terms=(*earlier, term), own_strata=design.strata)
    added = [column for column in design_columns(formula, variables, intercept=True) if column.term == ":".join(term)]
    return _refuse_repeats(replace(design, variables=variables, columns=(*design.columns, *added)))


def _refuse_repeats(design: Design) -> Design:
    names = pd.Index(design.names)
    if names.has_duplicates:
        raise InputError(f"Two different terms would be named {listing(names[names.duplicated()])}. Rename a column.")
    return design


def _join_variable(variable: Variable, variables: dict[str, Variable]) -> str:
    """Enter a variable among those of the earlier models, and return the label that it has there."""
    other = variables.setdefault(variable.label, variable)
    if other.transforms != variable.transforms:
        variable = variable.written_out()
        other = variables.setdefault(variable.label, variable)
    if (other.levels is None) != (variable.levels is None):
        raise InputError(
            f"{variable.label} is a factor in one model and a number in another. Give it two columns.", "models"
        )
    if other.levels and variable.levels:
        levels = tuple(dict.fromkeys(other.levels + variable.levels))
        shared = set(other.levels) & set(variable.levels) - {*other.unseen, *variable.unseen}
        variables[variable.label] = replace(other, levels=levels, unseen=tuple(k for k in levels if k not in shared))
    return variable.label
