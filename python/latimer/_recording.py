"""The forms that a recording can be given in."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._native import _Recording

Recording: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO | NDArray[Any]
"""A file's path, its content, an open file, or mono samples: floats from -1 to 1, or `int16`."""


def prepare(recording: Recording, rate: int, cleanup: ExitStack) -> _Recording:
    """Return what the extension takes. `cleanup` is closed once that has been read."""
    if isinstance(recording, str | os.PathLike):
        Path(recording).stat()
        return os.fspath(recording)
    if isinstance(recording, bytes | bytearray):
        return _content(bytes(recording), "the recording", cleanup)
    if hasattr(recording, "read"):
        content = recording.read()
        if not isinstance(content, bytes):
            raise TypeError("a recording's file must be opened in binary mode")
        return _content(content, str(getattr(recording, "name", "the recording")), cleanup)
    return mono(recording, rate), rate


def mono(array: NDArray[Any], rate: int) -> NDArray[np.float32]:
    """Check samples and their rate, and return them as floats."""
    if not 0 < rate < 2**32:
        raise ValueError(f"there is no sample rate of {rate}")
    samples = as_floats(np.asarray(array))
    if samples.ndim != 1:
        shape = samples.shape
        raise ValueError(f"samples must have one dimension, not the shape {shape}; mix them")
    return samples


def _content(content: bytes, name: str, cleanup: ExitStack) -> _Recording:
    # MP4 and CAF files may have their index last, and only a file can be read out of order.
    if content[4:8] not in (b"ftyp", b"moov", b"mdat", b"wide") and content[:4] != b"caff":
        return content, name
    folder = cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
    path = Path(folder) / "recording"
    path.write_bytes(content)
    return str(path)


def as_floats(array: NDArray[Any]) -> NDArray[np.float32]:
    """Return samples as contiguous floats from -1 to 1."""
    if array.dtype.kind != "f" and array.dtype != np.int16:
        raise TypeError(f"a recording is a path, bytes, a file, floats or int16, not {array.dtype}")
    samples = array / np.float32(32768) if array.dtype == np.int16 else array
    return np.require(samples, np.float32, ["C", "A"])
