"""Loading and converting models."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypedDict, TypeVar

from . import _native
from ._streams import each

if TYPE_CHECKING:
    from ._native import _Loading

Native = TypeVar("Native")
AnyPath: TypeAlias = str | PathLike[str]
Loader: TypeAlias = "Callable[[AnyPath, Mapping[str, object]], _Loading[Native]]"
Progress: TypeAlias = Callable[[str, int, int], object]

logger = logging.getLogger("latimer")


class LoadOptions(TypedDict, total=False):
    """How to load a model. Every model's constructor takes these as keywords."""

    device: str
    """`auto` (the default), `cpu`, `cuda` for NVIDIA or `hip` for AMD."""
    device_index: int | Sequence[int]
    """Which GPU, or several that each get a copy. By default it is the first discrete card."""
    compute_type: str
    """`auto`, `stored`, `float32` or `int4`; `int16` or `int8` on a CPU; `float16`, `bfloat16`,
    `int8_float16`, `int8_bfloat16`, `int4_float16` or `int4_bfloat16` on a GPU."""
    threads: int
    """CPU threads. By default there is one for each processor that the process may use."""
    max_memory: int
    """The most bytes to take: of each GPU's memory, or on the CPU for all models together."""
    blas: str
    """What runs a GPU's large matmuls: `auto`, `vendor` or `builtin`."""
    convolution: str
    """What runs a GPU's convolutions: `builtin` or `miopen`."""
    graphs: str
    """Whether a GPU replays decoding steps as graphs: `auto`, `on` or `off`."""
    cache_dir: AnyPath
    """Where to keep downloads, instead of in the Hugging Face cache."""
    speaker_model: AnyPath
    """The CAM++ that a `Transcriber` tells speakers apart with. By default `funasr/campplus`."""
    local_files_only: bool
    """Makes a model that has not been downloaded an error."""
    on_download: Progress
    """Is called with a file's name, the bytes of it that have arrived, and its size."""


class Model(Generic[Native]):
    """A loaded model. Threads may share it, and their work is batched."""

    device: str
    """Where it runs: `cpu`, `cuda` or `hip`."""
    device_name: str
    """That device, described for people."""
    compute_type: str
    """The precision that it runs in."""

    def __init__(self, load: Loader[Native], model: AnyPath, options: Mapping[str, Any]) -> None:
        """Load `model` with the `LoadOptions` in `options`."""
        options = dict(options)
        listener, index = options.pop("on_download", None), options.pop("device_index", None)
        options["device_indices"] = [index] if hasattr(index, "__index__") else index
        for item in each(load(model, options)):
            if len(item) == 4:
                self._native: Native = item[0]
                self.device, self.device_name, self.compute_type = item[1:]
            elif listener:
                listener(*item)
        self._name = str(model)
        logger.info("%s runs on %s, in %s", model, self.device_name, self.compute_type)

    def __repr__(self) -> str:
        """Name the model, its device and its precision."""
        return f"<{type(self).__name__} {self._name!r} on {self.device}, in {self.compute_type}>"


def convert(model: AnyPath, output: AnyPath, *, quantization: str | None = None) -> None:
    """Write a model and its tokenizer in CTranslate2's format, into a new or empty directory.

    `quantization` is the type to store the weights in, such as `int8` or `float16`. By default they
    keep theirs.
    """
    for _ in each(_native.convert(model, output, quantization)):
        pass
