"""What the cells of a table mean, however people have spelt them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

NUMBER, CATEGORY, TEXT = "number", "category", "text"
PADDING = " \t\xa0"
MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "\\n")  # in lower case
MISSING_NUMBER = (*MISSING, "-", "--", "–", "—", ".", "none", "missing")
GROUP_MARKS = {".": ",'’ \xa0\u202f", ",": ".'’ \xa0\u202f"}  # by decimal mark
# Python and Arrow both read these patterns.
NUMBERS = {
    mark: rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    for mark, groups in GROUP_MARKS.items()
}
UNGROUPED = r"[-+−]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
FITS = {mark: re.compile(pattern).fullmatch for mark, pattern in NUMBERS.items()}
# A number, or one in a dress that it should not be wearing.
LIKE_NUMBER = re.compile(
    rf"[-('$€£¥ ]*({NUMBERS['.']}|{NUMBERS[',']}|[iI]nf)[-)%$€£¥ \xa0]*"
).fullmatch
NESTED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL).fullmatch
WHOLE = re.compile(r"\+?(-?[0-9]+)([.,]0{1,2})?").fullmatch
GAPS = re.compile(r"[ _-]+")  # between the words of a name
LONGEST_MISSING = max(map(len, MISSING_NUMBER))
FEW_NUMBERS = 10  # distinct ones; so few beside words make a category, like 2, 3, 4, "more"
TEXT_WORDS, TEXT_VARIETY = 3, 0.2  # mean words in a cell, and the share of distinct cells


class NoRows(ValueError):
    """A table has only its header."""


@dataclass(frozen=True)
class Spelling:
    """How a file is written. None leaves a matter to be found from the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    case_sensitive: bool = False


def key_of(cell: object, case_sensitive: bool = False) -> str:
    """One spelling for all that differ only in spaces, case, or a number's idle + and .0."""
    if not ((text := str(cell)).isascii() and text.isidentifier()):
        text = unicodedata.normalize("NFKC", " ".join(text.split()))
        if whole := WHOLE(text):
            return whole[1]
    return text if case_sensitive else text.casefold()


class NameIndex:
    """Finds columns by name, where spaces, hyphens and underscores count alike."""

    def __init__(self, names: Iterable[object], where: str, case_sensitive: bool = False) -> None:
        self._names, self._where, self._case_sensitive = list(names), where, case_sensitive
        self._keys = {name: self._key(name) for name in self._names}
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self._names):
            self._places.setdefault(self._keys[name], []).append(place)

    def places(self, wanted: Iterable[str]) -> list[int]:
        return list(map(self._place, wanted))

    def _key(self, name: object) -> str:
        key = key_of(name, self._case_sensitive)
        return key if key.isalnum() else GAPS.sub("_", key)

    def _place(self, name: str) -> int:
        if not (found := self._places.get(self._keys.get(name) or self._key(name))):
            hint = " Name one column at a time." if "," in str(name) else ""
            raise ValueError(
                f"{self._where} has no column {name!r}; it has {listed(self._names)}.{hint}"
            )
        if len(found) > 1:
            raise ValueError(f"{self._where} has {len(found)} columns named like {name!r}.")
        return found[0]


def listed(items: Iterable[object], most: int = 20) -> str:
    words = [repr(str(item)[:40]) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def is_missing(cell: str) -> bool:
    """Whether a cell without padding would stand for no number."""
    return len(cell) <= LONGEST_MISSING and cell.lower() in MISSING_NUMBER


def filled(tally: Iterable[tuple[str, int]]) -> Counter[str]:
    """From cells and their counts, how often each value occurs, the missing ones aside."""
    counts = Counter[str]()
    for cell, count in tally:
        if not is_missing(value := cell.strip(PADDING)):
            counts[value] = counts.get(value, 0) + count
    return counts


def kind_of(counts: Counter[str]) -> str:
    """A column that is nearly all numbers counts as numeric, so that the rest get reported."""
    numbers, total = [n for cell, n in counts.items() if LIKE_NUMBER(cell)], counts.total()
    if sum(numbers) >= total * (0.5 if len(numbers) > FEW_NUMBERS else 0.9):
        return NUMBER
    if len(counts) <= TEXT_VARIETY * total:
        return CATEGORY
    words_so_far = accumulate(n * len(cell.split()) for cell, n in counts.items())
    return TEXT if any(n_words >= TEXT_WORDS * total for n_words in words_so_far) else CATEGORY


def decimal_marks(
    columns: Mapping[str, Iterable[str]], where: str, *, doubt_points: bool
) -> dict[str, str]:
    """The decimal mark of each numeric column, by its own cells or else by the other columns.

    Cells like 1,234 leave it open, and so do those like 1.234 if `doubt_points`.
    """
    marks, doubts = {}, {}
    for name, cells in columns.items():
        for cell in cells:
            if "," in cell or "." in cell:
                fitting = [mark for mark, fits in FITS.items() if fits(cell)]
                if len(fitting) == 1:
                    marks[name] = fitting[0]
                    break
                if fitting and ("," in cell or doubt_points):
                    doubts[name] = cell
    if len(found := set(marks.values())) == 1:
        return dict.fromkeys(columns, found.pop())
    for name, cell in doubts.items():
        if name not in marks:
            raise ValueError(
                f"{where}, column {name!r}: {cell!r} could have decimals or thousands. Give the "
                "decimal mark, with --decimal . or --decimal ,"
            )
    return marks
