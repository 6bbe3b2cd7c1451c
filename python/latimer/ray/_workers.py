"""The actors, which each load a model and add columns to Arrow's tables."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import pyarrow as pa

from .. import _transcriber, _translator
from .._machine import usable_gpus
from .._model import AnyPath
from .._streams import outcomes
from . import _samples

Row = dict[str, Any]

_TIMED = [("start", pa.float64()), ("end", pa.float64()), ("text", pa.string())]
_WORD = pa.struct([*_TIMED, ("probability", pa.float32())])
_SEGMENT = pa.struct(
    [
        *_TIMED,
        ("words", pa.list_(_WORD)),
        ("channel", pa.int32()),
        ("speaker", pa.string()),
        ("unspoken", pa.bool_()),
        ("avg_logprob", pa.float32()),
        ("no_speech_prob", pa.float32()),
    ]
)


class Worker(ABC):
    """Turns each value of a column into a row's new fields, or into an error."""

    # Declared, since a batch of errors would have no types to infer.
    fields: ClassVar[dict[str, Any]]

    def __init__(
        self,
        model: AnyPath,
        column: str,
        options: Mapping[str, Any],
        load: Mapping[str, Any],
        cpus: int,
        gpus: float,
    ) -> None:
        """Load the model on what Ray has assigned, and check the options."""
        self.column, self.options = column, options
        self.load(model, {"threads": max(1, int(cpus)), **load, **_devices(gpus)})
        list(self.work([]))

    def __call__(self, batch: pa.Table) -> pa.Table:
        """Return `batch` with the new columns, which replace any of the same names."""
        names = batch.column_names
        # `ray.data.read_audio` has no paths, unless it is asked for them.
        if self.column == "path" and "path" not in names and "amplitude" in names:
            self.column = "amplitude"
        if self.column not in names:
            raise KeyError(f"there is no column {self.column!r} among {', '.join(names)}")
        values = self.values(batch)
        errors = batch["error"].to_pylist() if "error" in names else [None] * len(values)
        errors = [error or self.objection(each) for each, error in zip(values, errors, strict=True)]
        results = self.work([each for each, error in zip(values, errors, strict=True) if not error])
        rows: list[Row] = [
            {"error": str(error)} if error else _row(next(results)) for error in errors
        ]
        if "warnings" in names and "warnings" in self.fields:
            for row, earlier in zip(rows, batch["warnings"].to_pylist(), strict=True):
                if isinstance(earlier, list):
                    row["warnings"] = earlier + row.get("warnings", [])

        fields = {**self.fields, "error": pa.string()}
        # Audio is large, and nobody wants it beside its text.
        is_text = batch[self.column].type in (pa.string(), pa.large_string(), pa.null())
        kept = (name for name in names if name not in fields and (is_text or name != self.column))
        added = {name: pa.array([row.get(name) for row in rows], fields[name]) for name in fields}
        return pa.table({name: batch[name] for name in kept} | added)

    def values(self, batch: pa.Table) -> list[Any]:
        """Return what each row gives to work on, or its fault."""
        return list(batch[self.column].to_pylist())

    def objection(self, value: object) -> str | None:
        """Say why `value` is not worth trying."""
        if isinstance(value, Exception):
            return str(value)
        return f"the row has no {self.column}" if value is None else None

    @abstractmethod
    def load(self, model: AnyPath, options: dict[str, Any]) -> None:
        """Load the model."""

    @abstractmethod
    def work(self, values: list[Any]) -> Iterator[Row | Exception]:
        """Yield each value's fields, or its fault. A failing device raises."""


class Transcriber(Worker):
    """Transcribes."""

    fields: ClassVar = {
        "text": pa.string(),
        "language": pa.string(),
        "duration": pa.float64(),
        "segments": pa.list_(_SEGMENT),
        "warnings": pa.list_(pa.string()),
    }

    def load(self, model: AnyPath, options: dict[str, Any]) -> None:
        """Load the speech model."""
        self.model = _transcriber.Transcriber(model, **options)

    def values(self, batch: pa.Table) -> list[Any]:
        """Return each row's path, file or samples."""
        if _samples.may_hold_samples(batch[self.column]):
            return _samples.recordings(batch, self.column, self.options.get("sample_rate"))
        return super().values(batch)

    def work(self, values: list[Any]) -> Iterator[Row | Exception]:
        """Yield each transcript."""
        for result in self.model.transcribe_all(values, **self.options):
            yield (
                result if isinstance(result, Exception) else asdict(result) | {"text": result.text}
            )


class Translator(Worker):
    """Translates."""

    fields: ClassVar = {
        "translation": pa.string(),
        "truncated": pa.bool_(),
        "warnings": pa.list_(pa.string()),
    }

    def load(self, model: AnyPath, options: dict[str, Any]) -> None:
        """Load the translator."""
        self.model = _translator.Translator(model, **options)

    def objection(self, value: object) -> str | None:
        """Refuse what is not text."""
        wrong = None if isinstance(value, str) else f"{self.column} is not text"
        return super().objection(value) or wrong

    def work(self, values: list[Any]) -> Iterator[Row | Exception]:
        """Yield each translation."""
        for result in outcomes(self.model._native.translate(values, dict(self.options))):
            if isinstance(result, Exception):
                yield result
            else:
                text, _, *truncated, warnings = result
                yield {"translation": text, "truncated": any(truncated), "warnings": warnings}


def _row(result: Row | Exception) -> Row:
    return {"error": str(result)} if isinstance(result, Exception) else result


def _devices(gpus: float) -> dict[str, Any]:
    if not gpus:
        return {"device": "cpu"}
    # Ray hides the cards of other actors, so ours count from zero.
    device, cards = usable_gpus()
    if not cards:
        raise RuntimeError(device)
    return {"device": device, "device_index": list(range(math.ceil(gpus)))}
