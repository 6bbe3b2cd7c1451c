"""The logits of wav2vec2 and of Wav2Vec2-BERT."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._streams import each
from ._dense import padded
from ._pool import Pool
from ._storage import StorageView, values_of


class _CtcModel(Pool[_native.Wav2Vec2]):
    _kind = _native.Wav2Vec2

    @property
    def num_workers(self) -> int:
        """`inter_threads` for each device."""
        return self._workers

    def _logits(self, rows: NDArray[np.float32]) -> StorageView:
        """`rows` is `[batch, time, width]`."""
        with self._use() as model:
            if rows.shape[2] != (width := model.input_width()):
                raise ValueError(f"the model takes rows of {width}, not of {rows.shape[2]}")
            return StorageView(padded(each(model.logits([row.ravel() for row in rows]))))


class Wav2Vec2(_CtcModel):
    """A wav2vec2 model."""

    def encode(self, features: StorageView, to_cpu: bool = False) -> StorageView:
        """Return `[batch, frames, letters]` for normalised samples, `[batch, 1, length]`.

        The result is always on the CPU.
        """
        samples = values_of(features, np.float32)
        if samples.ndim != 3 or samples.shape[1] != 1:
            raise ValueError(f"the model takes (batch, 1, samples), not {samples.shape}")
        return self._logits(samples.transpose(0, 2, 1))


class Wav2Vec2Bert(_CtcModel):
    """A Wav2Vec2-BERT model."""

    def encode(self, features: StorageView, to_cpu: bool = False) -> StorageView:
        """Return `[batch, frames, letters]` for its feature extractor's `[batch, time, 160]`.

        The result is always on the CPU.
        """
        rows = values_of(features, np.float32)
        if rows.ndim != 3:
            raise ValueError(f"the model takes (batch, time, features), not {rows.shape}")
        return self._logits(rows)
