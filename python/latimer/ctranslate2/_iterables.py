"""Inputs of any length, taken a part at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

Tokens = Sequence[str]

# The batches that are read at once.
_READ_AHEAD = 16
_ABSENT: Any = object()


def in_step(
    iterables: Sequence[Iterable[Tokens]], unequal: Exception
) -> Iterator[Sequence[Tokens]]:
    """Yield an item of each iterable at a time, and raise `unequal` if one ends early."""
    for example in zip_longest(*iterables, fillvalue=_ABSENT):
        if any(item is _ABSENT for item in example):
            raise unequal
        yield example


def results(
    method: Callable[..., list[Any]],
    examples: Iterable[Sequence[Tokens]],
    keywords: dict[str, Any],
    read_batch_size: int = 0,
) -> Iterator[Any]:
    """Yield what a batch `method` gives for each example, while it works on the next part."""
    size, batch_type = keywords["max_batch_size"], keywords["batch_type"]
    if size < 1:
        raise ValueError(f"max_batch_size must be at least 1, not {size}")
    part_size = read_batch_size or (size * _READ_AHEAD if size > 1 else 1)
    pending: deque[Any] = deque()
    for part in _parts(examples, part_size, by_tokens=batch_type == "tokens"):
        pending += method(*zip(*part, strict=True), **keywords | {"asynchronous": True})
        while len(pending) > len(part) or (pending and pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def of_iterables(
    method: Callable[..., list[Any]],
    iterables: Sequence[Iterable[Tokens]],
    size: int,
    batch_type: str,
    keywords: dict[str, Any],
) -> Iterator[Any]:
    """Yield the result for each item of `iterables`, which are the method's first arguments."""
    examples = in_step(iterables, ValueError("the iterables differ in length"))
    return results(method, examples, keywords | {"max_batch_size": size, "batch_type": batch_type})


def _parts(
    examples: Iterable[Sequence[Tokens]], size: int, by_tokens: bool
) -> Iterator[list[Sequence[Tokens]]]:
    part, taken = [], 0
    for example in examples:
        part.append(example)
        taken += max(1, len(example[0])) if by_tokens else 1
        if taken >= size:
            yield part
            part, taken = [], 0
    if part:
        yield part
