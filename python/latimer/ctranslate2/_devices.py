"""From CTranslate2's names for devices and precisions to Latimer's."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import index

from .._machine import usable_gpus

_gpus = cache(usable_gpus)

_CHOSEN = {"default": "stored", "auto": "auto", "float": "float32"}
_ON_CPU = {"float32": "float32", "int8": "int8", "int8_float32": "int8"}
_ON_GPU = {
    name: name for name in ("float32", "float16", "bfloat16", "int8_float16", "int8_bfloat16")
}


@dataclass(frozen=True)
class Placement:
    """Where a model is to run."""

    name: str
    """`cpu` or `cuda`."""
    indices: list[int]
    options: dict[str, object]
    """For loading."""


class MpiInfo:
    """The processes that share a model. In Latimer there is only this one."""

    @staticmethod
    def getNRanks() -> int:  # noqa: N802
        """Return their number."""
        return 1

    @staticmethod
    def getCurRank() -> int:  # noqa: N802
        """Return this one's place among them."""
        return 0

    getLocalRank = getCurRank  # noqa: N815


def get_cuda_device_count() -> int:
    """Return the number of NVIDIA's cards, or else of AMD's."""
    return len(_gpus()[1])


def get_mps_device_count() -> int:
    """Return 0, since Latimer does not run on Apple's GPUs."""
    return 0


def get_supported_compute_types(device: str, device_index: int = 0) -> set[str]:
    """Return the compute types that a device has."""
    name = _name(device)
    _indices(name, device_index)
    return set(_ON_CPU) if name == "cpu" else {"int8", *_ON_GPU}


def place(
    device: str,
    device_index: int | Sequence[int],
    compute_type: str | Mapping[str, str],
    threads: tuple[int, int],
    gpu_int8: str,
) -> Placement:
    """Resolve a constructor's arguments. `threads` are the workers, and the threads of each."""
    name = _name(device)
    indices = _indices(name, device_index)
    on_cpu = compute_type
    if isinstance(compute_type, Mapping):
        compute_type, on_cpu = (compute_type.get(each, "default") for each in (name, "cpu"))
    if not isinstance(compute_type, str):
        raise TypeError(
            "incompatible constructor arguments: compute_type is a name, or a dictionary of one "
            "for each device"
        )
    known = _ON_CPU if name == "cpu" else _ON_GPU | {"int8": gpu_int8}
    if compute_type not in known | _CHOSEN:
        raise ValueError(
            f"the device {name} lacks the compute type {compute_type!r}; "
            f"choose from default, auto, {', '.join(known)}"
        )
    options = {
        "device": "cpu" if name == "cpu" else _gpus()[0],
        "device_index": [] if name == "cpu" else indices,
        "compute_type": (known | _CHOSEN)[compute_type],
        "threads": _threads(*threads),
    }
    cpu_type = (_ON_CPU | _CHOSEN).get(str(on_cpu))
    if name == "cuda" and device.lower() == "auto" and device_index == 0 and cpu_type:
        # Latimer then goes on with the CPU if the card is too small or fails its check.
        options |= {"device": "auto", "device_index": [], "cpu_compute_type": cpu_type}
    return Placement(name, indices, options)


def _name(device: str) -> str:
    name = device.lower()
    if name not in ("cpu", "cuda", "auto"):
        raise ValueError(f"unsupported device {device!r}; choose from cpu, cuda (any GPU), auto")
    if name == "cuda" and not get_cuda_device_count():
        raise RuntimeError(_gpus()[0])
    return "cuda" if name != "cpu" and get_cuda_device_count() else "cpu"


def _indices(name: str, given: int | Sequence[int]) -> list[int]:
    cards = _gpus()[1] if name == "cuda" else [{"integrated": False}]
    if isinstance(given, Sequence):
        indices = list(map(index, given))
    elif given == 0:
        # Programs pass this by default, and an integrated Radeon often comes before the real one.
        indices = [min(range(len(cards)), key=lambda place: cards[place]["integrated"])]
    else:
        indices = [index(given)]
    if not indices or not all(0 <= each < len(cards) for each in indices):
        raise ValueError(f"{name} has no device index {given}; the last is {len(cards) - 1}")
    return indices


def _threads(workers: int, each: int) -> int:
    if workers < 1 or each < 0:
        raise ValueError("inter_threads must be at least 1, and intra_threads at least 0")
    usual = os.environ.get("OMP_NUM_THREADS", "")
    return workers * (each or (int(usual) if usual.isdecimal() else 0))
