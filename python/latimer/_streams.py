"""Hands batches to the extension, and takes the results of its streams."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, Self, TypeVar

from ._native import Stream

T = TypeVar("T")


class ClosableIterator(Iterator[T]):
    """Results of work that is still running, which `close` or a `with` block stops."""

    _items: Stream[Any] | Generator[Any, None, None]

    def close(self) -> None:
        """Stop the work."""
        self._items.close()

    def __enter__(self) -> Self:
        """Return this, which is closed on leaving."""
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the work."""
        self.close()


def listed(texts: Iterable[T]) -> list[T]:
    """Return a batch as a list. One text would pass for a batch of its characters."""
    if isinstance(texts, str):
        raise TypeError("a batch is a list of texts, not one text")
    return list(texts)


def each(stream: Stream[T]) -> Generator[T, None, None]:
    """Yield the items, and cancel the work if an error or Ctrl-C comes first.

    A traceback can keep a stream alive for long, so dropping it is not enough.
    """
    with closing(stream):
        yield from stream


def outcomes(stream: Stream[T]) -> Generator[T | ValueError, None, None]:
    """Yield the items likewise, with its error in the place of each bad input's."""
    with closing(stream):
        while True:
            try:
                yield from stream
                return
            except ValueError as error:
                yield error
