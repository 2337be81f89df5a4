"""A vocabulary in its three forms: packed in arrays, as a dict, and as a compiled lexicon."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any
from unicodedata import is_normalized, normalize

from fastsvm._text import Lexicon, number_terms, pack, terms_by_column, unpack
from fastsvm._typing import Array
from fastsvm.feature_extraction._spelling import utf8

Packed = tuple[Array, Array]  # the terms' UTF-8 end to end, and the bounds between them
ALIAS = b"\xff"  # starts no UTF-8


class Aliases:
    """Bytes for any term, since a user's analyser may yield numbers or tuples."""

    def __init__(self) -> None:
        self.others: list[Any] = []
        self._aliases: dict[Any, bytes] = {}

    def find(self, term: Any) -> bytes:
        return utf8(term) if isinstance(term, str) else self._aliases.get(term, ALIAS)

    def add(self, term: Any) -> bytes:
        if not isinstance(term, str) and term not in self._aliases:
            self._aliases[term] = ALIAS + b"%d" % len(self.others)
            self.others.append(term)
        return self.find(term)

    def recover(self, alias: bytes) -> Any:
        return self.others[int(alias[1:])]


def lexicon_of(terms: Collection[Any], aliases: Aliases, *, composed: bool) -> Lexicon:
    """Number distinct terms. If the text will be `composed`, so are they, but for any clash."""
    text, bounds = pack(tuple(terms), aliases.add)
    if composed and not is_normalized("NFC", text.tobytes().decode(errors="replace")):
        text, bounds = pack(_composed(terms), aliases.add)
    return Lexicon.of(text, bounds)


def _composed(terms: Collection[Any]) -> tuple[Any, ...]:
    spellings, taken = list(terms), set(terms)
    for k, term in enumerate(spellings):
        if isinstance(term, str) and (spelling := normalize("NFC", term)) not in taken:
            taken.add(spelling)
            spellings[k] = spelling
    return tuple(spellings)


def as_mapping(vocabulary: Iterable[Any]) -> Mapping[Any, int]:
    """The `vocabulary` parameter as a mapping from terms to columns."""
    if isinstance(vocabulary, Mapping):
        return vocabulary
    terms = sorted(vocabulary) if isinstance(vocabulary, set | frozenset) else list(vocabulary)
    mapping: dict[Any, int] = number_terms(terms, {})
    if len(mapping) < len(terms):
        repeated = next(term for k, term in enumerate(terms) if mapping[term] != k)
        raise ValueError(f"Duplicate term in vocabulary: {repeated!r}")
    return mapping


def _noted(method: Callable[..., Any]) -> Any:
    def change(self: "WatchedDict", *args: Any, **kwargs: Any) -> Any:
        self.changes += 1
        return method(self, *args, **kwargs)

    return change


class WatchedDict(dict[Any, int]):
    """A dict that counts its changes, so that what was made from it can follow."""

    changes = 0

    __setitem__ = _noted(dict.__setitem__)
    __delitem__ = _noted(dict.__delitem__)
    __ior__ = _noted(dict.__ior__)
    clear = _noted(dict.clear)
    pop = _noted(dict.pop)
    popitem = _noted(dict.popitem)
    setdefault = _noted(dict.setdefault)
    update = _noted(dict.update)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Vocabulary:
    """Terms by column. Each form is made when it is first asked for."""

    def __init__(self, state: Packed | Mapping[Any, int]) -> None:
        self._packed: Packed | None = None
        # Each of these starts with the number of the dict's changes that it follows.
        self._listed: tuple[int, list[Any]] | None = None
        self._lexicon: tuple[Any, Lexicon, Aliases] | None = None
        if isinstance(state, Mapping):
            self.mapping = WatchedDict(state)
        else:
            self._packed = state[0], state[1]

    @cached_property
    def mapping(self) -> WatchedDict:
        return number_terms(self.terms(), WatchedDict())

    @property
    def _changes(self) -> int:
        return self.mapping.changes if "mapping" in vars(self) else 0

    @property
    def _current(self) -> Packed | None:
        """The packed form, unless the dict has been edited since."""
        return None if self._changes else self._packed

    def __len__(self) -> int:
        return len(self._current[1]) - 1 if self._current else len(self.mapping)

    def state(self) -> Packed | dict[Any, int]:
        return self._current or dict(self.mapping)

    def terms(self, columns: Array | None = None) -> list[Any]:
        """Those of some columns, or of all."""
        if self._current:
            return unpack(*self._current, Aliases().recover, columns)
        if self._listed is None or self._listed[0] != self._changes:
            self._listed = self._changes, terms_by_column(self.mapping)
        terms = self._listed[1]
        return terms if columns is None else [terms[column] for column in columns.tolist()]

    def lexicon(self, *, composed: bool) -> tuple[Lexicon, Aliases]:
        made, wanted = self._lexicon, (self._changes, composed)
        if made is None or made[0] != wanted:
            aliases = Aliases()
            if self._current:
                lexicon = Lexicon.of(*self._current)
            else:
                lexicon = lexicon_of(self.terms(), aliases, composed=composed)
            made = self._lexicon = wanted, lexicon, aliases
        return made[1:]
