"""Writes tests/fixtures/speakers/model: a tiny random CAM++, and its reference's embeddings."""

import argparse
from pathlib import Path
from typing import Any

import kaldi_native_fbank
import numpy as np
import soundfile
import torch
from numpy.typing import NDArray

import json_file
from layout import FIXTURES, SAMPLE

# The longest input, an odd number of frames, and the shortest.
CLIPS = [(4_000, 36_240), (30_000, 48_000), (20_000, 21_600)]
SIZES = {"growth_rate": 8, "bn_size": 2, "init_channels": 16}
# Edits to the reference's source, which leave it fewer layers and channels.
SMALLER = {
    "(12, 3, 1), (24, 3, 2), (16, 3, 2)": "(2, 3, 1), (3, 3, 2), (2, 3, 2)",
    "m_channels=32": "m_channels=4",
}


def features(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return Kaldi's 80 bands without dither, less their means."""
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(16_000, samples)
    frames = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
    return np.asarray(frames - frames.mean(0), np.float32)


def random_model(reference: Path, speech: torch.Tensor) -> torch.nn.Module:
    """Return one whose batch norms have the statistics of `speech`, and factors of both signs."""
    source, layers = (reference / "camplusplus.py").read_text(), dict[str, Any]()
    for published, small in SMALLER.items():
        assert published in source
        source = source.replace(published, small)
    exec(source, layers)
    torch.manual_seed(0)
    model: torch.nn.Module = layers["CAMPPlus"](80, 12, **SIZES, memory_efficient=False)
    # This copy ends with a ReLU, which the publisher's network does not have.
    model.xvector.dense.nonlinear.relu = torch.nn.Identity()
    for name, tensor in model.state_dict().items():
        if name.endswith("bias"):
            tensor.normal_(0, 0.2)
        elif name.endswith("weight") and tensor.dim() == 1:
            tensor.uniform_(0.6, 1.1).mul_(torch.where(torch.rand_like(tensor) < 0.2, -1, 1))
    for _ in range(40):
        model(speech)
    model.xvector.dense.nonlinear.batchnorm.running_var.add_(1)
    return model.eval()


def main() -> None:
    """Write the checkpoint and `expected.json`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="has camplusplus.py")
    samples, cases = soundfile.read(SAMPLE, dtype="float32")[0], []
    speech = torch.from_numpy(features(samples)[:400]).reshape(8, 50, 80)
    model, folder = random_model(parser.parse_args().reference, speech), FIXTURES / "speakers"
    (folder / "model").mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), folder / "model" / "campplus_cn_common.bin")
    for start, end in CLIPS:
        rows = features(samples[start:end])
        with torch.no_grad():
            embedding = model(torch.from_numpy(rows)[None]).flatten()
        cases.append(
            {
                "samples": [start, end],
                "features": [round(float(value), 5) for value in rows[3]],
                "embedding": [round(float(value), 5) for value in embedding],
            }
        )
    json_file.write(folder / "expected.json", cases)


if __name__ == "__main__":
    main()
