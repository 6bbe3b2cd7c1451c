import os

import pytest

import latimer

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
