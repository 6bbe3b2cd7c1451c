"""The states of tokens."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _native
from .._streams import each
from ._dense import Inputs, padded, sequences, width_of
from ._pool import Pool
from ._results import EncoderForwardOutput
from ._storage import StorageView


class Encoder(Pool[_native.Encoder]):
    """An encoder-only model, which takes tokens."""

    _kind = _native.Encoder

    @property
    def num_encoders(self) -> int:
        """`inter_threads` for each device."""
        return self._workers

    def forward_batch(
        self,
        inputs: Inputs,
        lengths: StorageView | None = None,
        token_type_ids: Sequence[Sequence[int]] | None = None,
    ) -> EncoderForwardOutput:
        """Return each token's last state, `[batch, length, width]`, padded with zeros.

        `inputs` are lists of tokens or of ids, or an array of ids that has `lengths`.
        """
        batch = sequences(inputs, lengths, self._vocabulary)
        types = [[]] * len(batch) if token_type_ids is None else token_type_ids
        if len(types) != len(batch):
            raise ValueError(f"there are {len(types)} lists of types for {len(batch)} inputs")
        pairs = [(ids, kinds[: len(ids)]) for ids, kinds in zip(batch, types, strict=True)]
        with self._use() as model:
            results = list(each(model.states(pairs)))
        states = padded((matrix for matrix, _ in results), width_of(inputs))
        pooled = [(vector, 1) for _, vector in results if vector]
        return EncoderForwardOutput(
            StorageView(states), StorageView(padded(pooled).squeeze(1)) if pooled else None
        )
