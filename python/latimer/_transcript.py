"""What a transcription yields."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._streams import ClosableIterator


class _Stored:
    """Opens pickles, which lack the fields that were added after they were stored."""

    __slots__ = ()

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        type(self).__init__(self, **state[1])


@dataclass(slots=True, kw_only=True)
class Word(_Stored):
    """A word, with its punctuation and any space before it. Times are in seconds."""

    text: str
    start: float
    end: float
    probability: float
    speaker: str | None = None
    """That of its segment."""


@dataclass(slots=True, kw_only=True)
class Segment(_Stored):
    """A stretch of speech. Times are in seconds from the start of the recording."""

    id: int
    start: float
    end: float
    text: str
    """With the space that separates it from the segment before."""
    words: list[Word]
    """Empty without `word_timestamps`."""
    language: str
    channel: int | None
    """From 1, unless the channels were mixed."""
    speaker: str | None = None
    """Who says it, if `speakers` were asked for."""
    unspoken: bool = False
    """Whether it is a part of a `script` that was not heard. It then has no duration."""
    seek: int
    """Where its window starts, in hundredths of a second. The fields below describe that window."""
    tokens: list[int]
    temperature: float
    avg_logprob: float
    compression_ratio: float
    no_speech_prob: float


@dataclass(slots=True, kw_only=True)
class Transcript(_Stored):
    """All that was said in a recording."""

    segments: list[Segment]
    language: str
    language_probability: float
    """1 if the language was given, and 0 if there was no speech."""
    duration: float
    warnings: list[str] = field(default_factory=list)
    """What may be missing or wrong: damage, channels that cancel, and prompts that were cut."""

    @property
    def text(self) -> str:
        """The text of all segments."""
        return "".join(segment.text for segment in self.segments).strip()

    def format(
        self,
        format: str,
        *,
        max_line_width: int | None = None,
        max_line_count: int | None = None,
        max_words_per_line: int | None = None,
        highlight_words: bool = False,
        segment_cues: bool = False,
        recording_name: str | None = None,
    ) -> str:
        """Return a `txt`, `md`, `srt`, `vtt`, `tsv`, `json`, `jsonl` or `rttm` file's content.

        Subtitles follow broadcasters' rules, unless a keyword sets a limit or asks for a cue for
        each segment. They are timed best, and limits act, where segments have their words. RTTM
        calls the recording by `recording_name`.
        """
        options = {
            "max_line_width": max_line_width,
            "max_line_count": max_line_count,
            "max_words_per_line": max_words_per_line,
            "highlight_words": highlight_words,
            "segment_cues": segment_cues,
            "recording_name": recording_name,
        }
        return _native.lay_out(self.segments, self.language, self.warnings, format, options)


class Transcription(ClosableIterator[Segment]):
    """Yields each segment as soon as it is known. Closing or dropping it stops the work."""

    language: str
    language_probability: float
    duration: float | None
    """In seconds. Until the last segment, it is only what the file claims."""
    warnings: list[str]
    """Those so far. All are there after the last segment."""

    def __init__(self, items: Generator[Any, None, None]) -> None:
        """Wait for the language, which is the first of a recording's `items`."""
        self._items, self.warnings = items, []
        self.language, self.language_probability, self.duration = self._next_item()
        self._segments: list[Segment] = []
        self._complete = False

    def __next__(self) -> Segment:
        """Wait for the next segment."""
        item = self._next_item()
        if not isinstance(item, dict):
            self.duration, self._complete = item, True
            self.close()
            raise StopIteration
        item["words"] = [Word(**word, speaker=item["speaker"]) for word in item["words"]]
        self._segments.append(Segment(**item))
        return self._segments[-1]

    def _next_item(self) -> Any:  # noqa: ANN401
        while isinstance(item := next(self._items), list):
            self.warnings = item
        return item

    def result(self) -> Transcript:
        """Wait for the end, and return everything, the segments already yielded included."""
        with closing(self):
            for _ in self:
                pass
        if not self._complete:
            raise RuntimeError("the transcription was stopped before its end")
        return Transcript(
            segments=list(self._segments),
            language=self.language,
            language_probability=self.language_probability,
            duration=self.duration or 0.0,
            warnings=list(self.warnings),
        )

    @property
    def text(self) -> str:
        """The whole text, which this waits for."""
        return self.result().text
