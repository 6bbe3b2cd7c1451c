"""Times Parakeet's published shape with random weights on an NVIDIA card, beside PyTorch's encoder.

It needs torch and transformers, and the card to itself. docs/gpu-performance.md has the method.
"""

import argparse
import json
import re
import statistics
import subprocess
import time
import wave
from pathlib import Path

import numpy as np
import torch
import transformers

RATE = 16_000
TOKENS = 8193
# Every step emits a token and moves on by this many frames, which makes 6.25 tokens a second.
DURATION = 2
ENCODER = {"num_mel_bins": 128, "attention_bias": False, "convolution_bias": False}


def save(model: torch.nn.Module, folder: Path, tokens: int) -> list[str]:
    """Write a model in float16 with a vocabulary, and return the flag that names it."""
    model.half().save_pretrained(folder)
    vocabulary = {f"▁w{index}": index for index in range(tokens - 1)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    return ["--model", str(folder)]


def write_wav(path: Path, speech: bytes, seconds: float) -> Path:
    """Repeat `speech`, which is 16-bit samples, for that long."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.resize(np.frombuffer(speech, np.int16), int(seconds * RATE)).tobytes())
    return path


def torch_ms(encoder: torch.nn.Module, windows: int, seconds: int) -> float:
    """Return the median time of a warm batch."""
    features = torch.randn(windows, 100 * seconds, 128, device="cuda", dtype=torch.bfloat16)
    times = []
    for _ in range(13):
        torch.cuda.synchronize()
        start = time.perf_counter()
        encoder(features)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[3:])


def run(command: list[str], files: list[Path]) -> tuple[float, str]:
    """Return the seconds from the loaded model to the last text, and the standard error."""
    out, pipe = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(
        [*command, *map(str, files)], stdout=out, stderr=pipe, text=True
    ) as child:
        assert child.stderr
        lines = [(time.perf_counter(), line) for line in child.stderr]
    notes = "".join(line for _, line in lines)
    assert child.returncode == 0, notes
    return lines[-1][0] - next(when for when, line in lines if line.startswith("Using")), notes


def clip_ms(command: list[str], clip: Path) -> float:
    """Return the engine's time for a clip. Subtracting two runs leaves out the start."""
    flags, times = ["--vad", "off", "--batch-size", "1", "--language", "en"], []
    for count in (20, 120):
        found = re.search(r"^encoder +\S+ +(\S+)", run(command + flags, [clip] * count)[1], re.M)
        assert found
        times.append(float(found[1]))
    return (times[1] - times[0]) / 100


def main() -> None:
    """Print each figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latimer", help="the command")
    parser.add_argument("speech", type=Path, help="a 16-bit mono WAV file at 16 kHz")
    parser.add_argument("work", type=Path, help="a folder for the model and the recordings")
    options, flags = parser.parse_known_args()
    work: Path = options.work
    with wave.open(str(options.speech)) as file:
        speech = file.readframes(file.getnframes())
    command = [options.latimer, "transcribe", "--device", "cuda", "--profile", *flags]
    with torch.no_grad(), torch.device("cuda"):
        model = transformers.ParakeetForTDT(transformers.ParakeetTDTConfig(encoder_config=ENCODER))
        model.joint.head.bias[TOKENS - 1] = -100
        model.joint.head.bias[TOKENS + DURATION] = 100
        whole = command + save(model, work / "tdt", TOKENS)
        # Under so small a CTC head, the encoder is all the work.
        config = transformers.ParakeetCTCConfig(
            encoder_config=ENCODER, vocab_size=8, pad_token_id=7
        )
        model = transformers.ParakeetForCTC(config).eval()
        model.ctc_head.bias[:2] = 100
        bare = command + save(model, work / "ctc", 8)
        encoder = model.encoder.bfloat16()
        theirs = [torch_ms(encoder, 1, 3), torch_ms(encoder, 16, 30)]
    bench = [options.latimer, "bench", "--model", str(work / "tdt"), "--device", "cuda", *flags]
    result = subprocess.check_output([*bench, "--batch-size", "16", "--runs", "10", "--json"])
    ours = [clip_ms(bare, write_wav(work / "3.wav", speech, 3)), json.loads(result)["encode_ms"]]
    for name, own, peer in zip(["3 s", "16 x 30 s"], ours, theirs, strict=True):
        print(f"The encoder on {name}: Latimer {own:.1f} ms, PyTorch {peer:.1f} ms")
    for count, seconds in [(24, 1800), (1, 14_400)]:
        elapsed, notes = run(whole, [write_wav(work / "long.wav", speech, seconds)] * count)
        print(
            f"{count} x {seconds} s, WAV to text: {count * seconds / elapsed:,.0f} times real time"
        )
        print(notes[notes.rindex("op  ") :])


if __name__ == "__main__":
    main()
