"""Writes models of published shapes with random weights, in CTranslate2's format and float16."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import TransformerSpec, WhisperSpec, model_spec

MELS = 128
END_OF_TEXT = 50_257
TEXT_VOCABULARY = ["<blank>", "<s>", "</s>", "<unk>", *(f"t{index}" for index in range(31_996))]


@dataclass(frozen=True)
class Shape:
    """The sizes of a Transformer."""

    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    speech: bool = True


SHAPES = {
    "large-v3": Shape(1280, 20, 32, 32),
    "large-v3-turbo": Shape(1280, 20, 32, 4),
    "transformer-base": Shape(512, 8, 6, 6, speech=False),
}


def speech_vocabulary() -> list[str]:
    """Return as many tokens as large-v3 has, with the special ones in their places."""
    languages = ["en", *(f"l{index}" for index in range(99))]
    tasks = ["translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"]
    stamps = (f"{step * 0.02:.2f}" for step in range(1501))
    specials = ["endoftext", "startoftranscript", *languages, *tasks, *stamps]
    text = (f"t{index}" for index in range(END_OF_TEXT - 1))
    return [*text, "", *(f"<|{name}|>" for name in specials)]


def sizes(name: str, width: int, vocabulary: int) -> tuple[int, ...]:
    """Return the shape of the variable called `name`."""
    *_, parent, scope, key = name.split("/")
    if key in ("gamma", "beta"):
        return (width,)
    matrices = {
        "encoder/conv1": (width, MELS, 3),
        "encoder/conv2": (width, width, 3),
        "encoder/position_encodings": (1500, width),
        "decoder/position_encodings": (448, width),
        "self_attention/linear_0": (3 * width, width),
        "attention/linear_1": (2 * width, width),
        "ffn/linear_0": (4 * width, width),
        "ffn/linear_1": (width, 4 * width),
    }
    rows = vocabulary if scope.startswith(("embeddings", "projection")) else width
    matrix = matrices.get(f"{parent}/{scope}", (rows, width))
    return matrix[:1] if key == "bias" else matrix


def save(shape: Shape, folder: Path) -> None:
    """Write one model. Its weights are stretches of one run of noise, which is quick to make."""
    spec: Any
    if shape.speech:
        tokens = speech_vocabulary()
        spec = WhisperSpec(shape.encoder_layers, shape.heads, shape.decoder_layers, shape.heads)
        spec.register_vocabulary(tokens)
        spec.config.suppress_ids = []
        spec.config.suppress_ids_begin = []
    else:
        tokens = TEXT_VOCABULARY
        spec = TransformerSpec.from_config(
            (shape.encoder_layers, shape.decoder_layers), shape.heads
        )
        spec.register_source_vocabulary(tokens)
        spec.register_target_vocabulary(tokens)

    generator = np.random.default_rng(0)
    noise = generator.standard_normal((len(tokens) + 1000) * shape.width, dtype=np.float32)
    halves = (0.02 * noise).astype(np.float16)

    def fill(layer: object, name: str, value: object) -> None:
        key = name.rsplit("/", 1)[-1]
        has_bias = key == "bias" and name != "decoder/projection/bias"
        if value is None or has_bias or (key == "encodings" and shape.speech):
            size = sizes(name, shape.width, len(tokens))
            start = generator.integers(halves.size - np.prod(size))
            values = halves[start : start + np.prod(size)].reshape(size)
            if name == "decoder/embeddings/weight" and shape.speech:
                # Special tokens then never win, so every token that is decoded is text.
                values = np.concatenate([values[:END_OF_TEXT], 0 * values[END_OF_TEXT:]])
            setattr(layer, key, 1 + values if key == "gamma" else values)

    model_spec.visit_spec(spec, fill)
    spec.validate()
    # A name in place of a weight ties the two.
    spec.decoder.projection.weight = "decoder/embeddings/weight"
    folder.mkdir(parents=True)
    spec.save(str(folder))
