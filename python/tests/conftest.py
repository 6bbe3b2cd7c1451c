import json
import os
import shutil
from pathlib import Path

import pytest

import latimer
from material import ROOT

# Ray reads these as it is imported. The second keeps its cluster on the loopback address.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")


@pytest.fixture(scope="session")
def whisper():
    return latimer.Whisper("tiny", device="cpu", compute_type="float32")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Return the directory of whisper-tiny in CTranslate2's format."""
    directory = tmp_path_factory.mktemp("tiny")
    latimer.convert("tiny", directory, quantization="float16")
    return str(directory)


@pytest.fixture(scope="session")
def radeons(tmp_path_factory):
    """Return the variables of a machine with an integrated Radeon and then a discrete one.

    Its ROCm is the workspace's stand-ins, laid out as wheels that only Python's path leads to.
    """
    built = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
    facades = built.glob("build/latimer-stand-ins-*/out/7")
    newest = max(facades, key=lambda folder: folder.stat().st_mtime, default=None)
    implementation = built / "deps" / "liblatimer_stand_ins.so"
    if not (newest and implementation.exists()):
        verdict = pytest.fail if os.environ.get("LATIMER_REQUIRE_STAND_INS") else pytest.skip
        verdict("needs the stand-ins for Linux, which `cargo test --workspace` builds")
    site = tmp_path_factory.mktemp("site-packages")
    shutil.copy(implementation, shutil.copytree(newest, site / "_rocm_sdk_core" / "lib"))
    cards = [
        {"name": name, "architecture": target, "memory": 4 << 30, "integrated": name == "APU"}
        for name, target in [("APU", "gfx1030"), ("RX 7900 XTX", "gfx1100")]
    ]
    return {
        "PYTHONPATH": str(site),
        "LATIMER_STAND_IN_MACHINE": json.dumps({"cards": cards}),
        "LATIMER_CACHE_DIR": str(tmp_path_factory.mktemp("kernels")),
        "CUDA_VISIBLE_DEVICES": "-1",
        "ROCM_PATH": "",
        "HIP_PATH": "",
    }
