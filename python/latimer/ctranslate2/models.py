"""The models for speech."""

from ._results import (
    WhisperAlignmentResult,
    WhisperGenerationResult,
    WhisperGenerationResultAsync,
)
from ._wav2vec2 import Wav2Vec2, Wav2Vec2Bert
from ._whisper import Whisper

__all__ = [
    "Wav2Vec2",
    "Wav2Vec2Bert",
    "Whisper",
    "WhisperAlignmentResult",
    "WhisperGenerationResult",
    "WhisperGenerationResultAsync",
]
