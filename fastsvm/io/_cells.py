"""What the cells of a table mean, however people have spelt them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

NUMBER, CATEGORY, TEXT = "number", "category", "text"
PADDING = " \t\xa0"
MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "\\n")  # in lower case
MISSING_NUMBER = (*MISSING, "-", "--", "–", "—", ".", "none", "missing")
GROUP_MARKS = {".": ",'’ \xa0\u202f", ",": ".'’ \xa0\u202f"}  # by decimal mark
# Python and DuckDB both read these patterns.
NUMBERS = {
    mark: rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    for mark, groups in GROUP_MARKS.items()
}
FITS = {mark: re.compile(pattern).fullmatch for mark, pattern in NUMBERS.items()}
# A number, or one in a dress that it should not be wearing.
LIKE_NUMBER = re.compile(
    rf"[-('$€£¥ ]*({NUMBERS['.']}|{NUMBERS[',']}|[iI]nf)[-)%$€£¥ \xa0]*"
).fullmatch
NESTED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL).fullmatch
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
    text = unicodedata.normalize("NFKC", " ".join(str(cell).split()))
    if whole := re.fullmatch(r"\+?(-?[0-9]+)([.,]0{1,2})?", text):
        return whole[1]
    return text if case_sensitive else text.casefold()


def match_names(
    wanted: Iterable[str], names: Iterable[object], where: str, case_sensitive: bool = False
) -> list[int]:
    """The place of each wanted column, where spaces, hyphens and underscores count alike."""

    def key(name: object) -> str:
        return re.sub(r"[ _-]+", "_", key_of(name, case_sensitive))

    names, places = list(names), {}
    counts = Counter(map(key, names))
    for place, name in enumerate(names):
        places[key(name)] = place
    for name in (wanted := list(wanted)):
        if counts[key(name)] > 1:
            raise ValueError(f"{where} has {counts[key(name)]} columns named like {name!r}.")
        if not counts[key(name)]:
            raise ValueError(f"{where} has no column {name!r}; it has {listed(names)}.")
    return [places[key(name)] for name in wanted]


def listed(items: Iterable[object], most: int = 20) -> str:
    words = [repr(str(item)[:40]) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def filled(cells: Iterable[str | None]) -> Counter[str]:
    """How often each value occurs, the missing ones aside."""
    counts = Counter(cell.strip(PADDING) for cell in cells if cell)
    return Counter({cell: n for cell, n in counts.items() if cell.lower() not in MISSING_NUMBER})


def kind_of(counts: Counter[str]) -> str:
    """A column that is nearly all numbers counts as numeric, so that the rest get reported."""
    numbers, total = [n for cell, n in counts.items() if LIKE_NUMBER(cell)], counts.total()
    if sum(numbers) >= total * (0.5 if len(numbers) > FEW_NUMBERS else 0.9):
        return NUMBER
    n_words = sum(n * len(cell.split()) for cell, n in counts.items())
    return (
        TEXT if n_words >= TEXT_WORDS * total and len(counts) > TEXT_VARIETY * total else CATEGORY
    )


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
