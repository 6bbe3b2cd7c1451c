"""The `latimer` command that the wheel installs."""

import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from material import SAMPLE, SENTENCE, python

COMMAND = Path(sysconfig.get_path("scripts"), "latimer")


def test_it_transcribes():
    done = subprocess.run([COMMAND, "transcribe", "-m", "tiny", SAMPLE], capture_output=True)
    assert (done.returncode, done.stdout.decode().strip()) == (0, SENTENCE.strip())


def test_a_failure_keeps_its_status_and_its_message():
    done = python("-m", "latimer", "transcribe", "--no-such-flag")
    assert done.returncode == 2 and "error: unexpected argument '--no-such-flag'" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes and signals")
def test_ctrl_c_ends_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    command = [COMMAND, "render", pipe]
    with subprocess.Popen(command) as child, pipe.open("wb"):
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT
