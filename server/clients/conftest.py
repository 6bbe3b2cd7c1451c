import io
import os
import shutil

import numpy as np
import openai
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from serving import BOTH, RATE, pcm, serve
from sound import virtual_device

BROWSERS = ["chromium-headless-shell", "chromium", "google-chrome"]
IS_FIREFOX = os.environ.get("BROWSER_UNDER_TEST") == "firefox"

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


@pytest.fixture(scope="session")
def device(tmp_path_factory):
    with virtual_device(tmp_path_factory.mktemp("sound")) as device:
        yield device


def find(programs):
    return next(filter(None, map(shutil.which, programs)), None) or pytest.skip(f"no {programs[0]}")


@pytest.fixture(scope="module")
def browser(device, tmp_path_factory):
    """Return a browser whose microphone and speakers are the virtual device's."""
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            preferences = {
                "browser.download.alwaysOpenPanel": False,
                "browser.download.panel.shown": True,
                "media.navigator.permission.disabled": True,
                "media.navigator.streams.fake": False,
            }
            options = {"channel": "moz-firefox", "firefox_user_prefs": preferences}
            kind, program = playwright.firefox, find(["firefox", "firefox-esr"])
        else:
            flags = ["--use-fake-ui-for-media-stream", "--no-proxy-server"]
            options = {"args": [*flags, "--host-resolver-rules=MAP *.example 127.0.0.1"]}
            options["ignore_default_args"] = ["--mute-audio"]
            kind, program = playwright.chromium, find(BROWSERS)
        folder = tmp_path_factory.mktemp("downloads")
        browser = kind.launch(
            executable_path=program, env=device.environment, downloads_path=folder, **options
        )
        browser.downloads = folder
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors
