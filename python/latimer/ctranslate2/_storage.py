"""Arrays, as CTranslate2 passes them."""

from __future__ import annotations

from enum import Enum
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._native import EncodedWindow
from .._streams import each

# The values that are printed at each end.
_SHOWN = 3


class DataType(Enum):
    """The type of a `StorageView`'s values."""

    float32 = 0
    int8 = 1
    int16 = 2
    int32 = 3
    float16 = 4
    bfloat16 = 5


class Device(Enum):
    """Where a `StorageView` is."""

    cpu = 0
    cuda = 1


class StorageView:
    """An array that `numpy.asarray` takes without a copy. It is always readable from the CPU."""

    device = "cpu"
    device_index = 0

    def __init__(self, array: NDArray[Any], dtype: DataType | None = None) -> None:
        """Wrap `array`. NumPy lacks `bfloat16`, whose values are held in `float32`."""
        self._values = array
        self.dtype = dtype or DataType[array.dtype.name]
        self.shape = list(array.shape)

    @staticmethod
    def from_array(array: object) -> StorageView:
        """Return a view of a contiguous and writable array."""
        if not hasattr(array, "__array_interface__"):
            if hasattr(array, "__cuda_array_interface__"):
                raise NotImplementedError("Latimer takes no array on a GPU; copy it to the CPU")
            raise ValueError(f"{type(array).__name__} does not have the array interface")
        values = np.asarray(array)
        if values.dtype.name not in DataType.__members__ or not values.dtype.isnative:
            raise ValueError(f"a StorageView cannot hold {values.dtype}")
        if not values.flags.c_contiguous:
            raise ValueError("a StorageView needs contiguous memory")
        if not values.flags.writeable:
            raise ValueError("a StorageView cannot view a read-only array")
        return StorageView(values)

    def to(self, dtype: DataType) -> StorageView:
        """Return a copy whose values have another type."""
        if dtype is not DataType.bfloat16:
            return StorageView(self._array().astype(dtype.name))
        values = self._array().astype(np.float32)
        bits = values.view(np.uint32)
        nearest_even = (bits + (bits >> 16 & 1) + np.uint32(0x7FFF)) & np.uint32(0xFFFF0000)
        return StorageView(np.where(np.isnan(values), values, nearest_even.view(np.float32)), dtype)

    def to_device(self, device: Device) -> StorageView:
        """Return a copy on the CPU. Models on a GPU take such views too."""
        if device is not Device.cpu:
            raise NotImplementedError("Latimer keeps no array on a GPU; pass the model this one")
        return StorageView(self._array().copy(), self.dtype)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """What NumPy needs in order to share the values."""
        if self.dtype is DataType.bfloat16:
            raise RuntimeError("bfloat16 is not supported in the array interface; use `to` first")
        return dict(self._array().__array_interface__)

    @property
    def __cuda_array_interface__(self) -> NoReturn:
        """Absent."""
        raise AttributeError("this StorageView is on the CPU; use numpy.asarray")

    def __repr__(self) -> str:
        """Show the first and last values, the type and the shape."""
        values = self._array().reshape(-1)
        parts = [values] if values.size <= 2 * _SHOWN else [values[:_SHOWN], values[-_SHOWN:]]
        form = "g" if values.dtype.kind == "f" else "d"
        shown = " ...".join("".join(f" {value:{form}}" for value in part) for part in parts)
        shape = "x".join(map(str, self.shape)) or "scalar"
        return f"{shown}\n[cpu:0 {self.dtype.name} storage viewed as {shape}]"

    def _array(self) -> NDArray[Any]:
        return self._values


class Encoded(StorageView):
    """Whisper's encoder output, which stays with the model until someone looks at it."""

    def __init__(self, windows: list[EncodedWindow], width: int) -> None:
        """Hold a batch of windows that have the same number of rows."""
        self.windows: list[EncodedWindow] | None = windows
        self.dtype = DataType.float32
        self.shape = [len(windows), windows[0].rows if windows else 0, width]

    def _array(self) -> NDArray[Any]:
        if (windows := self.windows) is not None:
            content = bytearray().join(each(EncodedWindow.read(windows)))
            self._values = np.frombuffer(content, np.float32).reshape(self.shape)
            # The caller may now change the values.
            self.windows = None
        return self._values


def values_of(view: StorageView, dtype: type[np.generic]) -> NDArray[Any]:
    """Return the values of an argument, in a type that the extension takes."""
    if not isinstance(view, StorageView):
        raise TypeError(f"expected a StorageView, not {type(view).__name__}; use from_array")
    return np.require(view._array(), dtype, ["C", "A"])
