"""The extension module. `python/src` says what each stream yields."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Generic, Self, TypeAlias, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from ._transcript import Segment

_T = TypeVar("_T")
_Path: TypeAlias = str | PathLike[str]
_Options: TypeAlias = Mapping[str, object]
_Floats: TypeAlias = NDArray[np.float32]
_Recording: TypeAlias = tuple[bytes, str] | tuple[_Floats, int] | str
_Download: TypeAlias = tuple[str, int, int]
_Loading: TypeAlias = Stream[_Download | tuple[_T, str, str, str]]
_Ids: TypeAlias = Sequence[int]
_Pair: TypeAlias = tuple[Sequence[str], Sequence[str]]
_Prompt: TypeAlias = str | Sequence[tuple[str, str]]
_Matrix: TypeAlias = tuple[bytearray, int]

VERSION: str

def convert(model: _Path, output: _Path, quantization: str | None) -> Stream[_Download]: ...
def is_recording(path: _Path) -> bool: ...
def lay_out(
    segments: Sequence[Segment],
    language: str,
    warnings: Sequence[str],
    format: str,
    options: _Options,
) -> str: ...
def shut_down() -> None: ...
def survey() -> str: ...

@final
class Stream(Generic[_T]):
    def __iter__(self) -> Self: ...
    def __next__(self) -> _T: ...
    def close(self) -> None: ...

@final
class Transcriber:
    @staticmethod
    def load(model: _Path, options: _Options) -> _Loading[Transcriber]: ...
    def languages(self) -> list[str]: ...
    def transcribe(
        self,
        recordings: Sequence[_Recording],
        track: str,
        channel: str,
        max_duration: float,
        options: _Options,
    ) -> Stream[Any]: ...

@final
class Whisper:
    @staticmethod
    def load(model: _Path, options: _Options) -> _Loading[Whisper]: ...
    def describe(self) -> tuple[list[str], bool, int, int]: ...
    def vocabulary(self) -> list[str]: ...
    def encode(self, inputs: Sequence[_Floats], encoded: bool) -> Stream[EncodedWindow]: ...

@final
class EncodedWindow:
    @property
    def rows(self) -> int: ...
    @staticmethod
    def read(windows: Sequence[EncodedWindow]) -> Stream[bytearray]: ...
    @staticmethod
    def languages(windows: Sequence[EncodedWindow]) -> Stream[list[tuple[str, float]]]: ...
    @staticmethod
    def search(
        windows: Sequence[EncodedWindow], prompts: Sequence[_Ids], seed: int, options: _Options
    ) -> Stream[tuple[list[list[int]], list[float], float]]: ...
    @staticmethod
    def align(
        windows: Sequence[EncodedWindow],
        instruction: _Ids,
        texts: Sequence[tuple[_Ids, int]],
        filter_width: int,
    ) -> Stream[tuple[list[tuple[int, int]], list[float]]]: ...

@final
class Translator:
    @staticmethod
    def load(model: _Path, options: _Options) -> _Loading[Translator]: ...
    def languages(self) -> tuple[list[str], list[str]]: ...
    def translate(
        self, texts: Sequence[str], options: _Options
    ) -> Stream[tuple[str, list[str], bool, bool, list[str]]]: ...
    def vocabulary(self) -> list[str]: ...
    def search(self, pairs: Sequence[_Pair], follow: bool, options: _Options) -> Stream[Any]: ...
    def score(
        self, pairs: Sequence[_Pair], options: _Options
    ) -> Stream[tuple[list[str], list[float]]]: ...

@final
class Generator:
    @staticmethod
    def load(model: _Path, options: _Options) -> _Loading[Generator]: ...
    def vocabulary(self) -> list[str]: ...
    def generate(
        self, prompts: Sequence[_Prompt], follow: bool, options: _Options
    ) -> Stream[Any]: ...
    def search(
        self, prompts: Sequence[tuple[_Ids, _Ids]], follow: bool, options: _Options
    ) -> Stream[Any]: ...
    def score(self, sequences: Sequence[_Ids]) -> Stream[list[float]]: ...
    def logits(self, sequences: Sequence[_Ids]) -> Stream[_Matrix]: ...

@final
class Encoder:
    @staticmethod
    def load(model: _Path, options: _Options) -> _Loading[Encoder]: ...
    def vocabulary(self) -> list[str]: ...
    def describe(self) -> tuple[int, int]: ...
    def embed(
        self, texts: Sequence[str], options: _Options
    ) -> Stream[tuple[bytearray, int, bool, list[str]]]: ...
    def states(
        self, sequences: Sequence[tuple[_Ids, _Ids]]
    ) -> Stream[tuple[_Matrix, bytearray | None]]: ...

@final
class Wav2Vec2:
    @staticmethod
    def load(model: _Path, options: _Options) -> _Loading[Wav2Vec2]: ...
    def logits(self, recordings: Sequence[_Floats]) -> Stream[_Matrix]: ...
