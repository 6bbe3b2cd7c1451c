"""The models for speech."""

from ._results import (
    WhisperAlignmentResult,
    WhisperGenerationResult,
    WhisperGenerationResultAsync,
)
from ._whisper import Whisper

__all__ = [
    "Whisper",
    "WhisperAlignmentResult",
    "WhisperGenerationResult",
    "WhisperGenerationResultAsync",
]
