"""The manual's examples, and a folder that holds the files and models that they name."""

import json
import os
import re
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SAMPLE = ROOT / "samples" / "speech.flac"
FILM = FIXTURES / "tracks" / "dubbed.mkv"

# A recording is recognised by its content, so its name need not fit its format.
RECORDINGS = {
    "archive/2024/interview.flac": SAMPLE,
    "call.wav": FIXTURES / "speech" / "stereo.mp3",
    "film.mkv": FILM,
    "film.mp4": FILM,
    "interview.m4a": SAMPLE,
    "interview.mp3": SAMPLE,
    "samples/speech.flac": SAMPLE,
}
TEXTS = {
    "articles.txt": "The train leaves early. We take the ferry.\n",
    "episode.srt": "1\n00:00:01,000 --> 00:00:02,000\nThe train leaves.\n",
    "glossary.txt": "coat => jacket\n",
    "notes.txt": "The train leaves early.\n",
    "prompts.txt": "The train\n",
    "reference.tok": "▁d e r\n",
    "script.txt": "The morning train leaves the station early.\n",
    "sentences.txt": "A ferry leaves.\nA boat departs.\n",
    "test.tok": "▁ t h e\n",
}
# A folder takes precedence over a model of the same name on the hub.
WHISPERS = ["base", "small", "turbo", "Systran/faster-whisper-small"]
GENERATOR = "stacks/llama-hf"
TINY_MODELS = {
    "Helsinki-NLP/opus-mt-en-de": "translation/marian-hf",
    "HuggingFaceTB/SmolLM2-135M-Instruct": GENERATOR,
    "cross-encoder/ms-marco-MiniLM-L6-v2": "rerankers/bert",
    "ende_ct2": "translation/marian-ct2",
    "facebook/bart-large-cnn": "translation/bart-hf",
    "facebook/nllb-200-distilled-600M": "translation/nllb-hf",
    "facebook/wav2vec2-base-960h": "stacks/wav2vec2-layer-hf",
    "funasr/campplus": "speakers/model",
    "google-t5/t5-small": "translation/t5-hf",
    "openai-community/gpt2": GENERATOR,
    "opus-mt-en-de": "translation/marian-hf",
    "parakeet": "parakeet/ctc",
    "sentence-transformers/all-MiniLM-L6-v2": "stacks/modules-hf",
}


def blocks(language: str) -> Iterator[tuple[str, str]]:
    """Yield the place and the code of each fenced block in `language`."""
    fence = re.compile(rf"^ *```{language}\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        for block in fence.finditer(text):
            line = text.count("\n", 0, block.start()) + 1
            yield f"{page.name}:{line}", textwrap.dedent(block[1])


def populate(folder: Path, whisper: Path) -> None:
    """Fill `folder`, with the model in `whisper` standing in for every size of Whisper."""
    for name, source in RECORDINGS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    for name, text in TEXTS.items():
        (folder / name).write_text(text, encoding="utf-8")
    for name in WHISPERS:
        shutil.copytree(whisper, folder / name, copy_function=os.link)
    for name, fixture in TINY_MODELS.items():
        config = shutil.copytree(FIXTURES / fixture, folder / name) / "config.json"
        if fixture == GENERATOR:
            # Its own context of 40 tokens is too short for a chat.
            longer = json.loads(config.read_text()) | {"max_position_embeddings": 256}
            config.write_text(json.dumps(longer))
