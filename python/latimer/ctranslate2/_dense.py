"""Between sequences of different lengths and the rectangular arrays of CTranslate2."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ._storage import StorageView, values_of
from ._vocabulary import Vocabulary

Inputs = Sequence[Sequence[str]] | Sequence[Sequence[int]] | StorageView


def sequences(
    inputs: Inputs, lengths: StorageView | None, vocabulary: Vocabulary
) -> list[list[int]]:
    """Return the ids of each input, without padding."""
    if not isinstance(inputs, StorageView):
        return list(map(vocabulary.ids, inputs))
    if lengths is None:
        raise ValueError("an array of ids needs its lengths")
    ids, counts = values_of(inputs, np.int32), values_of(lengths, np.int32).ravel()
    if ids.ndim != 2 or len(counts) != len(ids) or not all(0 <= n <= ids.shape[1] for n in counts):
        raise ValueError(f"the lengths {counts} do not fit ids of the shape {ids.shape}")
    return [vocabulary.ids(row[:count].tolist()) for row, count in zip(ids, counts, strict=True)]


def padded(matrices: Iterable[tuple[bytearray, int]], length: int = 0) -> NDArray[np.float32]:
    """Stack the extension's matrices, with rows of zeros up to the longest or to `length`."""
    arrays = [np.frombuffer(content, np.float32).reshape(rows, -1) for content, rows in matrices]
    if not arrays:
        raise ValueError("the batch is empty")
    result = np.zeros((len(arrays), max(length, *map(len, arrays)), arrays[0].shape[1]), np.float32)
    for place, array in zip(result, arrays, strict=True):
        place[: len(array)] = array
    return result


def width_of(inputs: Inputs) -> int:
    """Return the length that an array of ids is padded to, or 0 for lists."""
    return inputs.shape[1] if isinstance(inputs, StorageView) else 0
