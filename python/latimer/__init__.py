"""Fast inference for speech and Transformer models, on CPUs and GPUs.

    for segment in latimer.Transcriber("base").transcribe("interview.mp3"):
        print(segment.start, segment.text)

`latimer.ctranslate2` has CTranslate2's API, and `latimer.ray` works on Ray Data's datasets.
Warnings go to the logger `latimer`.
"""

import atexit

from . import _native
from ._encoder import Embedding, Encoder
from ._generator import Completion, Generator, Prompt
from ._live import LiveSession, LiveText
from ._machine import announce_wheels, survey
from ._model import LoadOptions, convert
from ._options import EmbedOptions, GenerateOptions, TranscribeOptions, TranslateOptions
from ._recording import Recording
from ._reranker import Relevance, Reranker
from ._transcriber import Transcriber
from ._transcript import Segment, Transcript, Transcription, Word
from ._translator import Translation, Translator

Whisper = Transcriber

__all__ = [
    "Completion",
    "EmbedOptions",
    "Embedding",
    "Encoder",
    "GenerateOptions",
    "Generator",
    "LiveSession",
    "LiveText",
    "LoadOptions",
    "Prompt",
    "Recording",
    "Relevance",
    "Reranker",
    "Segment",
    "TranscribeOptions",
    "Transcriber",
    "Transcript",
    "Transcription",
    "TranslateOptions",
    "Translation",
    "Translator",
    "Whisper",
    "Word",
    "convert",
    "survey",
]
__version__ = _native.VERSION

announce_wheels()
atexit.register(_native.shut_down)
