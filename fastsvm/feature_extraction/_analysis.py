"""From documents to terms: which steps the compiled scanner takes, and which stay in Python."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import filterfalse
from typing import Any

from fastsvm._core import Team, Worker
from fastsvm._resources import threads_for
from fastsvm._text import Batch, CountTable, Recipe, Unit, list_terms
from fastsvm.feature_extraction._spelling import (
    Preprocessor,
    Words,
    ascii_flags,
    kinds,
    respell,
    utf8,
)
from fastsvm.feature_extraction._vocabulary import Aliases, lexicon_of

CYCLES_PER_BYTE = 8  # to cut and count words
NOT_WHITE = Words(r"\S")
UNITS = {"word": Unit.WORDS, "char": Unit.CHARACTERS, "char_wb": Unit.CHARACTERS_IN_WORDS}


@dataclass(eq=False)
class Analyzer:
    """Called on a document, it lists the terms."""

    unit: str
    decode: Callable[[Any], Any]
    plain: bool  # whether `decode` leaves a string as it is
    preprocess: Callable[[Any], Any] | None = None
    tokenize: Callable[[Any], Iterable[Any]] = NOT_WHITE
    stop_words: frozenset[Any] = frozenset()
    ngram_range: tuple[int, int] = (1, 1)

    def __call__(self, document: Any) -> list[Any]:
        aliases = Aliases()
        recipe, batches = self._reader(aliases.add)
        return list_terms(batches(iter([document])), recipe, aliases.recover)

    @property
    def composes(self) -> bool:
        return isinstance(self.preprocess, Preprocessor)

    @contextmanager
    def counting(
        self,
        documents: Iterable[Any],
        alias: Callable[[Any], bytes],
        counter: Callable[[Recipe, Worker], Any],
        n_jobs: int | None,
    ) -> Iterator[tuple[CountTable, Worker]]:
        """Count with a `counter` for each thread, and keep the threads for what follows."""
        recipe, batches = self._reader(alias)
        remaining = iter(documents)
        batch = batches(remaining)
        with Team(threads_for(CYCLES_PER_BYTE * batch.size, n_jobs)) as team:
            table = CountTable([counter(recipe, worker) for worker in team.workers])
            while batch.count:
                table.add(batch, team.workers[0])
                batch = batches(remaining)
            yield table, team.workers[0]

    def _reader(self, alias: Callable[[Any], bytes]) -> tuple[Recipe, Callable[[Any], Batch]]:
        """The scanner's recipe, and a function that takes a batch for it from an iterator."""
        preprocess, plain = self.preprocess, False
        prepare: Callable[[Any], Any]
        if not isinstance(self.tokenize, Words):
            recipe, prepare = Recipe(Unit.GIVEN, self.ngram_range), self._tokens
        elif isinstance(preprocess, Preprocessor) and preprocess.is_local:
            recipe = _recipe(
                self.unit, self.ngram_range, preprocess, self.tokenize, self.stop_words
            )
            plain, prepare = self.plain, self._decoded
        else:
            recipe = _recipe(self.unit, self.ngram_range, None, self.tokenize, self.stop_words)
            prepare = self._preprocessed
        alias = alias if self.ngram_range[1] == 1 else _joinable
        return recipe, lambda documents: Batch(documents, recipe, prepare, plain, alias)

    def _decoded(self, document: Any) -> str:
        return _checked(self.decode(document), "A document")

    def _preprocessed(self, document: Any) -> str:
        return _checked(self._text(document), "What the preprocessor returns")

    def _text(self, document: Any) -> Any:
        text = self._decoded(document) if self.composes else self.decode(document)
        return self.preprocess(text) if self.preprocess else text

    def _tokens(self, document: Any) -> Iterable[Any]:
        tokens = self.tokenize(self._text(document))
        return filterfalse(self.stop_words.__contains__, tokens) if self.stop_words else tokens


def _checked(text: Any, what: str) -> str:
    if not isinstance(text, str):
        raise ValueError(f"{what} must be text, not {type(text).__name__}: got {text!r:.60}.")
    return text


def _joinable(token: Any) -> bytes:
    if not isinstance(token, str):
        raise TypeError(f"Tokens must be strings to make n-grams of them, got {token!r}.")
    return utf8(token)


@lru_cache(16)
def _recipe(
    unit: str,
    ngram_range: tuple[int, int],
    preprocessor: Preprocessor | None,
    words: Words,
    stop_words: frozenset[Any],
) -> Recipe:
    return Recipe(
        UNITS[unit],
        ngram_range,
        lexicon_of(stop_words, Aliases(), composed=False) if stop_words else None,
        lowercase=preprocessor is not None and preprocessor.lowercase,
        in_word=ascii_flags(words.characters),
        allowed=ascii_flags(words.allowed) if words.allowed else None,
        shortest=words.shortest,
        respell=partial(respell, preprocessor, None if unit == "char" else words),
        kinds=kinds,
    )
