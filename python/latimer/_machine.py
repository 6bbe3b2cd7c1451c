"""The machine's devices, and the GPU libraries that this Python environment has."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from . import _native
from ._model import logger


def survey() -> dict[str, Any]:
    """Return the processor, cards and libraries that Latimer finds, as `latimer doctor --json`."""
    machine: dict[str, Any] = json.loads(_native.survey())
    return machine


def usable_gpus() -> tuple[str, list[dict[str, Any]]]:
    """Return NVIDIA's or else AMD's device and its cards. With no cards, the text says why."""
    drivers = sorted(survey()["drivers"], key=lambda driver: driver["device"] != "cuda")
    problems = []
    for driver in drivers:
        if any(gpu["problem"] is None for gpu in driver["gpus"]):
            return driver["device"], driver["gpus"]
        problems += [part["problem"] for part in [driver, *driver["gpus"]] if part["problem"]]
    reason = f"no GPU can be used: {'; and '.join(problems)}"
    if any(driver["gpus"] for driver in drivers):
        logger.warning("%s", reason)
    return reason, []


def announce_wheels() -> None:
    """Tell the search for ROCm where this interpreter would import the `rocm-sdk` wheels from.

    It cannot tell by itself: an environment need not be active, and its `python` may be a link to
    another's, or on Windows start another's.
    """
    spec = find_spec("_rocm_sdk_core")
    if spec and spec.submodule_search_locations:
        folders = (str(Path(each).resolve().parent) for each in spec.submodule_search_locations)
        os.environ.setdefault("LATIMER_SITE_PACKAGES", os.pathsep.join(folders))
