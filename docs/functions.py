"""The R functions of the table of calls, each with its Python: those that have an adapter, and those in calls.toml."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conformance.shadow.adapter import adapters

LISTED = Path(__file__).with_name("calls.toml")

# A method of R's own generics keeps its name, as in predict.glm. That of a package's generic is shown as the generic,
# if its class is one of these, and otherwise keeps its name too.
_GENERICS = {
    *("AIC", "anova", "coef", "confint", "drop1", "fitted", "glance", "logLik", "predict", "quantile", "residuals"),
    *("summary", "tidy", "vcov", "with"),
}
_CLASS = re.compile(
    r"(?<!^as)\.(auc|CauseSpecificCox|coxph|coxphms|cph|data\.frame|default|FGR|formula|glm|list|lm|lrm|matrix|mids"
    r"|numeric|ols|orm|psm|rms|((mv\.)?multiclass\.|smooth\.)?roc|survreg)$"
)
# A comma that is inside no call.
_BETWEEN_CALLS = re.compile(r", (?:or )?(?=(?:[^()]|\((?:[^()]|\([^()]*\))*\))*$)")


@dataclass(frozen=True)
class Function:
    python: tuple[str, ...]
    shadowed: bool = False

    def is_used_in(self, code: str) -> bool:
        """Whether Python code has a function or an attribute that one of these calls names."""
        names = re.findall(r"(?<=\.)\w+|\w+(?=\()", " ".join(self.python))
        return not set(names).isdisjoint(re.findall(r"\w+", code))


@cache
def functions() -> dict[str, Function]:
    """By `package::function`."""
    return listed() | adapted()


def listed() -> dict[str, Function]:
    packages = tomllib.loads(LISTED.read_text("utf-8"))
    return {
        f"{package}::{name}": Function((python,) if isinstance(python, str) else tuple(python))
        for package, calls in packages.items()
        for name, python in calls.items()
    }


def adapted() -> dict[str, Function]:
    calls: dict[str, list[str]] = defaultdict(list)
    for function, adapter in adapters().items():
        package, _, name = function.partition("::")
        generic = _CLASS.sub("", name)
        is_own_method = generic in _GENERICS and not name.endswith(".default")
        calls[function if is_own_method else f"{package}::{generic}"] += _BETWEEN_CALLS.split(adapter.python)
    return {function: Function(tuple(dict.fromkeys(python)), shadowed=True) for function, python in calls.items()}


def without_adapted(listing: str) -> str:
    """The text of calls.toml, less the lines that an adapter gives, and the packages that this leaves empty."""
    heading, *packages = listing.strip().split("\n\n")
    kept, given = [heading], adapted()
    for package, *lines in map(str.splitlines, packages):
        if lines := [line for line in lines if f"{package[1:-1]}::{next(iter(tomllib.loads(line)))}" not in given]:
            kept.append("\n".join([package, *lines]))
    return "\n\n".join(kept) + "\n"


def method_of(function: str) -> tuple[str, str | None] | None:
    """For a method of one of R's own generics: that generic, and the function of the table that makes its class."""
    package, _, name = function.partition("::")
    generic, _, kind = name.partition(".")
    if not (kind and generic in _GENERICS):
        return None
    return generic, kind if f"{package}::{kind}" in functions() else None
