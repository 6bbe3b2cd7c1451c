import io

import numpy as np
import openai
import pytest
import soundfile

from serving import BOTH, RATE, pcm, serve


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
