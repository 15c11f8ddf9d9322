"""Finds the calls in a case's R and Python, without running either."""

import ast
import inspect
import re
from collections import defaultdict
from importlib import import_module

import pyimpl
from conformance.case import Case
from docs.functions import functions, method_of

_R_CALL = re.compile(r"(?<![\w.$:])(do\.call\()?(?:(\w+)::)?([A-Za-z][\w.]*)(?(1),|\()")
# A function that is handed to another, as in draw(ci.se, 0.9). A name with no dot is too likely a variable.
_R_PASSED = re.compile(r"(?<![\w.$:])(\w+\()(?:(\w+)::)?([A-Za-z]\w*\.[\w.]+),")
_PYTHON_CALL = re.compile(r"\brp\.(\w+)")
_R_TEXT = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
_LIBRARIES = {"contingency_tables", "multitest", "sm", "smf", "stats"}
_SUBJECT = {name: subject for subject in pyimpl.SUBJECTS for name in import_module(f"pyimpl.{subject}").__all__}
_METHODS = {method for name in _SUBJECT if inspect.isclass(item := getattr(pyimpl, name)) for method in dir(item)} - {
    "to_frame"
}


def r_calls(case: Case) -> dict[str, list[str]]:
    """Its calls as it writes them, by `package::function`: of the functions in the table, and any that name a package.

    The pages are made without R. So a call of a generic counts for a method if the case also calls the function that
    makes that class, or if the table has no such function.
    """
    code = f"{case.r_code}\n{formulas(case)}"
    blanked = _R_TEXT.sub(lambda text: " " * len(text[0]), code)
    found: dict[str, list[str]] = defaultdict(list)
    bare: dict[str, list[str]] = defaultdict(list)
    for call in [*_R_CALL.finditer(blanked), *_R_PASSED.finditer(blanked)]:
        depth, end = 1, call.end()
        while depth:
            depth, end = depth + (blanked[end] == "(") - (blanked[end] == ")"), end + 1
        calls = found[f"{call[2]}::{call[3]}"] if call[2] else bare[call[3]]
        calls.append(_one_line(code[call.start() : end]))

    attached = {"base", "splines", "stats", *case.packages}
    for function in functions():
        package, _, name = function.partition("::")
        generic, maker = method_of(function) or (name, None)
        if package in attached and generic in bare and (not maker or maker in bare or f"{package}::{maker}" in found):
            found[function] += bare[generic]
    return dict(found)


def formulas(case: Case) -> str:
    """Those among its options, which both languages read."""
    return "\n".join(option for option in case.options.values() if isinstance(option, str) and "~" in option)


def python_calls(case: Case) -> list[str]:
    """Its calls of pyimpl's functions, and of the methods of what they return; or else of scipy's and statsmodels'."""
    code, ours = case.python_code, {"rp"}
    modules = {"rp"} if _PYTHON_CALL.search(code) else _LIBRARIES
    calls: list[ast.AST] = []

    def is_ours(node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=module))) if module in modules:
                return True
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _METHODS:
                while isinstance(owner, ast.Attribute):
                    owner = owner.value
                return owner.id in ours if isinstance(owner, ast.Name) else is_ours(owner)
        return False

    def visit(node: ast.AST) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if is_ours(value):
                ours.add(name)
                calls.append(node)
            case _ if is_ours(node):
                calls.append(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    visit(child)

    visit(ast.parse(code))
    written = [_one_line(str(ast.get_source_segment(code, node))) for node in calls]
    return [call for call in written if not (names := _PYTHON_CALL.findall(call)) or {*names} & {*main_names(case)}]


def main_names(case: Case) -> list[str]:
    """The names that a case uses from the last of its subjects. The others prepare the input."""
    names = _PYTHON_CALL.findall(case.python_code)
    last = max((_SUBJECT[name] for name in names), key=pyimpl.SUBJECTS.index, default=None)
    return list(dict.fromkeys(name for name in names if _SUBJECT[name] == last))


def _one_line(code: str) -> str:
    return re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])", "", " ".join(code.split()))
