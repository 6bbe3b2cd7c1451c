"""What translating and generating share: their options, and following a search token by token."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from collections.abc import Generator as Yielding
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from .._native import Generator, Stream, Translator
from .._streams import each
from ._pool import refuse
from ._results import GenerationStepResult
from ._settings import next_seed
from ._vocabulary import Vocabulary

Callback = Callable[[GenerationStepResult], bool | None]
EndToken = str | Sequence[str] | Sequence[int]

Model = Translator | Generator

# Each has a thread.
_MOST_FOLLOWED = 128

_UNFOLLOWED = ("coverage_penalty", "replace_unknowns", "return_alternatives", "return_attention")
_SAME = (
    "beam_size",
    "coverage_penalty",
    "length_penalty",
    "max_input_length",
    "max_length",
    "min_length",
    "no_repeat_ngram_size",
    "patience",
    "repetition_penalty",
    "replace_unknowns",
)
_NAMES = {name: name for name in _SAME} | {
    "max_decoding_length": "max_length",
    "min_decoding_length": "min_length",
    "num_hypotheses": "hypotheses",
    "prefix_bias_beta": "prefix_bias",
    "return_attention": "attention",
    "sampling_temperature": "temperature",
    "sampling_topk": "top_k",
    "sampling_topp": "top_p",
    "use_vmap": "use_vocabulary_map",
}


@dataclass
class Hypothesis:
    """One result of a search. A translator's tokens are spelt, and a generator's are ids."""

    tokens: list[Any] = field(default_factory=list)
    end_token: str | int | None = None
    score: float = 0.0
    log_prob: float = 0.0
    attention: list[list[float]] = field(default_factory=list)

    def ending(self, with_end: bool) -> list[Any]:
        """Return the tokens, and any end token if that is wanted."""
        return self.tokens + [self.end_token] * (with_end and self.end_token is not None)


def batch_options(max_batch_size: int, batch_type: str) -> dict[str, Any]:
    """Return the option that limits a batch."""
    if batch_type not in ("examples", "tokens"):
        raise ValueError(f"the batch type is examples or tokens, not {batch_type!r}")
    return {"batch_size" if batch_type == "examples" else "batch_tokens": max_batch_size or None}


def end_tokens(given: EndToken | None) -> Sequence[str | int]:
    """Return the tokens that end a hypothesis, or none for the model's own."""
    return [given] if given and isinstance(given, str) else given or []


class Search:
    """One call, whose `options` a model may add to."""

    def __init__(
        self, inputs: Sequence[Any], vocabulary: Vocabulary, arguments: Mapping[str, Any]
    ) -> None:
        """Take the method's `arguments`. An input is a pair, whose second part starts a result."""
        get = arguments.get
        refuse(return_logits_vocab=get("return_logits_vocab"))
        if get("return_end_token"):
            refuse("with return_end_token", return_attention=get("return_attention"))
        if get("callback"):
            refuse("with a callback", **{name: get(name) for name in _UNFOLLOWED})
        self._inputs, self._vocabulary = inputs, vocabulary
        self._callback: Callback | None = get("callback")
        self._with_scores = get("return_scores") or get("return_log_prob")
        self.options = {new: arguments[old] for old, new in _NAMES.items() if old in arguments}
        self.options |= batch_options(get("max_batch_size", 0), get("batch_type", "examples"))
        self.options["seed"] = next_seed()

    def run(self, model: Model) -> Iterator[list[Hypothesis]]:
        """Yield each input's hypotheses."""
        if self._callback:
            found: list[list[Hypothesis]] = [[] for _ in self._inputs]
            deque(self.steps(model, found), maxlen=0)
            return (sorted(group, key=lambda one: -one.score) for group in found)
        stream = model.search(self._inputs, False, self._checked())
        return ([Hypothesis(**item) for item in group] for group in each(stream))

    def steps(
        self, model: Model, found: list[list[Hypothesis]] | None = None
    ) -> Yielding[GenerationStepResult, None, None]:
        """Yield a token of each hypothesis in turn, and add those that end to `found`."""
        options = {"beam_size": 1} | self._checked()
        count = options.pop("hypotheses", 1)
        if options["beam_size"] != 1 or options.get("prefix_bias"):
            raise ValueError("a callback needs a beam size of 1, and no prefix_bias_beta")
        if count != 1 and (count < 1 or options["top_k"] == 1):
            raise ValueError(f"greedy search cannot give {count} hypotheses")
        waiting = (
            self._follow(model, place, options | {"seed": options["seed"] + number}, found)
            for number, place in enumerate(product(range(len(self._inputs)), range(count)))
        )
        width = min(_MOST_FOLLOWED, (options.get("batch_size") or _MOST_FOLLOWED) * count)
        active: deque[Yielding[GenerationStepResult | None, None, None]] = deque()
        try:
            while True:
                active.extend(islice(waiting, width - len(active)))
                if not active:
                    return
                try:
                    step = next(active[0])
                except StopIteration:
                    active.popleft()
                    continue
                active.rotate(-1)
                if step:
                    yield step
        finally:
            for follower in active:
                follower.close()

    def _checked(self) -> dict[str, Any]:
        least, most = self.options["min_length"], self.options["max_length"]
        if least > most:
            raise ValueError(
                f"the least decoding length, {least}, is greater than the most, {most}"
            )
        return self.options

    def _follow(
        self,
        model: Model,
        place: tuple[int, int],
        options: Mapping[str, Any],
        found: list[list[Hypothesis]] | None,
    ) -> Yielding[GenerationStepResult | None, None, None]:
        """Start one hypothesis, pause so that the others start too, and then yield its steps."""
        (index, rank), so_far = place, Hypothesis()
        with closing(model.search([self._inputs[index]], True, options)) as stream:
            yield None
            tokens = _tokens(stream, self._inputs[index][1])
            for position, (token, log_prob, whole) in enumerate(tokens):
                token_id = self._vocabulary.id(token)
                [spelling] = self._vocabulary.tokens([token_id])
                shown, is_last = log_prob if self._with_scores else None, whole is not None
                step = GenerationStepResult(
                    position, index, token_id, rank, spelling, shown, None, is_last
                )
                so_far.tokens.append(spelling if isinstance(token, str) else token)
                so_far.log_prob += log_prob
                so_far.score = so_far.log_prob / (position + 1) ** options.get("length_penalty", 1)
                so_far = whole or so_far
                stops = self._callback is not None and self._callback(step)
                yield step
                if stops:
                    break
        if found is not None:
            found[index].append(so_far)


def _tokens(
    stream: Stream[Any], forced: Sequence[str | int]
) -> Iterator[tuple[str | int, float, Hypothesis | None]]:
    """Yield each token and its log-probability, and with the last the whole hypothesis."""
    told, total = 0, 0.0
    for item in stream:
        if isinstance(item, tuple):
            yield from ((token, 0.0, None) for token in forced[told:])
            told, total = max(told, len(forced)) + 1, total + item[1]
            yield item[0], item[1], None
        elif rest := (whole := Hypothesis(**item[0])).ending(with_end=True)[told:]:
            yield from ((token, 0.0, None) for token in rest[:-1])
            yield rest[-1], whole.log_prob - total, whole
