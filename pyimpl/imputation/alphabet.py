"""The order in which R sorts text in an English locale, which is that of Unicode's collation algorithm."""

from __future__ import annotations

import unicodedata

_MARKS = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~"


def alphabetical(label: str) -> tuple[list[tuple[int, int]], str, str]:
    """A key for sorting. Signs come before digits, and those before letters. Accents and then case only break ties."""
    folded = unicodedata.normalize("NFD", label.casefold())
    return [_place(sign) for sign in folded if not unicodedata.combining(sign)], folded, label.swapcase()


def _place(sign: str) -> tuple[int, int]:
    return (0, _MARKS.index(sign)) if sign in _MARKS else (1 + sign.isalnum(), ord(sign))
