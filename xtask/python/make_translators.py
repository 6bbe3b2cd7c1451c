"""Writes tests/fixtures/translation: random text models, and what CTranslate2 computes."""

import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

import torch
from ctranslate2 import Translator
from transformers import AutoTokenizer

import toy_families
import toy_pickles
import toy_specs
import toy_versions
from layout import FIXTURES
from toy_weights import Noise

FOLDER = FIXTURES / "translation"
# The lengths of each case's source, target prefix and target.
LENGTHS = [(3, 0, 4), (8, 2, 7), (20, 0, 18)]
FACTOR_SEPARATOR = "\uffe8"
DRAWS = 2000
PICKLES = {
    "marian": ("zip", toy_pickles.archive),
    "t5": ("legacy", toy_pickles.legacy),
    "nllb": ("sharded", toy_pickles.sharded),
}


class Case(TypedDict):
    """An entry of expected.json, as tests/fixtures/README.md describes it."""

    source: list[str]
    target_prefix: list[str]
    target: list[str]
    token_log_probs: list[float]
    hypothesis: NotRequired[list[str]]
    score: NotRequired[float]


def vocabularies(folder: Path, side: str) -> list[list[str]]:
    """Return the tokens of each factor of a side."""
    paths = sorted([*folder.glob(f"{side}*_vocabulary.*"), *folder.glob("shared_vocabulary.*")])
    texts = [(path.suffix, path.read_text(encoding="utf-8")) for path in paths]
    return [json.loads(text) if suffix == ".json" else text.splitlines() for suffix, text in texts]


def cases(folder: Path, languages: tuple[str, str] | None = None) -> Iterator[Case]:
    """Draw inputs until the search for each has a clear winner."""
    exact, rough = (Translator(str(folder), compute_type=kind) for kind in ("float32", "int8"))
    factors, (targets,) = vocabularies(folder, "source"), vocabularies(folder, "target")
    rng = random.Random(folder.name)
    before, forced = ([languages[0]], [languages[1]]) if languages else ([], [])
    for source_length, prefix_length, target_length in LENGTHS:
        for _ in range(DRAWS):
            columns = [rng.choices(tokens[4:], k=source_length) for tokens in factors]
            source = [*before, *map(FACTOR_SEPARATOR.join, zip(*columns, strict=True))]
            target = [*forced, *rng.choices(targets[4:], k=target_length)]
            prefix = target[: len(forced) + prefix_length]
            best, *others = (
                translator.translate_batch(
                    [source],
                    [prefix],
                    beam_size=beam_size,
                    max_decoding_length=12,
                    num_hypotheses=2,
                    return_scores=True,
                )[0]
                for translator, beam_size in [(exact, 2), (rough, 2), (exact, 3)]
            )
            # A result that neither 8-bit rounding nor a wider beam changes is no near-tie.
            stable = all(other.hypotheses[0] == best.hypotheses[0] for other in others)
            if stable and len(best.scores) == 2 and best.scores[0] - best.scores[1] > 0.01:
                break
        else:
            raise SystemExit(f"every search of {folder.name} is close to a tie; change the model")
        log_probs = exact.score_batch([source], [target])[0].log_probs
        yield Case(
            source=source,
            target_prefix=prefix,
            target=target,
            token_log_probs=[round(value, 6) for value in log_probs],
            hypothesis=best.hypotheses[0],
            score=round(best.scores[0], 6),
        )


def confirm(original: Path, converted: Path, case: Case) -> None:
    """Check that Transformers computes the same from the model that was converted."""
    model, (tokens,) = toy_families.load(original), vocabularies(converted, "target")
    config = json.loads((converted / "config.json").read_bytes())
    start, end = config["decoder_start_token"], config["eos_token"]
    target = [tokens.index(token) for token in [*filter(None, [start]), *case["target"], end]]
    if model.config.model_type == "marian":
        target[0] = model.config.pad_token_id
    source = torch.tensor([[tokens.index(token) for token in case["source"]]])
    logits = model(input_ids=source, decoder_input_ids=torch.tensor([target[:-1]])).logits[0]
    log_probs = logits[:, : len(tokens)].log_softmax(-1)[range(len(target) - 1), target[1:]]
    torch.testing.assert_close(log_probs, torch.tensor(case["token_log_probs"]), atol=1e-4, rtol=0)


def scored(folder: Path) -> Iterator[Case]:
    """Draw inputs for a T5Gemma that is not converted, and have Transformers score them."""
    model, words = toy_families.load(folder), AutoTokenizer.from_pretrained(folder)
    rng, ids = random.Random(folder.name), range(5, len(words))
    for source_length, _, target_length in LENGTHS:
        source, target = rng.choices(ids, k=source_length), rng.choices(ids, k=target_length)
        given, wanted = [words.bos_token_id, *target], [*target, words.eos_token_id]
        logits = model(
            input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([given])
        ).logits[0]
        log_probs = logits.log_softmax(-1)[range(len(wanted)), wanted].tolist()
        yield Case(
            source=words.convert_ids_to_tokens(source),
            target_prefix=[],
            target=words.convert_ids_to_tokens(target),
            token_log_probs=[round(value, 6) for value in log_probs],
        )


def groups() -> Iterator[tuple[list[Path], list[Case]]]:
    """Write the models, and yield those that compute the same thing, with their cases."""
    for name, family in toy_families.FAMILIES.items():
        original, converted = FOLDER / f"{name}-hf", FOLDER / f"{name}-ct2"
        toy_families.save(family, original, Noise(name))
        if not family.converts:
            yield [original], list(scored(original))
            continue
        toy_families.convert(original, converted, family.converted_type)
        folders, found = [original, converted], list(cases(converted, family.languages))
        confirm(original, converted, found[-1])
        if name in PICKLES:
            layout, save = PICKLES[name]
            folders.append(FOLDER / f"{name}-pickle-{layout}")
            save(original, folders[-1])
        yield folders, found
    for name, variant in toy_specs.VARIANTS.items():
        folder = FOLDER / f"{name}-ct2"
        toy_specs.save(variant, folder, Noise(name))
        yield [folder], list(cases(folder))
    for name, version in toy_versions.VERSIONS.items():
        folder = FOLDER / f"{name}-ct2"
        toy_versions.save(version, folder, Noise(name))
        yield [folder], list(cases(folder))


def main() -> None:
    """Replace the folder's content. Each case takes one line of expected.json."""
    if FOLDER.exists():
        shutil.rmtree(FOLDER)
    entries = []
    for folders, found in groups():
        names = json.dumps([folder.name for folder in folders])
        lines = ",\n".join(f"    {json.dumps(case, ensure_ascii=False)}" for case in found)
        entries.append(f'  {{"models": {names}, "cases": [\n{lines}\n  ]}}')
    (FOLDER / "expected.json").write_bytes(("[\n" + ",\n".join(entries) + "\n]\n").encode())


if __name__ == "__main__":
    main()
