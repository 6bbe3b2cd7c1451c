"""Writes tests/fixtures/rerankers: tiny random cross-encoders, and their scores."""

import shutil

import torch
from sentence_transformers import CrossEncoder
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

import json_file
from layout import FIXTURES
from toy_weights import Noise

FOLDER = FIXTURES / "rerankers"
# Each encoder, and where its tokenizer is.
ENCODERS = {"bert": "stacks/bert-hf", "distilbert": "stacks/bert-hf", "roberta": "tokenizers/bart"}
REAL = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERIES = ["When does the ferry leave?", "Is the tide coming in? " * 4]
DOCUMENTS = [
    "The ferry leaves at nine, unless the fog is too thick.",
    "Beans grow well on a balcony.",
    "",
    "A boat departs from the harbour every hour. " * 70,
]
# The tiny models have 40 positions, of which RoBERTa's skip two.
MAX_TOKENS = 38


def scores(model: CrossEncoder) -> list[list[float]]:
    """Return a row for each query."""
    rows = (model.predict([(query, document) for document in DOCUMENTS]) for query in QUERIES)
    return [[round(float(score), 6) for score in row] for row in rows]


def main() -> None:
    """Write each model, and then what sentence-transformers makes of them all."""
    expected = {REAL: scores(CrossEncoder(REAL, device="cpu"))}
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, source in ENCODERS.items():
        tokenizer, folder, noise = (
            AutoTokenizer.from_pretrained(FIXTURES / source),
            FOLDER / name,
            Noise(name),
        )
        sizes = {
            "num_labels": 1,
            "vocab_size": len(tokenizer),
            "pad_token_id": tokenizer.pad_token_id,
        }
        config = AutoConfig.from_pretrained(FIXTURES / "stacks" / f"{name}-hf", **sizes)
        model = AutoModelForSequenceClassification.from_config(config)
        for key, weight in model.named_parameters():
            weight.data = torch.from_numpy(noise.weight(key.lower(), tuple(weight.shape)))
        model.half().save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        json_file.write(folder / "sentence_bert_config.json", {"max_seq_length": MAX_TOKENS})
        options = {"max_length": MAX_TOKENS, "model_kwargs": {"dtype": "float32"}}
        expected[f"tests/fixtures/rerankers/{name}"] = scores(
            CrossEncoder(str(folder), device="cpu", **options)
        )
    json_file.write(
        FOLDER / "expected.json", {"queries": QUERIES, "documents": DOCUMENTS, "scores": expected}
    )


if __name__ == "__main__":
    main()
