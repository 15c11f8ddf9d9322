"""Libraries that are installed only on request."""

from importlib import import_module
from types import ModuleType

from pyimpl.core.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs {module}. {how_to_install(extra)}") from None


def how_to_install(extra: str) -> str:
    return f'In your clone of rparity, run `pip install ".[{extra}]"`.'
