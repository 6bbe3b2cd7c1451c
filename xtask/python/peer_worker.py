"""Runs faster-whisper or CTranslate2 on request, by the protocol in xtask/src/protocol.rs."""

import importlib.util
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

Fields = dict[str, Any]


def transcriber(setup: Fields) -> Callable[[str], Fields]:
    """Load Whisper, and return what answers a path."""
    # Imported here, so that its audio libraries do not count towards translation's memory.
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(
        setup["model"],
        device="cpu",
        compute_type=setup["compute_type"],
        cpu_threads=setup["threads"],
    )
    engine = BatchedInferencePipeline(model) if setup["batched"] else model

    def answer(path: str) -> Fields:
        segments, _ = engine.transcribe(
            path,
            language=setup["language"],
            beam_size=setup["beam_size"],
            temperature=setup["temperatures"],
        )
        return {"text": "".join(segment.text for segment in segments)}

    return answer


def text_model(kind: Any, setup: Fields) -> tuple[Tokenizer, Any]:  # noqa: ANN401
    """Load a tokenizer, and a model of CTranslate2's class `kind`."""
    tokenizer = Tokenizer.from_file(str(Path(setup["model"]) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    threads = "inter_threads" if setup.get("parallel") else "intra_threads"
    return tokenizer, kind(
        setup["model"],
        device="cpu",
        compute_type=setup["compute_type"],
        **{"inter_threads": 1, "intra_threads": 1} | {threads: setup["threads"]},
    )


def generator(setup: Fields) -> Callable[[list[str]], Fields]:
    """Load a decoder-only model, and return what continues or scores a list of texts."""
    tokenizer, model = text_model(ctranslate2.Generator, setup)

    def answer(texts: list[str]) -> Fields:
        tokens = [encoding.tokens for encoding in tokenizer.encode_batch(texts)]
        if setup["task"] == "score":
            return {
                "vectors": [each.log_probs for each in model.score_batch(tokens, max_batch_size=1)]
            }
        lengths = {"max_length": setup["tokens"], "min_length": setup["tokens"]}
        results = (
            model.generate_batch([each], include_prompt_in_result=False, **lengths)
            for each in tokens
        )
        ids = [result.sequences_ids[0] for (result,) in results]
        return {"text": "\n".join(map(tokenizer.decode, ids)), "tokens": sum(map(len, ids))}

    return answer


def encoder(setup: Fields) -> Callable[[list[str]], Fields]:
    """Load an encoder-only model, and return what gives each text the unit mean of its states."""
    tokenizer, model = text_model(ctranslate2.Encoder, setup)

    def embed(batch: list[list[int]]) -> list[Any]:
        states = np.asarray(model.forward_batch(batch).last_hidden_state)
        means = [rows[: len(ids)].mean(0) for rows, ids in zip(states, batch, strict=True)]
        return [mean / np.linalg.norm(mean) for mean in means]

    def answer(texts: list[str]) -> Fields:
        ids = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        order, size = np.argsort([len(each) for each in ids]), setup["batch_size"]
        batches = [[ids[i] for i in order[at : at + size]] for at in range(0, len(ids), size)]
        with ThreadPoolExecutor(model.num_encoders) as pool:
            vectors = np.concatenate(list(pool.map(embed, batches)))
        return {"vectors": vectors[np.argsort(order)].tolist()}

    return answer


def translator(setup: Fields) -> Callable[[list[str]], Fields]:
    """Load a translation model, and return what answers a list of sentences."""
    tokenizer, model = text_model(ctranslate2.Translator, setup)

    def answer(sentences: list[str]) -> Fields:
        results = model.translate_batch(
            [tokenizer.encode(setup["source_prefix"] + sentence).tokens for sentence in sentences],
            beam_size=setup["beam_size"],
            max_batch_size=setup["batch_size"],
            max_decoding_length=setup["max_length"],
        )
        ids = [list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results]
        return {"text": "\n".join(map(tokenizer.decode, ids)), "tokens": sum(map(len, ids))}

    return answer


def main() -> None:
    """Load the model, then answer each line of standard input."""
    if importlib.util.find_spec("torch") is not None:
        sys.exit(f"PyTorch would distort the peer's time and memory; remove it from {sys.prefix}")

    setup = json.loads(sys.argv[1])
    loaders: dict[str, Callable[[Fields], Callable[[Any], Fields]]] = {
        "embed": encoder,
        "generate": generator,
        "score": generator,
        "transcribe": transcriber,
        "translate": translator,
    }
    answer = loaders[setup["task"]](setup)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        start = time.perf_counter()
        reply = answer(request)
        print(json.dumps(reply | {"seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main()
