"""What is set for the whole process: the seed of samples, logging and the heap."""

import logging
import random
import sys
from pathlib import Path

from .. import _native
from .._model import AnyPath, logger

_seeds = random.Random()
_LEVELS = range(logging.NOTSET, logging.CRITICAL + 1, 10)
_level = logging.WARNING
_handler = logging.StreamHandler(sys.__stderr__)
_handler.setFormatter(logging.Formatter("[%(asctime)s] [latimer] [%(levelname)s] %(message)s"))


def set_random_seed(seed: int) -> None:
    """Make the samples of later calls repeatable. They differ from CTranslate2's for that seed."""
    _seeds.seed(seed)


def next_seed() -> int:
    """Return the seed for one call."""
    return _seeds.getrandbits(63)


def set_log_level(level: int) -> None:
    """Send Latimer's messages of this level of `logging`, and above, to standard error."""
    global _level
    if level not in _LEVELS:
        raise ValueError(f"{level} is not one of the levels of logging")
    _level = level
    logger.setLevel(max(level, 1))
    logger.addHandler(_handler)
    logger.propagate = False


def get_log_level() -> int:
    """Return what `set_log_level` last set. It starts as `logging.WARNING`."""
    return _level


def clear_cpu_allocator_cache() -> None:
    """Give the heap's free pages back to the system. Only glibc holds on to them."""
    _native.trim_heap()


def contains_model(path: AnyPath) -> bool:
    """Return whether a directory has a `model.bin`."""
    return (Path(path) / "model.bin").is_file()
