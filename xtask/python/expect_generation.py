"""Writes tests/fixtures/generation: Transformers' `generate` under each of a model's settings."""

import json
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging

import toy_text
from layout import FIXTURES

Settings = dict[str, Any]

WORDS = [word for line in toy_text.CORPUS[:4] for word in line.split() if word.isalpha()]
SOURCES = 2
DRAWS = 40
IDS = ["decoder_start_token_id", "eos_token_id", "pad_token_id"]


class Model:
    """A tiny model, whose files are given other settings for each case."""

    def __init__(self, name: str) -> None:
        """Find the tokens that the model likes best. Its real end token is too rare to matter."""
        self.name, self.folder = name, FIXTURES / "translation" / name
        self.tokenizer = AutoTokenizer.from_pretrained(self.folder)
        self.rng = random.Random(name)
        config, unknown = AutoConfig.from_pretrained(self.folder), self.tokenizer.unk_token_id
        self.ids = {key: getattr(config, key) for key in IDS}
        self.words = [word for word in WORDS if unknown not in self.tokenizer(word).input_ids]
        network = self.load({"num_beams": 3, "max_length": 16, "no_repeat_ngram_size": 2})
        counts = Counter(id_ for _ in range(12) for id_ in set(self.run(network, self.draw())))
        special = self.tokenizer.all_special_ids
        self.common = [id_ for id_, _ in counts.most_common() if id_ not in special]

    def load(self, settings: Settings, file: str = "generation_config.json") -> torch.nn.Module:
        """Load a copy that has `settings` in `file`."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(shutil.copytree(self.folder, Path(scratch) / "model")) / file
            stored = json.loads(path.read_bytes()) if path.exists() else {}
            path.write_text(json.dumps(stored | self.ids | settings), encoding="utf-8")
            return AutoModelForSeq2SeqLM.from_pretrained(path.parent, dtype=torch.float32)

    def draw(self) -> str:
        """Return a few words."""
        return " ".join(self.rng.choices(self.words, k=self.rng.randint(2, 4)))

    def run(self, network: torch.nn.Module, source: str, **options: object) -> list[int]:
        """Return the ids after the start token."""
        inputs = self.tokenizer(source, return_tensors="pt")
        ids: list[int] = network.generate(**inputs, **options)[0, 1:].tolist()
        return ids

    def case(
        self, usual: Settings, changed: Settings, file: str = "generation_config.json"
    ) -> Settings:
        """Draw sources until the `changed` settings make a difference to some."""
        settings = usual | changed
        network, without = self.load(settings, file), self.load(usual, file)
        precise = self.load(settings, file).double()
        results: list[tuple[str, list[str | None]]] = []
        for source in (self.draw() for _ in range(DRAWS)):
            ids = self.run(network, source)
            # A result that rounding does not change is no near-tie.
            if ids != self.run(without, source) and ids == self.run(precise, source):
                results.append((source, self.tokenizer.convert_ids_to_tokens(ids)))
            if len(results) == SOURCES:
                break
        # The spare rows of the embeddings have no tokens to compare.
        results = [result for result in results if None not in result[1]]
        settings = self.ids | settings
        return {"model": self.name, "file": file, "settings": settings, "results": results}


def cases(model: Model) -> Iterator[Settings]:
    """Yield a case for each key, and for the ways in which keys act together."""
    first, second, third, fourth, *_ = model.common
    end = model.ids["eos_token_id"]
    plain = {"num_beams": 3, "max_length": 16, "early_stopping": True}
    ending = plain | {"eos_token_id": [end, first, third], "no_repeat_ngram_size": 2}
    yield model.case(plain, {"num_beams": 1})
    yield model.case(plain, {"max_new_tokens": 5})
    yield model.case(plain, {"no_repeat_ngram_size": 2})
    yield model.case(plain, {"repetition_penalty": 1.4})
    yield model.case(plain | {"num_beams": 1}, {"repetition_penalty": 1.4})
    yield model.case(plain, {"repetition_penalty": 0.8})
    yield model.case(plain, {"bad_words_ids": [[first], [second, second], [end]]})
    yield model.case(plain, {"suppress_tokens": [first, second]})
    yield model.case(plain, {"begin_suppress_tokens": model.common[:8]})
    yield model.case(plain, {"forced_bos_token_id": fourth})
    yield model.case(plain, {"forced_eos_token_id": end})
    yield model.case(plain, {"decoder_start_token_id": second})
    yield model.case(plain, {"encoder_no_repeat_ngram_size": 1})
    yield model.case(plain | {"no_repeat_ngram_size": 2}, {"renormalize_logits": True})
    yield model.case(plain | {"repetition_penalty": 1.4}, {"renormalize_logits": True})
    yield model.case(plain, ending)
    yield model.case(ending, {"min_length": 7})
    yield model.case(ending, {"min_new_tokens": 7})
    yield model.case(ending, {"length_penalty": 2.0})
    yield model.case(ending | {"length_penalty": 2.0}, {"early_stopping": False})
    yield model.case(ending | {"early_stopping": False}, {"early_stopping": "never"})
    summary = ending | {"forced_bos_token_id": fourth, "forced_eos_token_id": end, "min_length": 5}
    yield model.case(plain, summary | {"length_penalty": 2.0}, "config.json")


def marian_cases(model: Model) -> Iterator[Settings]:
    """Yield OPUS-MT's own settings, which ban a padding token that Latimer has no logit for."""
    end, padding = model.ids["eos_token_id"], model.ids["pad_token_id"]
    usual = {"bad_words_ids": [[padding]], "renormalize_logits": True, "max_length": 16}
    yield model.case(usual, {"num_beams": 4, "forced_eos_token_id": end})
    yield model.case(usual | {"num_beams": 4}, {"no_repeat_ngram_size": 2}, "config.json")


def nllb_cases(model: Model) -> Iterator[Settings]:
    """Yield a model with one target, whose positions count on from another padding token."""
    german = model.tokenizer.convert_tokens_to_ids("deu_Latn")
    usual = {"forced_bos_token_id": german, "num_beams": 3, "max_length": 10}
    yield model.case(usual, {"pad_token_id": 0}, "config.json")


def main() -> None:
    """Write one case on each line."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    found = [*cases(Model("bart-hf")), *cases(Model("t5-hf")), *marian_cases(Model("marian-hf"))]
    found += nllb_cases(Model("nllb-hf"))
    # A model may be indifferent to a key, but not all of them.
    kept = [case for case in found if case["results"]]
    keys = [{key for case in each for key in case["settings"]} for each in (found, kept)]
    if untested := keys[0] - keys[1]:
        raise SystemExit(f"{untested} change nothing; choose other values")
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in kept)
    (FIXTURES / "generation").mkdir(exist_ok=True)
    (FIXTURES / "generation" / "expected.json").write_bytes(f"[\n{lines}\n]\n".encode())


if __name__ == "__main__":
    main()
