"""Writes tests/fixtures/speakers/conversation.opus and its turns, by speech synthesis."""

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

import json_file
import recording
from layout import FIXTURES
from make_speech import RATE, VOICE, VOICES, speak

SPEAKERS = [
    VOICE,
    "en/en_US/john/medium/en_US-john-medium.onnx",
    "en/en_GB/cori/high/en_GB-cori-high.onnx",
]
TURNS = [
    (0, "Welcome back to the show. Today we are talking about growing vegetables in the city."),
    (1, "Thank you for having me. I started with three pots of beans on a very small balcony."),
    (0, "And what went wrong in the first year?"),
    (2, "May I answer that? He watered them twice a day, and the roots began to rot."),
    (1, "That is true. Now I wait until the soil is dry."),
    (2, "Most people give up too early. A garden needs several years to settle down."),
]


def main() -> None:
    """Write the recording, and when each turn's speech starts and its pause ends."""
    voices = [
        PiperVoice.load(hf_hub_download(VOICES, name), hf_hub_download(VOICES, f"{name}.json"))
        for name in SPEAKERS
    ]
    parts, turns, reached = [], [], 0
    for speaker, text in TURNS:
        parts.append(speak(voices[speaker], text))
        onset = int(np.argmax(np.abs(parts[-1][0]) > 0.03))
        start, reached = reached + onset, reached + parts[-1].size
        times = {"start": round(start / RATE, 2), "end": round(reached / RATE, 2)}
        turns.append({"speaker": speaker, "text": text} | times)
    folder, samples = FIXTURES / "speakers", np.concatenate(parts, axis=1, dtype=np.float32)
    recording.write(
        folder / "conversation.opus", samples, RATE, "libopus", output_rate=16_000, bit_rate=16_000
    )
    json_file.write(folder / "conversation.json", turns)


if __name__ == "__main__":
    main()
