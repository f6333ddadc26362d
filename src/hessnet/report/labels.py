"""Names that must fit into a plot. Widths are counted in digits, whatever the script."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, takewhile
from typing import Any

from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font

from hessnet.report.words import label

DIGIT = 0.64  # of the font's size
_UNIT = re.compile(r"(\s?[(\[（][^(\[（]{1,12}[)\]）]|, \S{1,8})$")


def width(text: str) -> float:
    return sum(map(_advance, text))


def shortened(text: str, most: float) -> str:
    """It loses its middle, since names often differ at one end, and never its unit."""
    if width(text) <= most:
        return text
    tail = _start(text[::-1], most / 3)[::-1]
    if (unit := _UNIT.search(text)) and width(tail) < width(unit[0]) < most - 3:
        tail = unit[0]
    return f"{_start(text, most - width(f'…{tail}')).rstrip()}…{tail}"


def apart(names: Sequence[Any], most: float) -> list[str]:
    """Shortened so that no two read the same: those that would are shown from where they differ."""
    whole = [label(name, 10_000) for name in names]
    cut = [shortened(text, most) for text in whole]
    for same in _alike(cut):
        letters = zip(*(whole[n] for n in same), strict=False)
        shared = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, letters))
        start = max(shared.rfind(" ") + 1, len(shared) - 3)
        for n in same:
            cut[n] = shortened("…" * bool(start) + whole[n][start:], most)
    for same in _alike(cut):
        for n in same:
            cut[n] = f"{shortened(cut[n], most - 4)} #{n + 1}"
    return cut


def wrapped(text: str, most: float, lines: int = 3) -> str:
    """Broken at spaces where it has any. The last line takes the rest."""
    done = list[str]()
    while width(text) > most and len(done) < lines - 1:
        head = _start(text, most) or text[0]
        if (space := text.rfind(" ", len(head) // 2, len(head) + 1)) > 0:
            head = head[:space]
        done.append(head)
        text = text[len(head) :].lstrip()
    return "\n".join([*done, shortened(text, most)])


def _start(text: str, most: float) -> str:
    return text[: sum(total <= most for total in accumulate(map(_advance, text[:1000])))]


def _alike(texts: list[str]) -> list[list[int]]:
    places: dict[str, list[int]] = {}
    for n, text in enumerate(texts):
        places.setdefault(text, []).append(n)
    return [same for same in places.values() if len(same) > 1]


@cache
def _advance(letter: str) -> float:
    """A letter that the font lacks will come from another, and may be a full square."""
    font = FT2Font(findfont("DejaVu Sans"))
    if not font.get_char_index(ord(letter)):
        return 0.0 if unicodedata.combining(letter) else 1.05 / DIGIT
    font.set_size(100, 72)
    own, digit = (font.load_char(ord(each)).linearHoriAdvance for each in (letter, "0"))
    return own / digit
