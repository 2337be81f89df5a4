"""Seeded damage to files. FASTSVM_FUZZ=n makes n times as much of it."""

import copy
import os
import random
import re

ROUNDS = int(os.environ.get("FASTSVM_FUZZ", "1"))
WORDS = [b"", b"0", b"-1", b"1e308", b"nan", b"2147483647", b"9" * 25, b"\xff", b"\0"]
WORDS += [b"%c" % mark for mark in b'\n\r\t ,;:."#']
VALUES = [None, True, 0, -1, 1, 2, 2**31, 2**70, 0.5, "", "x", [], [[]], {"float": ["nan"]}]


def mutants(text, count):
    """Copies of `text` with words replaced, bytes changed, or its end cut off."""
    rng = random.Random(0)
    for _ in range(count * ROUNDS):
        words = re.findall(rb"[\w.]+|[^\w.]", text)
        for _ in range(rng.randint(1, 3)):
            choices = [rng.choice(WORDS), rng.choice(words), rng.randbytes(1)]
            words[rng.randrange(len(words))] = rng.choice(choices)
        yield b"".join(words[: rng.randrange(len(words)) if rng.random() < 0.1 else None])


def _places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])


def _damaged(array, rng):
    array = array.copy()
    if array.size and array.dtype.kind in "iuf" and rng.random() < 0.6:
        value = rng.choice([-1, 0, 1, 3, 100, 2**31 - 1, -(2**31)])
        array.flat[rng.randrange(array.size)] = abs(value) % 256 if array.itemsize < 4 else value
        return array
    shapes = [array[:-1], array[..., :-1], array[:0], array.T, array[None], array.repeat(2, 0)]
    return rng.choice([*shapes, array.view("u1") if array.ndim == 1 else array.ravel()])


def mutant_models(tree, arrays, count):
    """Copies of a saved model's header and arrays, with one part replaced or gone."""
    rng = random.Random(0)
    for _ in range(count * ROUNDS):
        header, parts = copy.deepcopy(tree), list(arrays)
        if parts and rng.random() < 0.5:
            k = rng.randrange(len(parts))
            parts[k] = _damaged(parts[k], rng)
        else:
            (node, key), (other, place) = rng.choices(list(_places(header)), k=2)
            node[key] = copy.deepcopy(rng.choice([other[place], rng.choice(VALUES)]))
            if rng.random() < 0.2:
                del node[key]
        yield header, parts
