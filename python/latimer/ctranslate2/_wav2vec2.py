"""wav2vec2's logits."""

import numpy as np

from .. import _native
from .._streams import each
from ._dense import padded
from ._pool import Pool
from ._storage import StorageView, values_of


class Wav2Vec2(Pool[_native.Wav2Vec2]):
    """A wav2vec2 model."""

    _kind = _native.Wav2Vec2

    @property
    def num_workers(self) -> int:
        """`inter_threads` for each device."""
        return self._workers

    def encode(self, features: StorageView, to_cpu: bool = False) -> StorageView:
        """Return `[batch, frames, letters]` for normalised samples, `[batch, 1, length]`.

        The result is always on the CPU.
        """
        samples = values_of(features, np.float32)
        if samples.ndim != 3 or samples.shape[1] != 1:
            raise ValueError(f"the model takes (batch, 1, samples), not {samples.shape}")
        with self._use() as model:
            return StorageView(padded(each(model.logits(list(samples[:, 0])))))
