"""What the models return."""

from __future__ import annotations

import warnings
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ._storage import StorageView

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class TranslationResult:
    """The translations of one source, best first. What was not asked for is empty."""

    hypotheses: list[list[str]]
    scores: list[float]
    attention: list[list[list[float]]]
    """For each hypothesis, each of its tokens' attention to each source token."""
    logits: list[list[StorageView]] = field(default_factory=list)

    def __len__(self) -> int:
        """Return the number of hypotheses."""
        return len(self.hypotheses)

    def __getitem__(self, index: int) -> dict[str, Any]:
        """Return one hypothesis as a dictionary, as early releases of CTranslate2 did."""
        warnings.warn("use the attributes of a TranslationResult", DeprecationWarning, stacklevel=2)
        extras: dict[str, list[Any]] = {"score": self.scores, "attention": self.attention}
        present = {name: values[index] for name, values in extras.items() if values}
        return {"tokens": self.hypotheses[index], **present}


@dataclass(frozen=True, eq=False)
class GenerationResult:
    """The continuations of one prompt, best first. What was not asked for is empty."""

    sequences: list[list[str]]
    sequences_ids: list[list[int]]
    scores: list[float]
    logits: list[list[StorageView]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class WhisperGenerationResult(GenerationResult):
    """The same for one window of speech."""

    no_speech_prob: float = 0.0


@dataclass(frozen=True, eq=False)
class WhisperAlignmentResult:
    """How a text lies in one window of speech."""

    alignments: list[tuple[int, int]]
    """A token's index and a step of 20 ms, for each cell on the path."""
    text_token_probs: list[float]


@dataclass(frozen=True, eq=False)
class GenerationStepResult:
    """One token, as it is generated."""

    step: int
    batch_id: int
    token_id: int
    hypothesis_id: int
    token: str
    log_prob: float | None
    """`None` unless scores were asked for."""
    logits: StorageView | None
    is_last: bool


@dataclass(frozen=True, eq=False)
class ScoringResult:
    """The tokens that were scored, and the log-probability of each."""

    tokens: list[str]
    log_probs: list[float]


@dataclass(frozen=True, eq=False)
class EncoderForwardOutput:
    """An encoder's output for each token, and its pooler's for each input if it has one."""

    last_hidden_state: StorageView
    pooler_output: StorageView | None


@dataclass(frozen=True, eq=False)
class ExecutionStats:
    """How much work a file was."""

    num_tokens: int
    num_examples: int
    total_time_in_ms: float


class AsyncResult(Generic[T]):
    """A result that is on its way."""

    def __init__(self, future: Future[T]) -> None:
        """Watch `future`."""
        self._future = future

    def result(self) -> T:
        """Wait for the result, or raise what prevented it."""
        # In short waits, since on Windows Ctrl-C does not end a long one.
        while not self.done():
            wait([self._future], timeout=0.1)
        return self._future.result()

    def done(self) -> bool:
        """Return whether `result` would return at once."""
        return self._future.done()


class AsyncTranslationResult(AsyncResult[TranslationResult]):
    """A translation that is on its way."""


class AsyncGenerationResult(AsyncResult[GenerationResult]):
    """A continuation that is on its way."""


class AsyncScoringResult(AsyncResult[ScoringResult]):
    """A score that is on its way."""


class WhisperGenerationResultAsync(AsyncResult[WhisperGenerationResult]):
    """A window's text that is on its way."""
