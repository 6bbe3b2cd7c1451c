"""A virtual sound device: a PulseAudio server whose microphone hears what is played into it."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest

SCRIPT = """
load-module module-native-protocol-unix socket={folder}/socket auth-anonymous=1
load-module module-null-sink sink_name=speakers norewinds=1
load-module module-null-sink sink_name=room norewinds=1
load-module module-remap-source source_name=microphone master=room.monitor
set-default-sink speakers
set-default-source microphone
"""
ALSA = "pcm.!default { type pulse }"


@dataclass
class Device:
    environment: dict

    def play(self, file):
        """Have the microphone hear a file, once something records."""
        recording = ["pactl", "list", "short", "source-outputs"]
        for _ in range(1200):
            # One is the microphone's own.
            if subprocess.check_output(recording, env=self.environment).count(b"\n") > 1:
                subprocess.run(["paplay", "--device=room", file], env=self.environment, check=True)
                return
            time.sleep(0.05)
        raise TimeoutError("nothing records")

    def listen(self, start, count):
        """Call `start`, and return the speakers' next samples at 16 kHz, from the first sound."""
        layout = ["--format=float32le", "--rate=16000", "--channels=1", "--latency-msec=50"]
        command = ["parec", "--device=speakers.monitor", *layout]
        with (
            subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE) as process,
            ThreadPoolExecutor(1) as reader,
        ):

            def first_sound():
                for _ in range(6000):
                    if np.frombuffer(process.stdout.read(640), "<f4").any():
                        return np.frombuffer(process.stdout.read(4 * count), "<f4")
                raise TimeoutError("nothing is played")

            try:
                process.stdout.read(4)
                heard = reader.submit(first_sound)
                start()
                return heard.result()
            finally:
                process.kill()


@contextmanager
def virtual_device(folder):
    program = shutil.which("pulseaudio") or pytest.skip("no PulseAudio")
    (folder / "script").write_text(SCRIPT.format(folder=folder))
    (folder / "alsa").mkdir()
    (folder / "alsa/asoundrc").write_text(ALSA)
    own = {"PULSE_SERVER": f"unix:{folder}/socket", "PULSE_RUNTIME_PATH": str(folder)}
    environment = os.environ | own | {"XDG_CONFIG_HOME": str(folder)}
    flags = ["-n", "-F", folder / "script", "--exit-idle-time=-1", "--use-pid-file=no"]
    with subprocess.Popen([program, *flags], env=environment) as process:
        try:
            while subprocess.run(
                ["pactl", "info"], env=environment, capture_output=True
            ).returncode:
                assert process.poll() is None
                time.sleep(0.05)
            yield Device(environment)
        finally:
            process.kill()
