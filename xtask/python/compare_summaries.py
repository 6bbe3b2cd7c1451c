"""Compares a summariser's text with that of Transformers' `generate`, before and after `convert`.

Arguments: the `latimer` program, the model, a file of sentences, and a folder for scratch files.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
import transformers
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

# Each passage joins sentences until it has this many tokens.
LENGTHS = [150, 180, 210, 240]
SENTENCES_APART = 400


def passages(model: str, sentences: list[str]) -> Iterator[str]:
    """Yield runs of sentences from different parts of the file."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    for index, length in enumerate(LENGTHS):
        passage = ""
        for sentence in islice(sentences, index * SENTENCES_APART, None):
            passage = f"{passage} {sentence}".strip()
            if len(tokenizer(passage).input_ids) >= length:
                break
        yield passage


def generate(model: str, articles: list[str]) -> Iterator[str]:
    """Yield Transformers' summary of each article, with no option set."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSeq2SeqLM.from_pretrained(model, dtype=torch.float32)
    for article in articles:
        [ids] = network.generate(**tokenizer(article, return_tensors="pt"))
        text = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        yield text.strip()


def expected(model: str, articles: list[str], scratch: Path) -> list[str]:
    """Return those summaries. They take minutes, so they are cached."""
    key = hashlib.sha256(json.dumps([transformers.__version__, model, articles]).encode())
    cached = scratch / f"{key.hexdigest()[:16]}.json"
    if not cached.exists():
        cached.write_text(json.dumps(list(generate(model, articles))), encoding="utf-8")
    summaries: list[str] = json.loads(cached.read_bytes())
    return summaries


def agrees(program: str, model: str, articles: list[str], summaries: list[str]) -> bool:
    """Summarise with Latimer, and print what differs."""
    command = [program, "translate", "--model", model, "--compute-type", "float32"]
    lines = "".join(f"{article}\n" for article in articles)
    run = subprocess.run(command, input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=True)
    pairs = zip(run.stdout.splitlines(), summaries, strict=True)
    different = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
    for ours, theirs in different:
        print(f"Latimer:      {ours}\nTransformers: {theirs}")
    print(f"{model}: {len(articles) - len(different)} of {len(articles)} are the same")
    return not different


def main() -> None:
    """Fail unless every summary is the same."""
    program, model, file, folder = sys.argv[1:]
    scratch = Path(folder)
    scratch.mkdir(parents=True, exist_ok=True)
    articles = list(passages(model, Path(file).read_text(encoding="utf-8").splitlines()))
    summaries = expected(model, articles, scratch)
    before = agrees(program, model, articles, summaries)
    with tempfile.TemporaryDirectory(dir=scratch) as converted:
        command = [program, "convert", "--model", model, "--output-dir", converted]
        subprocess.run(command, check=True)
        after = agrees(program, converted, articles, summaries)
    sys.exit(0 if before and after else 1)


if __name__ == "__main__":
    main()
