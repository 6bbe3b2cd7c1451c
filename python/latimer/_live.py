"""Text for audio that arrives as it is spoken."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from . import _native
from ._recording import mono
from ._streams import ClosableIterator
from ._transcript import Word


@dataclass(slots=True, kw_only=True)
class LiveText:
    """A few words of a live session. Times are in seconds from the start of its audio."""

    type: Literal["partial", "final"]
    """Final texts add up to the transcript. A partial one is replaced by whatever comes next."""
    start: float
    end: float
    text: str
    """With any space before it."""
    words: list[Word]
    language: str


class LiveSession(ClosableIterator[LiveText]):
    """Takes samples, and yields their text. Closing or dropping it stops the work."""

    def __init__(self, items: _native.Stream[Any], sample_rate: int) -> None:
        """Wait for the session's input, which is the first of its `items`."""
        self._items, self._rate = items, sample_rate
        self._input: _native.LiveInput = next(items)

    def push(self, samples: NDArray[Any]) -> None:
        """Take the next mono samples, as floats or `int16`. It does not wait for the model."""
        self._input.push(mono(samples, self._rate), self._rate)

    def flush(self) -> None:
        """Have all the text so far made final."""
        self._input.flush()

    def finish(self) -> None:
        """End the audio. The session then yields the last words, and ends."""
        self._input.finish()

    def __next__(self) -> LiveText:
        """Wait for the next text."""
        kind, segment = next(self._items)
        fields = {name: segment[name] for name in ["start", "end", "text", "language"]}
        return LiveText(type=kind, words=[Word(**word) for word in segment["words"]], **fields)
