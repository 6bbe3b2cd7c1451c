"""Runs llama.cpp on request, through its Python bindings."""

from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

from worker_protocol import Answer, Fields, load_tokenizer, serve


def load(setup: Fields) -> Any:  # noqa: ANN401
    """Load the model, with flash attention if the setup says so."""
    return llama_cpp.Llama(
        str(Path(setup["model"]) / "model.gguf"),
        n_ctx=1024,
        n_threads=setup["threads"],
        n_threads_batch=setup["threads"],
        logits_all=setup["task"] == "score",
        flash_attn=setup["compute_type"].endswith("flash attention"),
        verbose=False,
    )


def generator(setup: Fields) -> Answer:
    """Return what continues a list of texts. NumPy picks tokens quicker than the samplers do."""
    tokenizer, model = load_tokenizer(setup), load(setup)

    def continuation(text: str) -> list[int]:
        model.reset()
        unseen, new = tokenizer.encode(text).ids, []
        for _ in range(setup["tokens"]):
            model.eval(unseen)
            logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
            unseen = [int(np.ctypeslib.as_array(logits, (model.n_vocab(),)).argmax())]
            new += unseen
        return new

    def answer(texts: list[str]) -> Fields:
        ids = list(map(continuation, texts))
        return {"text": "\n".join(map(tokenizer.decode, ids)), "tokens": sum(map(len, ids))}

    return answer


def scorer(setup: Fields) -> Answer:
    """Return what gives the log-probability of each token after the first, for a list of texts."""
    tokenizer, model = load_tokenizer(setup), load(setup)

    def log_probs(text: str) -> Any:  # noqa: ANN401
        ids = tokenizer.encode(text).ids
        model.reset()
        model.eval(ids)
        return model.logits_to_logprobs(model.scores[: len(ids) - 1])[range(len(ids) - 1), ids[1:]]

    return lambda texts: {"vectors": list(map(log_probs, texts))}


if __name__ == "__main__":
    serve({"generate": generator, "score": scorer})
