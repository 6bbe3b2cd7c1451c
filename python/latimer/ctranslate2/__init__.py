"""CTranslate2's Python API, on Latimer.

    import latimer.ctranslate2; latimer.ctranslate2.install()
    from faster_whisper import WhisperModel

Signatures, defaults and results are CTranslate2's. The device `cuda` is any GPU, AMD's too. An
argument that Latimer cannot honour raises `NotImplementedError`.
"""

import sys
from typing import NoReturn

from . import converters, models, version
from ._devices import (
    MpiInfo,
    get_cuda_device_count,
    get_mps_device_count,
    get_supported_compute_types,
)
from ._encoder import Encoder
from ._generator import Generator
from ._results import (
    AsyncGenerationResult,
    AsyncScoringResult,
    AsyncTranslationResult,
    EncoderForwardOutput,
    ExecutionStats,
    GenerationResult,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from ._settings import (
    clear_cpu_allocator_cache,
    contains_model,
    get_log_level,
    set_log_level,
    set_random_seed,
)
from ._storage import DataType, Device, StorageView
from ._translator import Translator
from .version import __version__

__all__ = [
    "AsyncGenerationResult",
    "AsyncScoringResult",
    "AsyncTranslationResult",
    "DataType",
    "Device",
    "Encoder",
    "EncoderForwardOutput",
    "ExecutionStats",
    "GenerationResult",
    "GenerationStepResult",
    "Generator",
    "MpiInfo",
    "ScoringResult",
    "StorageView",
    "TranslationResult",
    "Translator",
    "__version__",
    "clear_cpu_allocator_cache",
    "contains_model",
    "converters",
    "get_cuda_device_count",
    "get_log_level",
    "get_mps_device_count",
    "get_supported_compute_types",
    "install",
    "models",
    "set_log_level",
    "set_random_seed",
]


def install() -> None:
    """Make `import ctranslate2` give this module, in this process.

    It must come before anything imports the real package, which would go on using that.
    """
    this = sys.modules[__name__]
    if sys.modules.get("ctranslate2") not in (None, this):
        raise RuntimeError(
            "ctranslate2 has been imported already; call latimer.ctranslate2.install() before "
            "importing it, or what uses it, such as faster_whisper"
        )
    sys.modules["ctranslate2"] = this
    for module in (converters, models, version):
        sys.modules[module.__name__.removeprefix("latimer.")] = module


def _missing(name: str) -> NoReturn:
    advice = "; latimer.convert converts models" if name == "specs" else ""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{advice}")


# Assigned like this, so that a type checker still reports misspelt names.
globals()["__getattr__"] = _missing
