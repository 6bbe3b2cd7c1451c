"""Translating and scoring tokens."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import _native
from .._streams import each
from ._files import Files
from ._iterables import Tokens, of_iterables
from ._pool import Pool
from ._results import (
    AsyncScoringResult,
    AsyncTranslationResult,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from ._search import Callback, EndToken, Search, batch_options, end_tokens


class Translator(Pool[_native.Translator], Files):
    """An encoder-decoder model for text, which takes and gives tokens."""

    _kind = _native.Translator

    @property
    def num_translators(self) -> int:
        """`inter_threads` for each device."""
        return self._workers

    def translate_batch(
        self,
        source: Sequence[Tokens],
        target_prefix: Sequence[Tokens | None] | None = None,
        *,
        max_batch_size: int = 0,
        batch_type: str = "examples",
        asynchronous: bool = False,
        beam_size: int = 2,
        patience: float = 1,
        num_hypotheses: int = 1,
        length_penalty: float = 1,
        coverage_penalty: float = 0,
        repetition_penalty: float = 1,
        no_repeat_ngram_size: int = 0,
        disable_unk: bool = False,
        suppress_sequences: Sequence[Tokens] | None = None,
        end_token: EndToken | None = None,
        return_end_token: bool = False,
        prefix_bias_beta: float = 0,
        max_input_length: int = 1024,
        max_decoding_length: int = 256,
        min_decoding_length: int = 1,
        use_vmap: bool = False,
        return_scores: bool = False,
        return_logits_vocab: bool = False,
        return_attention: bool = False,
        return_alternatives: bool = False,
        min_alternative_expansion_prob: float = 0,
        sampling_topk: int = 1,
        sampling_topp: float = 1,
        sampling_temperature: float = 1,
        replace_unknowns: bool = False,
        callback: Callback | None = None,
    ) -> list[Any]:
        """Translate each source, into something that begins with its prefix.

        With a beam of 1, `callback` gets each token, and ends that hypothesis by returning true.

        Return a `TranslationResult` for each, or with `asynchronous`, one that is on its way.
        """
        search = self._search(source, target_prefix, locals())

        def work(model: _native.Translator) -> Iterator[TranslationResult]:
            for found in search.run(model):
                yield TranslationResult(
                    [hypothesis.ending(return_end_token) for hypothesis in found],
                    [hypothesis.score for hypothesis in found if return_scores],
                    [hypothesis.attention for hypothesis in found if return_attention],
                )

        return self._run(work, len(source), AsyncTranslationResult, asynchronous)

    def score_batch(
        self,
        source: Sequence[Tokens],
        target: Sequence[Tokens],
        *,
        max_batch_size: int = 0,
        batch_type: str = "examples",
        max_input_length: int = 1024,
        offset: int = 0,
        asynchronous: bool = False,
    ) -> list[Any]:
        """Score each target as a translation of its source, leaving out its first `offset` tokens.

        Return a `ScoringResult` for each, or with `asynchronous`, one that is on its way.
        """
        if offset < 0:
            raise ValueError(f"the offset must be at least 0, not {offset}")
        pairs = _pairs(source, target, "targets")
        options = batch_options(max_batch_size, batch_type) | {"max_input_length": max_input_length}

        def work(model: _native.Translator) -> Iterator[ScoringResult]:
            for tokens, log_probs in each(model.score(pairs, options)):
                yield ScoringResult(tokens[offset:], log_probs[offset:])

        return self._run(work, len(pairs), AsyncScoringResult, asynchronous)

    def translate_iterable(
        self,
        source: Iterable[Tokens],
        target_prefix: Iterable[Tokens] | None = None,
        max_batch_size: int = 32,
        batch_type: str = "examples",
        **kwargs: object,
    ) -> Iterator[TranslationResult]:
        """Yield results in order, reading a little ahead. The keywords are `translate_batch`'s."""
        inputs = [source] if target_prefix is None else [source, target_prefix]
        yield from of_iterables(self.translate_batch, inputs, max_batch_size, batch_type, kwargs)

    def score_iterable(
        self,
        source: Iterable[Tokens],
        target: Iterable[Tokens],
        max_batch_size: int = 64,
        batch_type: str = "examples",
        **kwargs: object,
    ) -> Iterator[ScoringResult]:
        """Yield scores likewise. The keywords are `score_batch`'s."""
        inputs = [source, target]
        yield from of_iterables(self.score_batch, inputs, max_batch_size, batch_type, kwargs)

    def generate_tokens(
        self,
        source: Tokens,
        target_prefix: Tokens | None = None,
        *,
        max_decoding_length: int = 256,
        min_decoding_length: int = 1,
        sampling_topk: int = 1,
        sampling_topp: float = 1,
        sampling_temperature: float = 1,
        return_log_prob: bool = False,
        repetition_penalty: float = 1,
        no_repeat_ngram_size: int = 0,
        disable_unk: bool = False,
        suppress_sequences: Sequence[Tokens] | None = None,
        end_token: EndToken | None = None,
        max_input_length: int = 1024,
        use_vmap: bool = False,
    ) -> Iterator[GenerationStepResult]:
        """Yield each token of one translation as it is chosen. Closing this stops the work."""
        search = self._search([source], [target_prefix], locals())
        with self._use() as model:
            yield from search.steps(model)

    def _search(
        self,
        source: Sequence[Tokens],
        prefixes: Sequence[Tokens | None] | None,
        arguments: dict[str, Any],
    ) -> Search:
        given = [prefix or [] for prefix in prefixes] if prefixes else [[]] * len(source)
        search = Search(_pairs(source, given, "target prefixes"), self._vocabulary, arguments)
        search.options |= {
            "disable_unknown": arguments["disable_unk"],
            "end_tokens": self._vocabulary.spell(end_tokens(arguments["end_token"])),
            "suppress_sequences": arguments["suppress_sequences"],
        }
        if arguments.get("return_alternatives"):
            search.options["alternatives"] = arguments["min_alternative_expansion_prob"]
        return search


def _pairs(
    source: Sequence[Tokens], target: Sequence[Tokens], what: str
) -> list[tuple[list[str], list[str]]]:
    if len(source) != len(target):
        raise ValueError(f"there are {len(target)} {what} for {len(source)} sources")
    if any(isinstance(tokens, str) for tokens in [*source, *target]):
        raise TypeError("expected lists of tokens; this API does not tokenize text")
    # Copies, since the caller may reuse its lists while they are being translated.
    return list(zip(map(list, source), map(list, target), strict=True))
