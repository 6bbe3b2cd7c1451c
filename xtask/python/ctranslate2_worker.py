"""Runs faster-whisper or CTranslate2 on request."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from worker_protocol import Answer, Fields, embedder, load_tokenizer, serve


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
    threads = "inter_threads" if setup.get("parallel") else "intra_threads"
    return load_tokenizer(setup), kind(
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


def encoder(setup: Fields) -> Answer:
    """Load an encoder-only model, and return what embeds a list of texts."""
    _, model = text_model(ctranslate2.Encoder, setup)

    def states(batches: list[list[list[int]]]) -> list[Any]:
        with ThreadPoolExecutor(model.num_encoders) as pool:
            outputs = pool.map(model.forward_batch, batches)
            return [np.array(output.last_hidden_state) for output in outputs]

    return embedder(setup, states)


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


if __name__ == "__main__":
    serve(
        {
            "embed": encoder,
            "generate": generator,
            "score": generator,
            "transcribe": transcriber,
            "translate": translator,
        }
    )
