"""Continuing and scoring tokens."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from collections.abc import Generator as Yielding
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .. import _native
from .._streams import each
from ._dense import Inputs, padded, sequences, width_of
from ._iterables import Tokens, of_iterables
from ._pool import Pool, refuse
from ._results import (
    AsyncGenerationResult,
    AsyncScoringResult,
    GenerationResult,
    GenerationStepResult,
    ScoringResult,
)
from ._search import Callback, EndToken, Search, batch_options, end_tokens
from ._storage import StorageView


class Generator(Pool[_native.Generator]):
    """A decoder-only model, which takes and gives tokens."""

    _kind = _native.Generator

    @property
    def num_generators(self) -> int:
        """`inter_threads` for each device."""
        return self._workers

    def generate_batch(
        self,
        start_tokens: Sequence[Tokens],
        *,
        max_batch_size: int = 0,
        batch_type: str = "examples",
        asynchronous: bool = False,
        beam_size: int = 1,
        patience: float = 1,
        num_hypotheses: int = 1,
        length_penalty: float = 1,
        repetition_penalty: float = 1,
        no_repeat_ngram_size: int = 0,
        disable_unk: bool = False,
        suppress_sequences: Sequence[Tokens] | None = None,
        end_token: EndToken | None = None,
        return_end_token: bool = False,
        max_length: int = 512,
        min_length: int = 0,
        static_prompt: Tokens | None = None,
        cache_static_prompt: bool = True,
        include_prompt_in_result: bool = True,
        return_scores: bool = False,
        return_logits_vocab: bool = False,
        return_alternatives: bool = False,
        min_alternative_expansion_prob: float = 0,
        sampling_topk: int = 1,
        sampling_topp: float = 1,
        sampling_temperature: float = 1,
        callback: Callback | None = None,
    ) -> list[Any]:
        """Continue each prompt, which must have any start token that the model expects.

        With a beam of 1, `callback` gets each token, and ends that sequence by returning true.

        Return a `GenerationResult` for each, or with `asynchronous`, one that is on its way.
        """
        refuse("in a Generator", return_alternatives=return_alternatives)
        arguments, vocabulary = locals(), self._vocabulary
        prompts = list(map(vocabulary.ids, start_tokens))
        search, start = self._search(prompts, arguments), vocabulary.special("bos_token", "<s>")

        def work(model: _native.Generator) -> Iterator[GenerationResult]:
            for prompt, found in zip(prompts, search.run(model), strict=True):
                first = prompt[:1] if include_prompt_in_result and prompt[0] != start else []
                ids = [first + hypothesis.ending(return_end_token) for hypothesis in found]
                scores = [hypothesis.score for hypothesis in found if return_scores]
                yield GenerationResult(list(map(vocabulary.tokens, ids)), ids, scores)

        return self._run(work, len(prompts), AsyncGenerationResult, asynchronous)

    def score_batch(
        self,
        tokens: Sequence[Tokens],
        *,
        max_batch_size: int = 0,
        batch_type: str = "examples",
        max_input_length: int = 1024,
        asynchronous: bool = False,
    ) -> list[Any]:
        """Score each sequence's tokens after its first.

        Return a `ScoringResult` for each, or with `asynchronous`, one that is on its way.
        """
        vocabulary = self._vocabulary
        batch = [vocabulary.truncated(vocabulary.ids(each), max_input_length) for each in tokens]
        size = _examples(batch_options(max_batch_size, batch_type), batch) or len(batch) or 1

        def work(model: _native.Generator) -> Iterator[ScoringResult]:
            for start in range(0, len(batch), size):
                part = batch[start : start + size]
                scores = each(model.score([ids for ids in part if ids[1:]]))
                for ids in part:
                    yield ScoringResult(vocabulary.tokens(ids[1:]), next(scores) if ids[1:] else [])

        return self._run(work, len(batch), AsyncScoringResult, asynchronous)

    def forward_batch(
        self, inputs: Inputs, lengths: StorageView | None = None, *, return_log_probs: bool = False
    ) -> StorageView:
        """Return the logits after each token, `[batch, length, vocabulary]`, padded with zeros.

        `inputs` are lists of tokens or of ids, or an array of ids that has `lengths`.
        """
        batch = sequences(inputs, lengths, self._vocabulary)
        with self._use() as model:
            logits = padded(each(model.logits(batch)), width_of(inputs))
        if return_log_probs:
            logits -= logits.max(axis=-1, keepdims=True)
            logits -= np.log(np.exp(logits).sum(axis=-1, keepdims=True))
        return StorageView(logits)

    def generate_iterable(
        self,
        start_tokens: Iterable[Tokens],
        max_batch_size: int = 32,
        batch_type: str = "examples",
        **kwargs: object,
    ) -> Iterator[GenerationResult]:
        """Yield results in order, reading a little ahead. The keywords are `generate_batch`'s."""
        yield from of_iterables(
            self.generate_batch, [start_tokens], max_batch_size, batch_type, kwargs
        )

    def score_iterable(
        self,
        tokens: Iterable[Tokens],
        max_batch_size: int = 64,
        batch_type: str = "examples",
        **kwargs: object,
    ) -> Iterator[ScoringResult]:
        """Yield scores likewise. The keywords are `score_batch`'s."""
        yield from of_iterables(self.score_batch, [tokens], max_batch_size, batch_type, kwargs)

    def generate_tokens(
        self,
        prompt: Tokens | Sequence[Tokens],
        max_batch_size: int = 0,
        batch_type: str = "examples",
        *,
        max_length: int = 512,
        min_length: int = 0,
        sampling_topk: int = 1,
        sampling_topp: float = 1,
        sampling_temperature: float = 1,
        return_log_prob: bool = False,
        repetition_penalty: float = 1,
        no_repeat_ngram_size: int = 0,
        disable_unk: bool = False,
        suppress_sequences: Sequence[Tokens] | None = None,
        end_token: EndToken | None = None,
        static_prompt: Tokens | None = None,
        cache_static_prompt: bool = True,
        callback: Callback | None = None,
    ) -> Iterator[GenerationStepResult]:
        """Yield each token that follows one prompt, or several. Closing this stops the work."""
        yield from self._steps(locals())

    async def async_generate_tokens(
        self,
        prompt: Tokens | Sequence[Tokens],
        max_batch_size: int = 0,
        batch_type: str = "examples",
        *,
        max_length: int = 512,
        min_length: int = 0,
        sampling_topk: int = 1,
        sampling_topp: float = 1,
        sampling_temperature: float = 1,
        return_log_prob: bool = False,
        repetition_penalty: float = 1,
        no_repeat_ngram_size: int = 0,
        disable_unk: bool = False,
        suppress_sequences: Sequence[Tokens] | None = None,
        end_token: EndToken | None = None,
        static_prompt: Tokens | None = None,
        cache_static_prompt: bool = True,
        callback: Callback | None = None,
    ) -> AsyncIterator[GenerationStepResult]:
        """Do the same without blocking the event loop."""
        steps = self._steps(locals())
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
        try:
            while step := await loop.run_in_executor(thread, next, steps, None):
                yield step
        finally:
            # On that thread, which may still be waiting for a step.
            thread.submit(steps.close)
            thread.shutdown(wait=False)

    def _steps(self, arguments: dict[str, Any]) -> Yielding[GenerationStepResult, None, None]:
        prompt = arguments["prompt"]
        prompts = [prompt] if prompt and isinstance(prompt[0], str) else prompt
        with self._use() as model:
            yield from self._search(list(map(self._vocabulary.ids, prompts)), arguments).steps(
                model
            )

    def _search(self, prompts: list[list[int]], arguments: dict[str, Any]) -> Search:
        vocabulary, echoed = self._vocabulary, bool(arguments.get("include_prompt_in_result"))
        stop = 1 + arguments["max_length"] * echoed
        search = Search([(ids, ids[1:stop]) for ids in prompts], vocabulary, arguments)
        suppressed = [
            vocabulary.ids(run, exact=True) for run in arguments["suppress_sequences"] or []
        ]
        if arguments["disable_unk"] and vocabulary.unknown is not None:
            suppressed.append([vocabulary.unknown])
        search.options |= {
            "batch_size": _examples(search.options, prompts),
            "count_prompt": echoed,
            "end_tokens": vocabulary.ids(end_tokens(arguments["end_token"]), exact=True),
            "penalise_prompt": False,
            "static_tokens": vocabulary.ids(arguments["static_prompt"] or []),
            "suppress_sequences": suppressed,
            "text": False,
        }
        search.options.pop("batch_tokens", None)
        return search


def _examples(options: dict[str, Any], batch: list[list[int]]) -> int | None:
    """Return the most sequences in a batch, however it is limited."""
    if tokens := options.get("batch_tokens"):
        return max(1, int(tokens) // max([1, *map(len, batch)]))
    return options.get("batch_size")
