"""A peer's side of the protocol in xtask/src/protocol.rs, and what the peers' workers share."""

import importlib.util
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

Fields = dict[str, Any]
Answer = Callable[[Any], Fields]


def load_tokenizer(setup: Fields) -> Tokenizer:
    """Load the model's tokenizer, without padding or truncation."""
    tokenizer = Tokenizer.from_file(str(Path(setup["model"]) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def embedder(setup: Fields, states: Callable[[list[list[list[int]]]], list[Any]]) -> Answer:
    """Return what gives each text the unit mean of its states, from batches sorted by length."""
    tokenizer, size = load_tokenizer(setup), setup["batch_size"]

    def answer(texts: list[str]) -> Fields:
        ids = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        order = np.argsort([len(each) for each in ids])
        batches = [[ids[i] for i in order[at : at + size]] for at in range(0, len(ids), size)]
        padded = (rows for batch in states(batches) for rows in batch)
        means = np.stack([x[: len(ids[i])].mean(0) for i, x in zip(order, padded, strict=True)])
        vectors = means / np.linalg.norm(means, axis=1, keepdims=True)
        return {"vectors": vectors[np.argsort(order)]}

    return answer


def padded_inputs(batch: list[list[int]]) -> Fields:
    """Return the inputs of an exported BERT."""
    ids, mask = np.zeros((2, len(batch), max(map(len, batch))), np.int64)
    for row, tokens in enumerate(batch):
        ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def serve(loaders: dict[str, Callable[[Fields], Answer]]) -> None:
    """Load the model for its task, then answer each line of standard input."""
    if importlib.util.find_spec("torch") is not None:
        sys.exit(f"PyTorch would distort the peer's time and memory; remove it from {sys.prefix}")

    setup = json.loads(sys.argv[1])
    answer = loaders[setup["task"]](setup)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        start = time.perf_counter()
        reply = answer(request)
        reply["seconds"] = time.perf_counter() - start
        print(json.dumps(reply, default=np.ndarray.tolist), flush=True)
