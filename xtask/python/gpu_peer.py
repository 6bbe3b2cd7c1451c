"""Times a peer on one of `gpu_bench.py`'s workloads, and prints the result as JSON.

Its one argument is the workload, as JSON. Times are in milliseconds.
"""

import json
import statistics
import sys
import time
import wave
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

Fields = dict[str, Any]

WINDOW_SAMPLES = 480_000
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def timed(work: Callable[[], object], runs: int) -> float:
    """Return the median time of `work`, which first runs once to warm up."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


class Whisper:
    """CTranslate2's Whisper, made to decode a fixed number of tokens."""

    def __init__(self, setup: Fields) -> None:
        """Load the model."""
        import ctranslate2

        self.setup = setup
        self.view = ctranslate2.StorageView.from_array
        self.model = ctranslate2.models.Whisper(setup["model"], "cuda", compute_type="float16")

    def encode(self, features: object) -> object:
        """Upload and encode an array of windows."""
        return self.model.encode(self.view(features))

    def decode(self, encoded: object, windows: int) -> None:
        """Search without timestamps, which is the peer's quicker way."""
        tokens = self.setup["tokens"]
        results = self.model.generate(
            encoded,
            [PROMPT] * windows,
            beam_size=5,
            max_length=max(2 * tokens, len(PROMPT) - 1 + tokens),
            suppress_tokens=[self.setup["end_of_text"]],
        )
        lengths = {len(result.sequences_ids[0]) for result in results}
        if min(lengths) < tokens or max(lengths) > tokens + 1:
            sys.exit(f"the peer decoded {lengths} tokens instead of {tokens}")


def drill(setup: Fields) -> Fields:
    """Do what `latimer bench` does."""
    whisper, batch, runs = Whisper(setup), setup["batch_size"], setup["runs"]
    shape = (batch, whisper.model.n_mels, 3000)
    features = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    encode_ms = timed(lambda: whisper.encode(features), runs)
    encoded = whisper.encode(features)
    step_ms = timed(lambda: whisper.decode(encoded, batch), runs) / setup["tokens"]
    return {"encode_ms": encode_ms, "step_ms": step_ms}


def transcribe(setup: Fields) -> Fields:
    """Go from a WAV file to tokens, with faster-whisper's features, as its batched mode does."""
    # faster-whisper imports PyAV, which a WAV file does not need.
    sys.modules["av"] = ModuleType("av")
    from faster_whisper.feature_extractor import FeatureExtractor

    whisper, batch = Whisper(setup), setup["batch_size"]
    extract = FeatureExtractor(feature_size=whisper.model.n_mels)

    def work() -> None:
        with wave.open(setup["path"]) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        windows = (samples.astype(np.float32) / 32768).reshape(-1, WINDOW_SAMPLES)
        for first in range(0, len(windows), batch):
            features = np.stack([extract(each)[:, :-1] for each in windows[first : first + batch]])
            whisper.decode(whisper.encode(np.ascontiguousarray(features)), len(features))

    return {"ms": timed(work, 1)}


def translate(setup: Fields) -> Fields:
    """Translate a file of tokens."""
    import ctranslate2

    model = ctranslate2.Translator(
        setup["model"], "cuda", compute_type="float16", inter_threads=setup["workers"]
    )
    lines = [line.split() for line in Path(setup["path"]).read_text().splitlines()]
    lengths = {"min_decoding_length": setup["tokens"], "max_decoding_length": setup["tokens"]}
    options = {"beam_size": 4, "max_batch_size": setup["batch_size"], **lengths}
    return {"ms": timed(lambda: model.translate_batch(lines, **options), 3)}


def fused_encoder(setup: Fields) -> Fields:
    """Run large-v3's encoder in PyTorch, on features that are on the card already."""
    import torch
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    sizes = {"encoder_layers": 32, "encoder_attention_heads": 20, "encoder_ffn_dim": 5120}
    config = WhisperConfig(d_model=1280, num_mel_bins=128, attn_implementation="sdpa", **sizes)
    with torch.device("cuda"), torch.inference_mode():
        encoder = WhisperEncoder(config).half().eval()
        batches = {size: torch.randn(size, 128, 3000).half() for size in setup["batch_sizes"]}

    def time_of(features: object) -> float:
        with torch.inference_mode():
            return timed(lambda: (encoder(features), torch.cuda.synchronize()), 9)

    return {str(size): time_of(features) for size, features in batches.items()}


def main() -> None:
    """Run the workload."""
    setup = json.loads(sys.argv[1])
    work = {task.__name__: task for task in (drill, transcribe, translate, fused_encoder)}
    if setup["task"] != "fused_encoder":
        # CTranslate2 imports these if it can, which would count against its start-up.
        sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]
    print(json.dumps(work[setup["task"]](setup)))


if __name__ == "__main__":
    main()
