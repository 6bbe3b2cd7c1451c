"""Runs the manual's `python` blocks, each as a program of its own."""

from pathlib import Path

import pytest

from manual import blocks, populate
from material import python, samples

# A block that contains one of these is skipped. Every other block must succeed.
SKIPPED = {"import latimer.ray": "needs a Ray cluster; test_ray.py tests the module on one"}


@pytest.mark.parametrize("code", [pytest.param(code, id=place) for place, code in blocks("python")])
def test_an_example_succeeds_and_prints(code, tiny, tmp_path, monkeypatch):
    for text, reason in SKIPPED.items():
        if text in code:
            pytest.skip(f"`{text}` {reason}")
    populate(tmp_path, Path(tiny))
    (samples() * 32767).astype("int16").tofile(tmp_path / "microphone.raw")
    monkeypatch.chdir(tmp_path)
    result = python("-c", code, PYTHONUTF8="1")
    assert result.returncode == 0, result.stderr
    assert result.stdout.strip()
