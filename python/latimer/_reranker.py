"""Orders documents by how well they answer a query."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

from . import _native
from ._model import AnyPath, LoadOptions, Model
from ._streams import each, listed


@dataclass(slots=True)
class Relevance:
    """How well one document answers a query."""

    index: int
    """Its place among the documents."""
    score: float
    """As sentence-transformers gives it: the logit or its sigmoid, as the model's files say."""
    probability: float
    """That sigmoid, from 0 to 1."""
    truncated: bool
    """Whether the pair was too long, and the end of the longer text was left out."""


class Reranker(Model[_native.Reranker]):
    """A cross-encoder."""

    def __init__(self, model: AnyPath, **options: Unpack[LoadOptions]) -> None:
        """Load a Hugging Face directory, or a hub id."""
        super().__init__(_native.Reranker.load, model, options)

    def score(self, query: str, documents: Iterable[str]) -> list[Relevance]:
        """Return the relevance of each document, in their own order."""
        items = each(self._native.score(query, listed(documents)))
        return [Relevance(index, *item) for index, item in enumerate(items)]

    def rank(self, query: str, documents: Iterable[str]) -> list[Relevance]:
        """Return the same, the best first."""
        return sorted(self.score(query, documents), key=lambda relevance: -relevance.score)
