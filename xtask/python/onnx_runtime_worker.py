"""Runs ONNX Runtime on request."""

from pathlib import Path

import onnxruntime

from worker_protocol import Answer, Fields, embedder, padded_inputs, serve


def encoder(setup: Fields) -> Answer:
    """Load an encoder-only model, and return what embeds a list of texts."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setup["threads"]
    session = onnxruntime.InferenceSession(Path(setup["model"]) / "model.onnx", options)
    return embedder(setup, lambda every: [session.run(None, padded_inputs(it))[0] for it in every])


if __name__ == "__main__":
    serve({"embed": encoder})
