"""Rows that hold samples, perhaps in several channels and at a rate of their own."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from ray.data.block import BlockAccessor

from .._recording import as_floats

# As `ray.data.read_audio` names it, and as Hugging Face's datasets do.
_RATE_COLUMNS = ("sample_rate", "sampling_rate")
_USUAL_RATE = 16_000
_MOST_CHANNELS = 1024


def may_hold_samples(column: pa.ChunkedArray) -> bool:
    """Say whether the column may hold tensors or lists, and not just paths or files' contents."""
    kind = column.type
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    return isinstance(kind, (pa.BaseExtensionType, *lists))


def recordings(batch: pa.Table, column: str, rate: int | None) -> list[object]:
    """Return each row as a WAV file, or its fault. `rate` serves the rows that state none.

    As a file, a row keeps its own rate among the others, and its channels are mixed, chosen or
    split as any recording's are.
    """
    name = next((name for name in _RATE_COLUMNS if name in batch.column_names), None)
    stated = batch[name].to_pylist() if name else [rate or _USUAL_RATE] * len(batch)
    # Arrow's own conversions flatten a tensor, and forget the type of its numbers.
    arrays = BlockAccessor.for_block(batch).to_numpy(column)
    nulls = batch[column].is_null().to_pylist()
    rows: list[object] = []
    for array, is_null, own in zip(arrays, nulls, stated, strict=True):
        # Ray pickles a column that Arrow has no type for, and that may hold paths too.
        if is_null or not isinstance(array, np.ndarray | list):
            rows.append(None if is_null else array)
            continue
        try:
            rows.append(_wav(_frames(np.asarray(array)), rate if own is None else own))
        except (TypeError, ValueError) as error:
            rows.append(error)
    return rows


def _frames(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Return `samples` with a row for each instant and a column for each channel."""
    # A list of lists comes as an array of arrays.
    array = np.asarray(samples.tolist() if samples.dtype == object else samples)
    if array.ndim not in (1, 2):
        raise ValueError(f"samples must have one or two dimensions, not the shape {array.shape}")
    if array.ndim == 1 or not array.size:
        return as_floats(array.reshape(array.size, 1))
    # `read_audio` has the channels first and `soundfile` last. Either way they are the fewer.
    return as_floats(array.T if array.shape[0] <= array.shape[1] else array)


def _wav(frames: NDArray[np.float32], rate: object) -> bytes:
    if not (isinstance(rate, int | float) and 0 < rate < 2**20 and rate == int(rate)):
        raise ValueError(f"there is no sample rate of {rate!r}")
    channels = frames.shape[1]
    if channels > _MOST_CHANNELS:
        raise ValueError(f"samples of the shape {frames.shape} have too many channels")
    ieee_float, frame_size = 3, 4 * channels
    form = (ieee_float, channels, int(rate), int(rate) * frame_size, frame_size, 32)
    # The largest size means that the samples last until the file ends.
    whole, data = (min(size, 2**32 - 1) for size in (36 + frames.nbytes, frames.nbytes))
    header = struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", whole, b"WAVEfmt ", 16, *form, b"data", data)
    return b"".join([header, frames.astype("<f4", copy=False).data])
