"""Installed fonts for the characters that matplotlib's own font lacks, as in Chinese labels."""

from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

# The files of the usual sans-serif fonts for Chinese on Windows, macOS and Linux. Any other font comes after them.
_PREFERRED = ("msyh.", "simhei", "pingfang", "hiragino sans gb", "notosanssc", "sourcehansans", "wqy", "notosans")


def legible(ax: Axes) -> Axes:
    """The axes, with fonts for their text behind the user's own. matplotlib's settings stay as they are."""
    texts = _texts(ax)
    if families := _families(_lacking(texts)):
        for text in texts:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    return ax


def is_legible(ax: Axes) -> bool:
    """Whether each character of the axes is in one of its fonts."""
    return not _lacking(_texts(ax))


def _texts(ax: Axes) -> list[Text]:
    # Ticks get their text only when it is asked for.
    return [*ax.get_xticklabels(), *ax.get_yticklabels(), *ax.findobj(Text)]


def _lacking(texts: list[Text]) -> frozenset[str]:
    lacking: set[str] = set()
    for text in texts:
        if characters := {character for character in text.get_text() if character > "~" and character.isprintable()}:
            fonts = (font_manager.FontProperties(family=[family]) for family in text.get_fontfamily())
            lacking |= characters.difference(*(_held(font_manager.findfont(font), characters) for font in fonts))
    return frozenset(lacking)


@cache
def _families(characters: frozenset[str]) -> list[str]:
    """The system is asked, since matplotlib's list of fonts misses those that were installed after its first run."""
    families, lacking = [], set(characters)
    for path in _installed() if lacking else ():
        if held := _held(path, lacking):
            font_manager.fontManager.addfont(path)
            families.append(FT2Font(path).family_name)
            if not (lacking := lacking - held):
                break
    return families


def _installed() -> list[str]:
    def rank(path: str) -> tuple[list[bool], bool, str]:
        name = Path(path).name.lower()
        return [not name.startswith(start) for start in _PREFERRED], "regular" not in name, name

    # A "last resort" font has a box for every character.
    return sorted((path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower()), key=rank)


def _held(path: str, characters: set[str]) -> set[str]:
    """A font that is damaged, or is made of bitmaps, holds none."""
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return set()
    return {character for character in characters if font.scalable and font.get_char_index(ord(character))}
