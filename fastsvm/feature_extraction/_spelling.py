"""The built-in preprocessor and tokeniser. The compiled scanner learns Unicode from them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from unicodedata import category, combining, normalize

import numpy as np

from fastsvm._text import JOINING_KIND, SPACE_KIND
from fastsvm._typing import Array

JOINERS = "\u200c\u200d"  # inside words of Persian, Sinhala and other scripts
# Letters that are, or decompose to, something that combines with the character before them:
# Thai and Lao "am", Korean jamo, Japanese voicing signs, and Kirat Rai vowels.
COMBINING_LETTERS = [
    (0xE33, 0xE33),
    (0xEB3, 0xEB3),
    (0x1160, 0x11FF),
    (0x3131, 0x318E),
    (0xFF9E, 0xFFDC),
    (0x16D67, 0x16D6A),
]
# A pattern that matches runs of one class of characters, such as \b\w\w+\b or [a-z]{3,}.
RUN_PATTERN = re.compile(
    r"(?:\(\?u\))?(?P<before>\\b)?(?P<run>(?P<class>\\[wS]|\[(?!\^\])(?:\\[wdsS\W]|[^][\\])+\])"
    r"(?P=class)*)(?:\+|\{(?P<least>[1-9][0-9]*),\})(?P<after>\\b)?"
)
PLAIN_CLASS = re.compile(r"\[[A-Za-z0-9_-]+\]")  # which can match nothing beyond ASCII
# What makes a pattern match ASCII text differently under re.ASCII: white space, and flags.
NEEDS_UNICODE = re.compile(r"\\[sS]|\(\?[a-zA-Z-]")
UNMARKED_WORD = r"[^\W]"  # \w as `re` has it


def utf8(text: str) -> bytes:
    """Lone surrogates, which badly cut text has, are characters like any other."""
    return text.encode("utf-8", "surrogatepass")


def strip_accents_unicode(s: str) -> str:
    """Replace accented letters by plain ones, in any script."""
    return s if s.isascii() else "".join([c for c in normalize("NFKD", s) if not combining(c)])


def strip_accents_ascii(s: str) -> str:
    """Replace accented letters by plain ones, and drop whatever is then not ASCII."""
    return normalize("NFKD", s).encode("ascii", "ignore").decode("ascii")


def strip_tags(s: str) -> str:
    """Replace HTML and XML tags by spaces."""
    last = s.rfind(">") + 1  # beyond it, every "<" would search to the end in vain
    return re.sub("<[^>]+>", " ", s[:last]) + s[last:]


ACCENT_STRIPPERS = {"ascii": strip_accents_ascii, "unicode": strip_accents_unicode}


@cache
def marks() -> str:
    """The characters that continue a word, though `re` has them outside \\w."""
    points = np.r_[0x300:0xD800, 0xF900:0x20000, 0xE0100:0xE01F0].astype("<u4")
    # Asking the category of every character would outlast a small fit.
    others = filter(str.isprintable, re.sub(r"\w+", "", points.tobytes().decode("utf-32-le")))
    return JOINERS + "".join([c for c in others if category(c)[0] == "M"])


@cache
def kinds() -> Array:
    """For the scanner: which code points are white space, and which join the one before."""
    table = np.zeros(0x110000, np.uint8)
    table[list(map(ord, marks()))] = JOINING_KIND
    for first, last in COMBINING_LETTERS:
        table[first : last + 1] = JOINING_KIND
    table[[point for point in range(0x3001) if chr(point).isspace()]] = SPACE_KIND
    return table


@dataclass(frozen=True)
class Preprocessor:
    """Lowers case, strips accents, and composes those that remain."""

    lowercase: bool
    strip_accents: Callable[[str], str] | None

    def __call__(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        return normalize("NFC", self.strip_accents(text) if self.strip_accents else text)

    @property
    def is_local(self) -> bool:
        """Whether it treats each character and its marks by themselves, as the scanner does."""
        return self.strip_accents is None or self.strip_accents in ACCENT_STRIPPERS.values()


@dataclass(frozen=True)
class Words:
    """Finds runs of at least `shortest` characters of a class. Marks continue runs of \\w."""

    characters: str
    shortest: int = 1
    allowed: str | None = None  # a class of ASCII; a run with any other character is dropped

    def __call__(self, text: str) -> list[str]:
        runs = _run_pattern(self, text.isascii()).findall(text)
        if self.allowed is None:
            return runs
        return list(filter(re.compile(f"{self.allowed}+").fullmatch, runs))

    def blank_out(self, text: str) -> bytes:
        """UTF-8, with a byte that is in no word for each character that is in none."""
        blanked = [b"\xff"] * len(text)
        for run in _run_pattern(Words(self.characters), False).finditer(text):
            blanked[run.start() : run.end()] = map(utf8, run[0])
        return b"".join(blanked)


def ascii_flags(characters: str) -> bytes:
    """Whether each character of ASCII is in a class."""
    return bytes(bool(re.match(characters, chr(point))) for point in range(128))


@lru_cache(64)
def _run_pattern(words: Words, for_ascii: bool) -> re.Pattern[str]:
    first = rest = words.characters
    if not for_ascii and r"\w" in first and not first.startswith("[^"):
        rest = f"(?:{first}|[{marks()}])"
    return re.compile(f"{first}{rest}{{{words.shortest - 1},}}")


@lru_cache(64)
def tokenizer_for(pattern: str) -> Callable[[str], list[str]]:
    """`Words` if they say the same as the pattern, since the scanner can find those itself."""
    if re.compile(pattern).groups > 1:
        raise ValueError(f"More than 1 capturing group in token pattern {pattern!r}.")
    run = RUN_PATTERN.fullmatch(pattern)
    if run is None:
        return _finder(pattern)
    characters = run["class"]
    shortest = len(run["run"]) // len(characters) + int(run["least"] or 1) - 1
    if characters == r"\w" or not (run["before"] or run["after"]):
        return Words(characters, shortest)
    if run["before"] and run["after"] and _is_within_words(characters):
        return Words(UNMARKED_WORD, shortest, allowed=characters)
    return _finder(pattern)


def _finder(pattern: str) -> Callable[[str], list[str]]:
    """`findall`, which on ASCII text takes a third less time without Unicode's tables."""
    bare = pattern.removeprefix("(?u)")
    if NEEDS_UNICODE.search(bare):
        return re.compile(pattern).findall
    return partial(_find_all, re.compile(pattern), re.compile(bare, re.ASCII))


def _find_all(general: re.Pattern[str], for_ascii: re.Pattern[str], text: str) -> list[str]:
    return (for_ascii if str.isascii(text) else general).findall(text)


def _is_within_words(characters: str) -> bool:
    """Whether a class has only letters, digits and the underscore of ASCII."""
    return bool(PLAIN_CLASS.fullmatch(characters)) and not any(ascii_flags(rf"(?=\W){characters}"))


def respell(preprocessor: Preprocessor | None, words: Words | None, cluster: str) -> bytes:
    """What the scanner writes for a character and its marks."""
    text = preprocessor(cluster) if preprocessor else cluster
    return words.blank_out(text) if words else utf8(text)
