"""Speech to text."""

from __future__ import annotations

import math
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Unpack

from . import _native
from ._live import LiveSession
from ._model import AnyPath, LoadOptions, Model
from ._options import TranscribeOptions
from ._recording import Recording, prepare
from ._transcript import Transcript, Transcription

if TYPE_CHECKING:
    from ._native import _Recording

_RATE = 16_000


class Transcriber(Model[_native.Transcriber]):
    """A speech model of any kind."""

    def __init__(self, model: AnyPath = "base", **options: Unpack[LoadOptions]) -> None:
        """Load a Hugging Face or CTranslate2 directory, a hub id, or a size such as `turbo`."""
        super().__init__(_native.Transcriber.load, model, options)

    @property
    def languages(self) -> list[str]:
        """The codes of the languages that the model knows. With none, any is a label."""
        return self._native.languages()

    def transcribe(
        self, recording: Recording, **options: Unpack[TranscribeOptions]
    ) -> Transcription:
        """Start on a recording of any length, and return its segments' iterator.

        This returns once the language is known. A missing file is an `OSError`, and one that cannot
        be decoded a `ValueError`, as is an option out of range.
        """

        def items() -> Generator[Any, None, None]:
            with ExitStack() as cleanup:
                prepared = prepare(recording, options.get("sample_rate") or _RATE, cleanup)
                yield from cleanup.enter_context(closing(self._start([prepared], options)))

        return Transcription(items())

    def transcribe_all(
        self, recordings: Iterable[Recording], **options: Unpack[TranscribeOptions]
    ) -> Iterator[Transcript | Exception]:
        """Yield each recording's transcript, in order. Their windows are batched together.

        A recording that cannot be read yields its exception, and does not stop the rest.
        """
        if isinstance(recordings, str | bytes | os.PathLike):
            raise TypeError("this takes a list of recordings; `transcribe` takes one")
        with ExitStack() as cleanup:
            inputs: list[_Recording | Exception] = []
            for recording in recordings:
                try:
                    inputs.append(prepare(recording, options.get("sample_rate") or _RATE, cleanup))
                except (OSError, TypeError, ValueError) as error:
                    inputs.append(error)
            good = [each for each in inputs if not isinstance(each, Exception)]
            stream = cleanup.enter_context(closing(self._start(good, options)))
            for each in inputs:
                try:
                    # A generator of its own, since a transcription closes what it is given.
                    part = (item for item in stream)
                    yield each if isinstance(each, Exception) else Transcription(part).result()
                except ValueError as error:
                    yield error

    def live(self, **options: Unpack[TranscribeOptions]) -> LiveSession:
        """Start a session that is given samples as they are spoken, at `sample_rate`."""
        rest = {name: value for name, value in options.items() if name != "sample_rate"}
        return LiveSession(self._native.live(rest), options.get("sample_rate") or _RATE)

    def _start(
        self, recordings: Sequence[_Recording], options: Mapping[str, Any]
    ) -> _native.Stream[Any]:
        rest = {name: value for name, value in options.items() if name != "sample_rate"}
        channel, limit = rest.pop("channel", None), rest.pop("max_duration", None)
        track = rest.pop("track", None)
        return self._native.transcribe(
            recordings,
            "auto" if track is None else str(track),
            "mix" if channel is None else str(channel),
            math.inf if limit is None else limit,
            rest,
        )
