"""Runs OpenVINO on request, at the precision that it chooses for the processor."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
import openvino_genai
import soundfile

from worker_protocol import Answer, Fields, embedder, load_tokenizer, padded_inputs, serve


def transcriber(setup: Fields) -> Answer:
    """Load Whisper, and return what answers the path of a recording at 16 kHz."""
    threads = setup["threads"]
    pipeline = openvino_genai.WhisperPipeline(setup["model"], "CPU", INFERENCE_NUM_THREADS=threads)
    options = {"task": "transcribe", "return_timestamps": True, "num_beams": setup["beam_size"]}
    if setup["language"]:
        options["language"] = f"<|{setup['language']}|>"

    def answer(path: str) -> Fields:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        if rate != 16000:
            raise ValueError(f"{path} is at {rate} Hz, and OpenVINO does not resample")
        return {"text": pipeline.generate(samples.mean(1), **options).texts[0]}

    return answer


def generator(setup: Fields) -> Answer:
    """Load a decoder-only model, and return what continues a list of texts."""
    tokenizer, count, threads = load_tokenizer(setup), setup["tokens"], setup["threads"]
    pipeline = openvino_genai.LLMPipeline(setup["model"], "CPU", INFERENCE_NUM_THREADS=threads)

    def answer(texts: list[str]) -> Fields:
        prompts = (openvino.Tensor(np.array([tokenizer.encode(text).ids])) for text in texts)
        options = {"max_new_tokens": count, "ignore_eos": True, "do_sample": False}
        ids = [pipeline.generate(prompt, **options).tokens[0] for prompt in prompts]
        return {"text": "\n".join(map(tokenizer.decode, ids)), "tokens": sum(map(len, ids))}

    return answer


def encoder(setup: Fields) -> Answer:
    """Load an encoder-only model, and return what embeds a list of texts."""
    streams = setup["threads"] if setup["parallel"] else 1
    settings = {"INFERENCE_NUM_THREADS": setup["threads"], "NUM_STREAMS": streams}
    model = openvino.compile_model(Path(setup["model"]) / "openvino_model.xml", "CPU", settings)
    queue = openvino.AsyncInferQueue(model, streams)

    def states(batches: list[list[list[int]]]) -> list[Any]:
        results: dict[int, Any] = {}
        queue.set_callback(
            lambda done, at: results.update({at: done.get_output_tensor(0).data.copy()})
        )
        for at, batch in enumerate(batches):
            queue.start_async(padded_inputs(batch), at)
        queue.wait_all()
        return [results[at] for at in range(len(batches))]

    return embedder(setup, states)


if __name__ == "__main__":
    serve({"embed": encoder, "generate": generator, "transcribe": transcriber})
