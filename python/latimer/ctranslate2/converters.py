"""The converter of Hugging Face models, which here needs neither Transformers nor PyTorch."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from .._model import AnyPath, convert

__all__ = ["TransformersConverter"]

# The types that leave some weights as they were loaded, and what they mean after `load_as_float16`.
_FROM_FLOAT16 = {None: "float16", "int8": "int8_float16"}


class TransformersConverter:
    """Writes a model from a directory or the hub in CTranslate2's format, with its tokenizer.

    `low_cpu_mem_usage` and `trust_remote_code` have no effect: a model's own code is never run.
    """

    def __init__(
        self,
        model_name_or_path: AnyPath,
        activation_scales: str | None = None,
        copy_files: Sequence[str] | None = None,
        load_as_float16: bool = False,
        revision: str | None = None,
        low_cpu_mem_usage: bool = False,
        trust_remote_code: bool = False,
    ) -> None:
        """Name the model. Nothing is read until `convert`."""
        if activation_scales:
            raise NotImplementedError("Latimer does not apply activation_scales")
        name = os.fspath(model_name_or_path)
        self._directory = Path(name).resolve() if Path(name).is_dir() else None
        self._model = f"{name}@{revision}" if revision and not self._directory else name
        self._copy_files = list(copy_files or ())
        self._load_as_float16 = load_as_float16

    def convert(
        self,
        output_dir: AnyPath,
        vmap: AnyPath | None = None,
        quantization: str | None = None,
        force: bool = False,
    ) -> AnyPath:
        """Write the model, and return `output_dir`.

        With `force`, a directory that exists is replaced, once the new one is complete.
        """
        output = Path(output_dir).resolve()
        if output.exists() and not (force and output.is_dir()):
            raise RuntimeError(f"{output_dir} exists already; force=True replaces a directory")
        if self._directory and self._directory.is_relative_to(output):
            raise ValueError(f"replacing {output_dir} would delete the model being converted")
        if self._load_as_float16:
            quantization = _FROM_FLOAT16.get(quantization, quantization)

        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=output.parent, prefix=".converting-") as temporary:
            new, old = Path(temporary, "new"), Path(temporary, "old")
            convert(self._model, new, quantization=quantization)
            for name in self._copy_files:
                self._copy(name, new)
            if vmap is not None:
                shutil.copyfile(vmap, new / "vmap.txt")
            if force and output.exists():
                output.rename(old)
            new.rename(output)
        return output_dir

    def _copy(self, name: str, output: Path) -> None:
        """Add one of `copy_files`, unless the conversion has written a file of that name."""
        destination = output / Path(name).name
        if destination.exists():
            return
        if self._directory is None:
            raise NotImplementedError(
                f"Latimer did not fetch {name} with {self._model}; "
                "download the model, and convert its directory"
            )
        if not (self._directory / name).is_file():
            raise ValueError(f"{self._model} has no file {name}")
        shutil.copyfile(self._directory / name, destination)
