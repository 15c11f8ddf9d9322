"""Where a user's script expects to run."""

import re
from pathlib import Path

_MARKS = ("renv.lock", ".Rprofile", "*.Rproj", "_quarto.yml", ".here")
_TEXT = r"""["']([^"'\n]{1,200})["']"""
_JOINED = re.compile(rf"file\.path\(((?:\s*{_TEXT}\s*,?)+)")
_FOLDER = re.compile(rf"\b(?:list\.files|dir|setwd)\(\s*(?:\w+\s*=\s*)?{_TEXT}")
# Comments, outputs, and the ends of paths that start from a variable.
_NO_CLUE = re.compile(
    r"^\s*#.*|file\.path\(\s*[\w.$]+\s*,[^)]*|\b\w*(?:write|save|sink|export|pdf|png)[\w.]*\(.*", re.MULTILINE
)


def project_root(folder: Path) -> Path:
    """The nearest folder above that RStudio, renv or Quarto would open, short of the home; or else this one."""
    for candidate in (folder, *folder.parents):
        if candidate != folder and (candidate == Path.home() or candidate == candidate.parent):
            break
        if any(next(candidate.glob(mark), None) for mark in _MARKS):
            return candidate
        if (candidate / ".git").exists():
            return candidate
    return folder


def working_folder(script: Path, code: str, current: Path) -> Path:
    """The script's own, unless more of the paths in its code lead somewhere from the current one or its project's.

    Where as many do, files decide, since a folder may be one that an earlier run wrote.
    """
    code = _NO_CLUE.sub("", code)
    files = set(re.findall(_TEXT, code))
    folders = {"/".join(re.findall(_TEXT, parts[0])) for parts in _JOINED.findall(code)} | set(_FOLDER.findall(code))
    folders |= {path for path in files if "/" in path.strip("./")} | {path for path in files if path.endswith("/")}

    def found(folder: Path) -> tuple[int, int]:
        there = [path for path in files | folders if _is_there(folder / path, as_file=path not in folders)]
        return len(there), sum((folder / path).is_file() for path in there)

    return max((script.parent, current, project_root(script.parent)), key=found)


def _is_there(path: Path, *, as_file: bool) -> bool:
    """Most quoted text is no path, and some is none that the system takes."""
    try:
        return path.is_file() if as_file else path.exists()
    except (OSError, ValueError):
        return False
