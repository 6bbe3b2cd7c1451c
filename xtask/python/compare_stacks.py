"""Compares Latimer's generation, embeddings and wav2vec2 with Transformers' and CTranslate2's.

The arguments are a file of sentences, a list of recordings, the hub ids of two decoders and an
encoder, and the encoder's conversion. `LATIMER` and `WORKER` name the programs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
import transformers
from sentence_transformers import SentenceTransformer

import ctranslate2_worker

PROMPTS, TOKENS = 20, 64
SENTENCES = 1000
SPEECH = "facebook/wav2vec2-base-960h"


def ask(model: str, compute_type: str, texts: list[str], **task: object) -> list[Any]:
    """Return the vectors of Latimer's worker."""
    setup = {"model": model, "compute_type": compute_type, "threads": 0, "beam_size": 1}
    command = [os.environ["WORKER"], json.dumps(setup | {"avx2": False} | task)]
    vectors: list[Any] = json.loads(
        subprocess.check_output(command, input=json.dumps(texts).encode())
    )["vectors"]
    return vectors


def greedy(name: str, lines: list[str]) -> None:
    """Check each of Latimer's tokens against Transformers' logits after the same start."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts = [" ".join(line.split()[:8]) for line in lines[:: len(lines) // PROMPTS][:PROMPTS]]
    found = ask(name, "float32", prompts, task="generate", tokens=TOKENS, speculates=True)
    gaps = []
    for prompt, numbers in zip(prompts, found, strict=True):
        start, new = tokenizer(prompt).input_ids, [int(number) for number in numbers]
        logits = model(torch.tensor([start + new[:-1]])).logits[0, len(start) - 1 :]
        logits[:, model.generation_config.eos_token_id] = -torch.inf
        gaps.append(float((logits.max(-1).values - logits[range(TOKENS), new]).max()))
    print(f"{name}: {gaps.count(0)} of {PROMPTS} are identical; the widest tie is {max(gaps):.1e}")


def cosines(name: str, converted: str, lines: list[str]) -> None:
    """Embed sentences with each engine, in each compute type."""
    expected, task = SentenceTransformer(name).encode(lines), {"task": "embed", "batch_size": 16}
    found = {
        f"Latimer in {kind}": ask(name, kind, lines, parallel=False, **task)
        for kind in ("auto", "float32", "int16", "int8", "int4")
    }
    setup = task | {"model": converted, "compute_type": "int8", "threads": os.cpu_count()}
    found["CTranslate2 in int8"] = ctranslate2_worker.encoder(setup)(lines)["vectors"]
    for engine, vectors in found.items():
        each = (np.array(vectors) * expected).sum(1)
        print(f"{name}, {engine}: cosine {each.mean():.6f}, least {each.min():.6f}")


def speech(references: Path) -> None:
    """Transcribe each recording whole with Transformers, and as the command does by default."""
    files = [
        references.with_name(line.split("\t")[0]) for line in references.read_text().splitlines()
    ]
    files = [file for file in files if file.exists()]
    recogniser = transformers.pipeline("automatic-speech-recognition", SPEECH, dtype=torch.float32)
    expected = [
        recogniser(soundfile.read(file, dtype="float32")[0])["text"].split() for file in files
    ]
    for kind in ("float32", "int8"):
        command = [os.environ["LATIMER"], "transcribe", "--model", SPEECH, "--compute-type", kind]
        output = subprocess.check_output(
            [*command, "-f", "json", *files], stderr=subprocess.DEVNULL
        )
        found = [json.loads(line)["text"].split() for line in output.splitlines()]
        same = sum(ours == theirs for ours, theirs in zip(found, expected, strict=True))
        print(f"{SPEECH} in {kind}: {same} of {len(files)} texts are identical")


def main() -> None:
    """Print each comparison as it ends."""
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    sentences, references, *models = sys.argv[1:]
    lines = Path(sentences).read_text(encoding="utf-8").splitlines()
    for name in models[:2]:
        greedy(name, lines)
    cosines(models[2], models[3], lines[:SENTENCES])
    speech(Path(references))


if __name__ == "__main__":
    main()
