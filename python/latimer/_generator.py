"""Continuing text."""

from __future__ import annotations

from collections.abc import Generator as Yielding
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from . import _native
from ._model import AnyPath, LoadOptions, Model, logger
from ._options import GenerateOptions
from ._streams import each, listed

if TYPE_CHECKING:
    from ._native import _Prompt

Prompt: TypeAlias = str | Sequence[Mapping[str, str]]
"""Text to continue, or messages to answer, each with a `role` and its `content`."""


@dataclass(slots=True)
class Completion:
    """What followed one prompt. It prints as its text."""

    text: str
    alternatives: list[str]
    """The next best, if more than one hypothesis was asked for."""
    tokens: list[int]
    truncated: bool
    """Whether a limit on length ended it."""
    warnings: list[str] = field(default_factory=list)
    """A sentence for each thing that was lost, such as an end that the context cut off."""

    def __str__(self) -> str:
        """Return the text."""
        return self.text


class Generator(Model[_native.Generator]):
    """A decoder-only model, with its tokenizer and its chat template."""

    def __init__(self, model: AnyPath, **options: Unpack[LoadOptions]) -> None:
        """Load a Hugging Face or CTranslate2 directory, or a hub id."""
        super().__init__(_native.Generator.load, model, options)

    def generate(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Completion:
        """Continue a text, or answer messages. A prompt that outgrows the context is an error."""
        return self.generate_batch([prompt], **options)[0]

    def generate_batch(
        self, prompts: Iterable[Prompt], **options: Unpack[GenerateOptions]
    ) -> list[Completion]:
        """Do that for many prompts, which is much faster than one after another."""
        stream = self._native.generate(list(map(_plain, listed(prompts))), False, options)
        return [Completion(*item) for item in each(stream)]

    def stream(
        self, prompt: Prompt, **options: Unpack[GenerateOptions]
    ) -> Yielding[str, None, None]:
        """Yield the text piece by piece, and log any warnings. Closing this stops the work."""
        return _pieces(each(self._native.generate([_plain(prompt)], True, options)))


def _pieces(items: Iterable[Any]) -> Yielding[str, None, None]:
    for item in items:
        if not isinstance(item, str):
            for warning in Completion(*item).warnings:
                logger.warning("%s", warning)
        elif item:
            yield item


def _plain(prompt: Prompt) -> _Prompt:
    if isinstance(prompt, str):
        return prompt
    try:
        return [(message["role"], message["content"]) for message in prompt]
    except (KeyError, TypeError):
        raise TypeError("a prompt is text, or a list of messages with a role and content") from None
