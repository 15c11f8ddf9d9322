"""Names that mean the same in R and in Python, such as `sexf`, `sex=f`, `sex_f` and `C(sex)[T.f]`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

_INTERCEPTS = {"(intercept)", "intercept", "const"}
_BETWEEN_VARIABLES = re.compile(r"(?::| \* )(?![^(\[]*[)\]])")
_SHARE = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?%|0\.[0-9]+")
_FORMULA_SYNTAX = re.compile(r"\[T\.|\b(?:C|I|factor|log|ns|poly|rcs|strata)\(| \* ")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\b(?:np|numpy|math)\.", ""),
        (r"""\bQ\((["'])(.*?)\1\)""", r"\2"),
        (r"`", ""),
        (r"\*\*", "^"),
        (r"^I\((.*)\)$", r"\1"),
        # A variable made a factor, whatever its options: the level that follows says all that matters.
        (r"^(?:relevel\()?(?:C|factor|as\.factor|relevel)\(([^,()]+).*\)(?=[^)]*$)", r"\1"),
        (r"\[(?:T\.)?(.*)\]$", r"\1"),
        (r"(?<=\d)\.0\b", ""),
        # Separators go, except where they stand between digits or in a comparison.
        (r"(?<![<>!=])=(?!=)|(?<!\d)[._\s]|[._\s](?!\d)", ""),
    ]
]


def canonical(name: str, *, is_term: bool = True) -> str:
    """Only in a model's term is a:b the same as b:a."""
    if name.casefold() in _INTERCEPTS:
        return "(intercept)"
    if name.isdigit():
        return name
    # quantile() names by percentages of seven digits, and pandas by fractions.
    if share := _SHARE.fullmatch(name):
        return f"{float(share[1]) / 100 if share[1] else float(name):.7g}"
    variables = _BETWEEN_VARIABLES.split(unicodedata.normalize("NFC", name))
    for pattern, replacement in _REWRITES:
        variables = [pattern.sub(replacement, variable) for variable in variables]
    return ":".join(sorted(variables) if is_term else variables).casefold()


def has_intercept(names: Iterable[object]) -> bool:
    return any(str(name).casefold() in _INTERCEPTS for name in names)


def _are_terms(names: Collection[str]) -> bool:
    """A model shows itself by an intercept, by a formula's syntax, or by an interaction beside its main effects."""
    interactions = [name for name in names if ":" in name or " * " in name]
    return bool(interactions) and (
        has_intercept(names)
        or any(_FORMULA_SYNTAX.search(name) for name in names)
        or any(all(part in names for part in _BETWEEN_VARIABLES.split(name)) for name in interactions)
    )


def pair_names(python: Iterable[str], r: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """R's name for each Python name that has one. `given` maps R's names to Python's, and comes first.

    Then equal names pair, and then those that are spelt differently, unless two on one side are spelt alike.
    """
    ours, theirs = dict.fromkeys(python), dict.fromkeys(r)
    paired = {own: other for other, own in given.items() if own in ours and other in theirs}
    taken = set(paired.values())
    paired |= {name: name for name in ours if name in theirs and name not in paired and name not in taken}
    taken = set(paired.values())
    are_terms = _are_terms(ours) or _are_terms(theirs)
    alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (names, done) in enumerate([(ours, paired), (theirs, taken)]):
        for name in names:
            if name not in done:
                alike[canonical(name, is_term=are_terms)][side].append(name)
    return paired | {own[0]: other[0] for own, other in alike.values() if len(own) == len(other) == 1}
