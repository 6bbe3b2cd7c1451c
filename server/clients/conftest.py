import io
import shutil

import numpy as np
import openai
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from serving import BOTH, RATE, pcm, serve

BROWSERS = ["chromium-headless-shell", "chromium", "google-chrome"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def server():
    flags = ("--model", "tiny", "--translation-model", "google-t5/t5-small", "--debug")
    with serve(*BOTH, *flags) as server:
        yield server
        assert server.process.poll() is None
    assert not [line for line in server.log if "morning" in line.lower() or "panic" in line]


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)


@pytest.fixture(scope="session")
def recording():
    """Return a function that gives a WAV file of the sample, said some times with pauses."""

    def recording(times):
        file = io.BytesIO()
        samples = np.frombuffer((pcm() + bytes(2 * RATE)) * times, np.int16)
        soundfile.write(file, samples, RATE, format="WAV")
        return file.getvalue()

    return recording


@pytest.fixture
def page(tmp_path, recording):
    browser = next(filter(None, map(shutil.which, BROWSERS)), None) or pytest.skip("no Chromium")
    (tmp_path / "microphone.wav").write_bytes(recording(1))
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-audio-capture={tmp_path}/microphone.wav%noloop")
    flags.append("--host-resolver-rules=MAP *.example 127.0.0.1")
    flags.append("--no-proxy-server")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser, args=flags).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors
