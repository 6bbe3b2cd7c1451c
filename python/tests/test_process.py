"""The interpreter around the extension: threads, signals, forks, exits and imports."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files, requires

import pytest

from material import FIXTURES, SAMPLE, SENTENCE, python

posix = pytest.mark.skipif(os.name != "posix", reason="needs forks, named pipes or signals")

# Ten hours of speech, which no machine finishes before the test has acted.
ENDLESS = f"""
import latimer
whisper = latimer.Whisper("tiny", device="cpu")
results = whisper.transcribe_all([{str(SAMPLE)!r}] * 8000)
next(results)
print("working", flush=True)
"""


@posix
def test_other_threads_run_while_one_waits(whisper, tmp_path):
    # The recording can arrive only if the waiting thread has let go of the interpreter.
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Timer(0.3, pipe.write_bytes, [SAMPLE.read_bytes()]).start()
    assert whisper.transcribe(pipe).text == SENTENCE


def test_threads_share_a_model(whisper):
    def text(_):
        return whisper.transcribe(SAMPLE, language="en", short_context=True).text

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(text, range(4))) == [SENTENCE] * 4


@posix
def test_ctrl_c_ends_a_wait_and_leaves_the_model_usable(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = f"""
import latimer
whisper = latimer.Whisper("tiny", device="cpu")
try:
    whisper.transcribe({str(pipe)!r})
except KeyboardInterrupt:
    print(whisper.transcribe({str(SAMPLE)!r}).text, flush=True)
"""
    command = [sys.executable, "-c", script]
    # The pipe opens once the child is at work, which then waits for bytes that never come.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child, pipe.open("wb"):
        child.send_signal(signal.SIGINT)
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        text = child.stdout.readline()
        watchdog.cancel()
    assert (text.strip(), child.returncode) == (SENTENCE, 0)


def test_a_program_can_end_in_the_middle_of_its_work():
    result = python("-c", ENDLESS)
    assert (result.returncode, result.stdout, result.stderr) == (0, "working\n", "")


@posix
def test_a_forked_child_is_told_to_load_its_own_model():
    script = f"""
import latimer, os, sys
model = {str(FIXTURES / "translation" / "marian-hf")!r}
translator = latimer.Translator(model, device="cpu")
expected = translator.translate("a").text
if os.fork() == 0:
    try:
        translator.translate("a")
    except RuntimeError as error:
        print(error)
    del translator
    sys.exit(latimer.Translator(model, device="cpu").translate("a").text != expected)
sys.exit(os.wait()[1])
"""
    result = python("-c", script)
    assert (result.returncode, "fork" in result.stdout) == (0, True), result.stderr


def test_the_wheel_needs_only_numpy_and_has_one_package():
    assert [line for line in requires("latimer") if "extra" not in line] == ["numpy>=1.24"]
    tops = {path.parts[0] for path in files("latimer") if not path.parts[0].endswith(".dist-info")}
    assert tops == {"latimer", ".."}  # The command lies beside the interpreter.
    assert {"py.typed", "_native.pyi"} <= {path.name for path in files("latimer")}


def test_only_install_takes_ctranslate2s_name():
    show = "import ctranslate2.models as m; print(m.Whisper.__module__.split('.')[0])"
    assert python("-c", f"import latimer.ctranslate2; {show}").stdout == "ctranslate2\n"
    install = "import latimer.ctranslate2 as c; c.install(); c.install()"
    assert python("-c", f"{install}; {show}").stdout == "latimer\n"
    assert "imported already" in python("-c", f"import ctranslate2; {install}").stderr


def test_the_launcher_runs_a_script_as_python_would(tmp_path):
    (tmp_path / "neighbour.py").write_text("import ctranslate2")
    script = tmp_path / "main.py"
    script.write_text(
        "import neighbour, sys; print(__name__, neighbour.ctranslate2.__name__, sys.argv[1:])"
    )
    result = python("-m", "latimer.ctranslate2", script, "-m", "x")
    assert result.stdout == "__main__ latimer.ctranslate2 ['-m', 'x']\n"
    assert "usage" in python("-m", "latimer.ctranslate2").stderr
