"""Text to vectors."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._model import AnyPath, LoadOptions, Model, logger
from ._options import EmbedOptions
from ._streams import each, listed


class Encoder(Model[_native.Encoder]):
    """An encoder-only model, with its tokenizer and its pooling."""

    dimensions: int
    """The numbers in a vector."""
    max_tokens: int
    """A longer text is cut down to this, with a warning."""

    def __init__(self, model: AnyPath, **options: Unpack[LoadOptions]) -> None:
        """Load a Hugging Face or CTranslate2 directory, or a hub id."""
        super().__init__(_native.Encoder.load, model, options)
        self.dimensions, self.max_tokens = self._native.describe()

    def embed(self, text: str, **options: Unpack[EmbedOptions]) -> NDArray[np.float32]:
        """Return the vector of a text."""
        return self.embed_batch([text], **options).ravel()

    def embed_batch(
        self, texts: Iterable[str], **options: Unpack[EmbedOptions]
    ) -> NDArray[np.float32]:
        """Return a row for each text. This is much faster than one after another."""
        content, cut = bytearray(), 0
        for vector, truncated in each(self._native.embed(listed(texts), options)):
            content += vector
            cut += truncated
        if cut:
            logger.warning("%d of the texts were cut down to %d tokens", cut, self.max_tokens)
        width = options.get("dimensions") or self.dimensions
        return np.frombuffer(content, np.float32).reshape(-1, width)
