"""Compares Parakeet's text with Transformers', or its encoder's speed with ONNX Runtime's."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import soundfile
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic

from layout import SAMPLE

RATE = 16_000
ROUNDS, REPEATS = 5, 4


def encoder_ms(profile: str) -> float:
    """Return the time in the table of `--profile`, without the transducer's."""
    rows = dict(re.findall(r"^ *(encoder|transducer) +[\d.]+% +([\d.]+)", profile, re.MULTILINE))
    return float(rows["encoder"]) - float(rows.get("transducer", 0))


def texts(latimer: Path, name: str, folder: Path) -> None:
    """Transcribe each FLAC file in float32 with both, and print where they differ."""
    files = sorted(folder.glob("*.flac"))
    with tempfile.TemporaryDirectory() as out:
        flags = ["--model", name, "--device", "cpu", "--compute-type", "float32", "-o", out]
        subprocess.run([latimer, "transcribe", *flags, *files], check=True, capture_output=True)
        ours = [" ".join(Path(out, f"{it.stem}.txt").read_text("utf-8").split()) for it in files]
    processor = transformers.AutoProcessor.from_pretrained(name)
    (kind,) = transformers.AutoConfig.from_pretrained(name).architectures
    model, equal = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32), 0
    for file, own in zip(files, ours, strict=True):
        samples = soundfile.read(file, dtype="float32")[0]
        result = model.generate(**processor(samples, sampling_rate=RATE, return_tensors="pt"))
        tokens = getattr(result, "sequences", result)
        theirs = processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()
        equal += own == theirs
        if own != theirs:
            print(f"{file}\n  Latimer:      {own}\n  Transformers: {theirs}")
    print(f"Identical text: {equal} of {len(files)} files")


def export(name: str, features: torch.Tensor, path: Path) -> None:
    """Write the encoder for that many frames, with its matmuls in int8."""
    (kind,) = transformers.AutoConfig.from_pretrained(name).architectures
    encoder = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32).encoder
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        floats, draft = Path(folder, "floats.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(encoder.eval(), (features,), floats, dynamo=True)
        graph = onnx.load(floats, load_external_data=False)
        # The quantiser rejects the shapes that the exporter recorded.
        graph.graph.ClearField("value_info")
        onnx.save(graph, floats)
        quantize_dynamic(floats, draft, ["MatMul"], weight_type=QuantType.QInt8)
        draft.rename(path)


def speed(latimer: Path, name: str, kept: Path, seconds: int, threads: int) -> None:
    """Time both encoders on one clip at a time, in turn."""
    samples = np.resize(soundfile.read(SAMPLE, dtype="float32")[0], seconds * RATE)
    processor = transformers.AutoProcessor.from_pretrained(name)
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features[:, :-1]
    path = kept / f"{name.replace('/', '--')}-{seconds}.onnx"
    if not path.exists():
        export(name, features, path)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, settings)
    feed = {session.get_inputs()[0].name: features.numpy()}
    session.run(None, feed)

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        clips = [Path(folder, f"{index}.wav") for index in range(REPEATS)]
        for clip in clips:
            soundfile.write(clip, samples, RATE)
        flags = f"--device cpu --threads {threads} --vad off --batch-size 1 --profile".split()
        command = [str(latimer), "transcribe", "--model", name, *flags, *map(str, clips)]
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(REPEATS):
                session.run(None, feed)
            theirs.append(1000 * (time.perf_counter() - start) / REPEATS)
            # Its threads spin for a while after a run.
            time.sleep(0.5)
            result = subprocess.run(command, check=True, capture_output=True, text=True)
            ours.append(encoder_ms(result.stderr) / REPEATS)
    own, peer = statistics.median(ours), statistics.median(theirs)
    print(f"{seconds} s: Latimer {own:.0f} ms, ONNX Runtime {peer:.0f} ms, ratio {peer / own:.2f}")


def main() -> None:
    """Make the comparison that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latimer", type=Path)
    parser.add_argument("model")
    parser.add_argument("--texts", type=Path, help="a folder of FLAC files")
    parser.add_argument("--speed", type=Path, help="a folder to keep the exported encoder in")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    with torch.no_grad():
        if options.texts:
            texts(options.latimer, options.model, options.texts)
        if options.speed:
            speed(options.latimer, options.model, options.speed, options.seconds, options.threads)


if __name__ == "__main__":
    main()
