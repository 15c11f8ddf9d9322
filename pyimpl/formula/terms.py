"""A formula taken apart into its response, terms, offsets and strata. formulaic expands the operators."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from formulaic import Formula as Algebra
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from pyimpl.core.errors import InputError
from pyimpl.formula.expressions import Expression, Token, deparse, quote, tokenize

STRATA, RESTRICTED = ("strata", "strat"), " %ia% "
MAX_COLUMNS, _MAX_PRODUCTS = 2000, 100_000


@dataclass(frozen=True)
class Formula:
    """Each term is the variables that it multiplies, and a variable is an R expression as R writes it.

    In a term, a restricted interaction counts as one variable. `restricted` gives the two that it is made of.
    """

    response: str
    terms: tuple[tuple[str, ...], ...]
    intercept: bool
    offsets: tuple[str, ...]
    strata: tuple[str, ...]
    variables: tuple[str, ...]
    """All on the right-hand side. R drops a row that lacks any, even one whose term was subtracted."""
    restricted: Mapping[str, tuple[str, str]]
    written: Mapping[str, str]
    """Each variable with any prefix of a package, as it stands in the names of coefficients."""
    cluster: str | None
    """The expression inside cluster()."""
    own_strata: tuple[str, ...]
    """Those that are a term by themselves. The others stratify too, but are no margin of an interaction."""

    def variables_of(self, term: Iterable[str]) -> list[str]:
        return [label for part in term for label in self.restricted.get(part, [part])]


def parse_formula(text: str, columns: Iterable[object]) -> Formula:
    """`columns` are those that a dot stands for, less any in the response."""
    if not isinstance(text, str):
        raise InputError(f'The formula must be text of the form "outcome ~ terms", not {text!r}.')
    return _parse(text, tuple(map(str, columns)) if "." in text else ())


@lru_cache
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    """A pipeline asks for the same in every replicate."""
    tokens = list(tokenize(text))
    tildes = [position for position, token in enumerate(tokens) if token.is_symbol("~")]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise InputError(f'The formula must be text of the form "outcome ~ terms", not {text!r}.')
    response = Expression(deparse(tokens[: tildes[0]]))
    others = [quote(column) for column in columns if column not in response.columns]

    placeholders: dict[str, str] = {}
    written, restricted, pieces = dict[str, str](), dict[str, tuple[str, str]](), []
    for piece in _variables_and_operators(tokens[tildes[0] + 1 :]):
        if isinstance(piece, Token):
            pieces.append(piece.value)
            continue
        sides = [deparse(side) for side in piece]
        labels = others if sides == ["."] else [RESTRICTED.join(sides)]
        written = {deparse(side): deparse(side, prefixes=True) for side in piece} | written
        if len(sides) == 2:
            restricted[labels[0]] = sides[0], sides[1]
        keys = [placeholders.setdefault(label, f"v{len(placeholders)}") for label in labels]
        pieces.append(f"({' + '.join(keys)})" if sides == ["."] else keys[0])
    if len(placeholders) > MAX_COLUMNS:
        raise InputError(
            f"The formula has {len(placeholders):,} variables, and the limit is {MAX_COLUMNS:,} coefficients."
        )
    expanded = _expand(" ".join(pieces))
    if not all(term == {"1"} or term <= set(placeholders.values()) for term in expanded):
        raise InputError(
            f"Cannot read the formula {text!r}. Join terms with + - * : / ^ %in% %ia% and brackets, and put "
            "arithmetic or a comparison inside I()."
        )

    # R writes the variables of a term in the order in which the formula first names them.
    terms = [tuple(label for label, key in placeholders.items() if key in term) for term in expanded]
    variables = dict.fromkeys(label for part in placeholders for label in restricted.get(part, [part]))
    functions = {label: Expression(label).function if "(" in label else None for label in variables}
    used = {label for term in terms for part in term for label in restricted.get(part, [part])}
    offsets = tuple(label for label in variables if functions[label] == "offset")
    strata = tuple(label for label in variables if functions[label] in STRATA and label in used)
    clusters = [label for label in variables if functions[label] == "cluster"]
    for product in [*terms, *restricted.values()]:
        if len(product) > 1 and {*offsets, *clusters}.intersection(product):
            raise InputError(f"In {':'.join(product)}: an offset or a cluster cannot interact.")
    inside = [argument.label for label in clusters for argument in Expression(label).root.arguments]
    if clusters and len(inside) != 1:
        raise InputError("A formula can have one cluster(), of one column.")
    return Formula(
        response=response.label,
        terms=tuple(term for term in terms if not set(term) <= {*offsets, *strata, *clusters}),
        intercept=() in terms,
        offsets=offsets,
        strata=strata,
        variables=tuple(label for label in variables if label not in clusters),
        restricted=restricted,
        written={label: written.get(label, label) for label in variables},
        cluster=inside[0] if clusters else None,
        own_strata=tuple(label for label in strata if (label,) in terms),
    )


def _expand(algebra: str) -> tuple[frozenset[str], ...]:
    """The variables of each term, or "?" if it cannot be read."""
    try:
        _check_expansion(algebra)
        return tuple(frozenset(factor.expr for factor in term.factors) for term in Algebra(algebra))
    except (FormulaicError, SyntaxError, TypeError):
        return (frozenset("?"),)


def _check_expansion(algebra: str) -> None:
    """formulaic writes out every product before it drops the repeats, so they are counted first."""
    nodes = [DefaultFormulaParser().get_ast(algebra)]
    for node in nodes:
        nodes.extend(node.args if isinstance(node, ASTNode) else ())
    sizes: dict[int, float] = {}
    for node in reversed(nodes):
        size = 1.0
        if isinstance(node, ASTNode):
            first, last = sizes[id(node.args[0])], sizes[id(node.args[-1])]
            if node.operator.symbol == "^":
                size = first ** min(float(str(node.args[-1])) if str(node.args[-1]).isdigit() else 1, 20)
            else:
                size = {":": first * last, "*": first + last + first * last}.get(node.operator.symbol, first + last)
        if size > _MAX_PRODUCTS:
            raise InputError(
                f"The formula multiplies out to more than {_MAX_PRODUCTS:,} products, which is the limit. Name the "
                "interactions that you need."
            )
        sizes[id(node)] = size


def _variables_and_operators(tokens: list[Token]) -> Iterator[Token | list[list[Token]]]:
    """A variable comes as a list of its tokens, in a list with the other side of any %ia%. An operator comes alone."""
    position = 0
    while position < len(tokens):
        end = position + 1
        if tokens[position].kind != "name":
            yield tokens[position] if tokens[position].kind in ("symbol", "number") else Token("symbol", "?")
        else:
            end = _end_of_variable(tokens, position)
            sides = [tokens[position:end]]
            if end + 1 < len(tokens) and tokens[end].is_symbol("%ia%") and tokens[end + 1].kind == "name":
                position, end = end + 1, _end_of_variable(tokens, end + 1)
                sides.append(tokens[position:end])
            yield sides
        position = end


def _end_of_variable(tokens: list[Token], start: int) -> int:
    """Of the name, or the whole call, that starts there."""
    end, depth = start + 1, 0
    while end < len(tokens) and (depth or (end == start + 1 and tokens[end].is_symbol("("))):
        depth += tokens[end].is_symbol("(") - tokens[end].is_symbol(")")
        end += 1
    return end
