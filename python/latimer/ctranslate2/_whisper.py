"""Whisper, one batch of windows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast
from weakref import WeakSet

import numpy as np

from .. import _native
from .._native import EncodedWindow
from .._streams import each
from ._pool import Pool, refuse
from ._results import WhisperAlignmentResult, WhisperGenerationResult, WhisperGenerationResultAsync
from ._settings import next_seed
from ._storage import Encoded, StorageView, values_of


class Whisper(Pool[_native.Whisper]):
    """A Whisper model.

    `features` are log-mel spectrograms, `[batch, n_mels, frames]`, or what `encode` made of them.
    """

    _kind = _native.Whisper
    _gpu_int8 = "int8_float16"

    def load_model(self, keep_cache: bool = False) -> None:
        """Load the model again after `unload_model`."""
        super().load_model(keep_cache)
        with self._use() as model:
            _, self._multilingual, self._mels, self._width = model.describe()

    @property
    def is_multilingual(self) -> bool:
        """Whether a prompt names a language and a task."""
        return self._multilingual

    @property
    def n_mels(self) -> int:
        """The bands of a spectrogram."""
        return self._mels

    @property
    def num_languages(self) -> int:
        """The language tokens in the vocabulary."""
        return (
            self._vocabulary.id("<|translate|>") - self._vocabulary.id("<|startoftranscript|>") - 1
        )

    @property
    def num_workers(self) -> int:
        """`inter_threads` for each device."""
        return self._workers

    def encode(self, features: StorageView, to_cpu: bool = False) -> StorageView:
        """Return the encoder's output. Without `to_cpu`, it is copied only when it is read."""
        with self._use() as model:
            encoded = Encoded(self._encode(model, features, may_be_encoded=False), self._width)
            self._issued.add(encoded)
        if to_cpu and self.device != "cpu":
            encoded._array()
        return encoded

    def generate(
        self,
        features: StorageView,
        prompts: Sequence[Sequence[str]] | Sequence[Sequence[int]],
        *,
        asynchronous: bool = False,
        beam_size: int = 5,
        patience: float = 1,
        num_hypotheses: int = 1,
        length_penalty: float = 1,
        repetition_penalty: float = 1,
        no_repeat_ngram_size: int = 0,
        max_length: int = 448,
        return_scores: bool = False,
        return_logits_vocab: bool = False,
        return_no_speech_prob: bool = False,
        max_initial_timestamp_index: int = 50,
        suppress_blank: bool = True,
        suppress_tokens: Sequence[int] | None = (-1,),
        sampling_topk: int = 1,
        sampling_temperature: float = 1,
    ) -> list[Any]:
        """Continue a prompt, of tokens or ids, for each window.

        A sequence has at most half of `max_length` tokens. In `suppress_tokens`, -1 stands for
        those that the model's configuration lists.

        Return a `WhisperGenerationResult` for each, or with `asynchronous`, one that is on its way.
        """
        refuse(return_logits_vocab=return_logits_vocab)
        ids = [self._vocabulary.ids(prompt, exact=True) for prompt in prompts]
        suppressed, seed = [] if suppress_tokens is None else list(suppress_tokens), next_seed()
        options = {
            "beam_size": beam_size,
            "patience": patience,
            "hypotheses": num_hypotheses,
            "length_penalty": length_penalty,
            "repetition_penalty": repetition_penalty,
            "no_repeat_ngram_size": no_repeat_ngram_size,
            "max_length": max_length,
            "max_initial_timestamp_index": max_initial_timestamp_index,
            "suppress_blank": suppress_blank,
            "suppress_usual": -1 in suppressed,
            "suppress_tokens": [token for token in suppressed if token >= 0],
            "top_k": sampling_topk,
            "temperature": sampling_temperature,
        }
        if asynchronous and self._held(features) is None:
            # The caller may reuse its array at once.
            features = StorageView(values_of(features, np.float32).copy())

        def work(model: _native.Whisper) -> Iterator[WhisperGenerationResult]:
            windows = self._windows(model, features, "prompts", len(ids))
            for sequences, scores, silence in each(
                EncodedWindow.search(windows, ids, seed, options)
            ):
                yield WhisperGenerationResult(
                    list(map(self._vocabulary.tokens, sequences)),
                    sequences,
                    scores if return_scores else [],
                    no_speech_prob=silence if return_no_speech_prob else 0.0,
                )

        return self._run(work, len(ids), WhisperGenerationResultAsync, asynchronous) if ids else []

    def detect_language(self, features: StorageView) -> list[list[tuple[str, float]]]:
        """Return for each window every language's token and probability, the likeliest first."""
        if not self.is_multilingual:
            raise RuntimeError("only multilingual models detect languages")
        with self._use() as model:
            rankings = each(
                EncodedWindow.languages(self._held(features) or self._encode(model, features))
            )
            return [[(f"<|{code}|>", share) for code, share in ranking] for ranking in rankings]

    def align(
        self,
        features: StorageView,
        start_sequence: Sequence[int],
        text_tokens: Sequence[Sequence[int]],
        num_frames: int | Sequence[int],
        *,
        median_filter_width: int = 7,
    ) -> list[WhisperAlignmentResult]:
        """Find where each window's text is spoken, in its first `num_frames` of features."""
        count = len(text_tokens)
        frames = np.atleast_1d(num_frames).tolist() * (1 if np.ndim(num_frames) else count)
        if len(frames) != count:
            raise ValueError(f"num_frames has {len(frames)} values for {count} texts")
        if not count:
            return []
        with self._use() as model:
            windows = self._windows(model, features, "texts", count)
            texts = list(zip(text_tokens, frames, strict=True))
            stream = EncodedWindow.align(windows, start_sequence, texts, median_filter_width)
            return [WhisperAlignmentResult(*item) for item in each(stream)]

    @cached_property
    def _issued(self) -> WeakSet[Encoded]:
        return WeakSet()

    def _release(self) -> None:
        # An encoding that is still on the device would keep the model there.
        for encoded in list(self._issued):
            encoded._array()
        super()._release()

    def _held(self, features: StorageView) -> list[EncodedWindow] | None:
        is_ours = isinstance(features, Encoded) and features in self._issued
        return cast(Encoded, features).windows if is_ours else None

    def _windows(
        self, model: _native.Whisper, features: StorageView, what: str, count: int
    ) -> list[EncodedWindow]:
        windows = self._held(features) or self._encode(model, features)
        if len(windows) != count:
            raise ValueError(f"there are {count} {what} for {len(windows)} windows")
        return windows

    def _encode(
        self, model: _native.Whisper, features: StorageView, may_be_encoded: bool = True
    ) -> list[EncodedWindow]:
        values = values_of(features, np.float32)
        is_plain = values.ndim == 3 and values.shape[1] == self._mels
        is_encoded = may_be_encoded and not is_plain and values.shape[2:] == (self._width,)
        if not (is_plain or is_encoded):
            raise ValueError(
                f"Invalid input features shape: the model takes (batch, {self._mels}, frames), "
                f"not {values.shape}"
            )
        return list(each(model.encode(list(values), is_encoded)))
