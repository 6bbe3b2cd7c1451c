"""The interpreter around the extension: threads, signals, forks, exits and imports."""

import json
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
def test_ctrl_c_stops_the_work_and_leaves_the_model_usable():
    script = ENDLESS.replace('print("working", flush=True)', "") + (
        "try:\n"
        "    print('working', flush=True)\n"
        "    list(results)\n"
        "except KeyboardInterrupt:\n"
        "    results.close()\n"
        f"    print(whisper.transcribe({str(SAMPLE)!r}).text)\n"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "working\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0].strip() == SENTENCE
        finally:
            child.kill()
    assert child.returncode == 0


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
    assert tops == {"latimer"}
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


def test_rocm_is_looked_for_in_the_wheels_that_python_would_import(tmp_path):
    name = "bin/amdhip64_7.dll" if os.name == "nt" else "lib/libamdhip64.so.7"
    runtime = tmp_path / "_rocm_sdk_core" / name
    runtime.parent.mkdir(parents=True)
    runtime.write_bytes(b"not a library")
    script = f"import sys; sys.path.append({str(tmp_path)!r}); import json, latimer; "
    result = python("-c", script + "print(json.dumps(latimer.survey()['drivers']))")
    [amd] = [driver for driver in json.loads(result.stdout) if driver["device"] == "hip"]
    if amd["gpus"]:
        pytest.skip("this machine's own ROCm comes first")
    assert f"{runtime} does not load" in amd["problem"]
