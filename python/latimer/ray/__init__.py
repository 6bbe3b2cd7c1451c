"""Transcribes or translates a Ray Data dataset, with one model in each actor.

    files = latimer.ray.recordings("archive")
    latimer.ray.transcribe(files, "small", actors=4, num_gpus=1).write_parquet("transcripts")

Every row gives one row. One that is at fault has its `error`, and does not end the job.
"""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

try:
    import ray.data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "latimer.ray needs Ray: pip install 'latimer[ray]'", name=error.name
    ) from error

from .. import _native
from .._model import AnyPath, LoadOptions
from .._options import TranscribeOptions, TranslateOptions
from ._workers import Transcriber, Translator, Worker

__all__ = ["recordings", "transcribe", "translate"]

# Ray shares out whole blocks, and after a failure does one again.
_FILES_IN_A_BLOCK = 8
_MOST_BLOCKS = 4096


def recordings(folder: AnyPath) -> ray.data.Dataset:
    """Return the audio and video files in `folder`, at any depth, as a column `path`.

    Hidden files are left out, and a warning counts the rest of what is. Every node must have the
    folder at the same absolute path.
    """

    def fail(error: OSError) -> None:
        raise error

    paths: list[str] = []
    others: list[str] = []
    for parent, folders, names in os.walk(Path(folder).absolute(), onerror=fail):
        folders[:] = (name for name in folders if not name.startswith("."))
        others += (str(Path(parent, name)) for name in folders if Path(parent, name).is_symlink())
        for path in (str(Path(parent, name)) for name in names if not name.startswith(".")):
            (paths if _native.is_recording(path) else others).append(path)
    if not paths:
        raise ValueError(f"there is no recording in {folder}")
    if others:
        message = "%s: passed over %d entries that are not recordings, such as %s"
        logging.getLogger("latimer").warning(message, folder, len(others), min(others))
    # Arrow takes only Unicode. A name that is not will be reported as missing, in its own row.
    rows = [{"path": os.fsencode(path).decode(errors="replace")} for path in sorted(paths)]
    blocks = min(math.ceil(len(rows) / _FILES_IN_A_BLOCK), _MOST_BLOCKS)
    return ray.data.from_items(rows, override_num_blocks=blocks)


def transcribe(
    dataset: ray.data.Dataset,
    model: AnyPath = "base",
    *,
    column: str = "path",
    options: TranscribeOptions | None = None,
    load: LoadOptions | None = None,
    actors: int | tuple[int, int] | None = None,
    num_cpus: int = 1,
    num_gpus: float = 0,
    batch_size: int = _FILES_IN_A_BLOCK,
    **ray_arguments: object,
) -> ray.data.Dataset:
    """Add `text`, `language`, `duration`, `segments`, `warnings` and `error` to each row.

    `column` holds paths, files' contents or arrays of samples. It is kept only if it is paths.
    Samples are at their row's `sample_rate`, and may have channels, as `ray.data.read_audio`'s do.
    `options` and `load` are the keywords of `Transcriber.transcribe` and its constructor.

    `actors` is their number, or the least and the most; by default they grow to fill the cluster.
    Each has `num_cpus` threads and `num_gpus` cards, and takes `batch_size` rows at a time. Other
    keywords go to `Dataset.map_batches`.
    """
    setup = (model, column, options or {}, load or {})
    return _map(dataset, Transcriber, setup, actors, num_cpus, num_gpus, batch_size, ray_arguments)


def translate(
    dataset: ray.data.Dataset,
    model: AnyPath,
    *,
    column: str = "text",
    options: TranslateOptions | None = None,
    load: LoadOptions | None = None,
    actors: int | tuple[int, int] | None = None,
    num_cpus: int = 1,
    num_gpus: float = 0,
    batch_size: int = 256,
    **ray_arguments: object,
) -> ray.data.Dataset:
    """Add `translation`, `truncated` and `error` to each row, for the text in `column`.

    The keywords are as for `transcribe`. A row that has an `error` already keeps it.
    """
    setup = (model, column, options or {}, load or {})
    return _map(dataset, Translator, setup, actors, num_cpus, num_gpus, batch_size, ray_arguments)


def _map(
    dataset: ray.data.Dataset,
    worker: type[Worker],
    setup: tuple[AnyPath, str, Mapping[str, Any], Mapping[str, Any]],
    actors: int | tuple[int, int] | None,
    num_cpus: int,
    num_gpus: float,
    batch_size: int,
    ray_arguments: Mapping[str, Any],
) -> ray.data.Dataset:
    model, column, options, load = setup
    if assigned := {"device", "device_index"} & load.keys():
        raise ValueError(f"Ray assigns the devices; give num_gpus instead of {assigned.pop()}")
    # An actor has another working directory.
    if (Path(model) / "config.json").exists() or (Path(model) / "model.bin").exists():
        model = Path(model).absolute()
    least, most = (actors, actors) if isinstance(actors, int) else actors or (1, None)
    return dataset.map_batches(
        worker,
        fn_constructor_args=(model, column, options, load, num_cpus, num_gpus),
        compute=ray.data.ActorPoolStrategy(min_size=least, max_size=most),
        batch_format="pyarrow",
        batch_size=batch_size,
        num_cpus=num_cpus,
        num_gpus=num_gpus,
        **ray_arguments,
    )
