"""`latimer.ray`, on a cluster that these tests start on this machine."""

import os
import shutil
import signal

import numpy as np
import psutil
import pytest
import ray
from faster_whisper import decode_audio
from huggingface_hub.constants import HF_HOME

import latimer.ray
from material import DUBBED, FIXTURES, SAMPLE, SENTENCE, T5, TO_GERMAN

QUICK = {"options": {"language": "en", "short_context": True}, "load": {"compute_type": "float32"}}
# What Transformers makes of the sentence with t5-small, greedily and in float32.
TRANSLATION = "Der Morgenzug verlässt den Bahnhof früh, also bitte ein warmes Fell mitbringen."


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray asks the clouds' metadata services where it is, statistics or not.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(home))
        # One more processor than two actors take, so that Ray can still read their input.
        ray.init(
            "local", num_cpus=3, num_gpus=1, include_dashboard=False, object_store_memory=200 << 20
        )
        yield
        ray.shutdown()


def actors():
    """Return the processes of this cluster that transcribe."""
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            if "Transcriber" in " ".join(child.cmdline()):
                found.append(child)
        except psutil.Error:
            pass
    return found


def test_a_folder_gives_a_film_of_any_name_in_the_language_and_counts_the_rest(tmp_path, caplog):
    shutil.copy(DUBBED, tmp_path / "film")
    (tmp_path / "notes.txt").write_text("not a recording")
    files = latimer.ray.recordings(tmp_path)
    assert "passed over 1 " in caplog.text
    [row] = latimer.ray.transcribe(files, "tiny", actors=1, **QUICK).take_all()
    assert (row["path"], row["text"]) == (str(tmp_path / "film"), SENTENCE)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_every_file_has_one_result_though_a_worker_is_killed(tmp_path):
    good = [tmp_path / f"part {index % 3}" / f"{index}.flac" for index in range(46)]
    for path in good:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(SAMPLE, path)
    bad = [tmp_path / "empty.wav", tmp_path / "page.mp3"]
    for path, content in zip(bad, [b"", b"<html></html>"], strict=True):
        path.write_bytes(content)
    (tmp_path / "notes.txt").write_text("not a recording")
    shutil.copy(SAMPLE, tmp_path / ".hidden.flac")

    files = latimer.ray.recordings(tmp_path)
    dataset = latimer.ray.transcribe(files, "tiny", actors=2, **QUICK)
    rows, victim = [], None
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        rows += batch.to_pylist()
        if victim is None:
            victim, _ = actors()
            victim.send_signal(signal.SIGKILL)
            done_by_then = len(rows)

    assert done_by_then < len(good) / 2
    assert sorted(row["path"] for row in rows) == sorted(map(str, good + bad))
    for row in rows:
        if row["path"].endswith(".flac"):
            assert (row["text"], row["language"], row["error"]) == (SENTENCE, "en", None)
            assert row["segments"][0]["text"].strip() == SENTENCE
        else:
            assert row["text"] is None
            assert row["path"] in row["error"]


def test_contents_are_transcribed_and_then_translated_with_their_errors():
    contents = [SAMPLE.read_bytes(), b"junk", None]
    dataset = ray.data.from_items([{"id": n, "bytes": each} for n, each in enumerate(contents)])
    dataset = latimer.ray.transcribe(dataset, "tiny", column="bytes", actors=1, **QUICK)
    options, exact = {"source_prefix": TO_GERMAN, "beam_size": 1}, QUICK["load"]
    dataset = latimer.ray.translate(dataset, T5, options=options, load=exact, actors=1)
    good, junk, absent = sorted(dataset.take_all(), key=lambda row: row["id"])
    assert "bytes" not in good
    assert (good["text"], good["truncated"], good["error"]) == (SENTENCE, False, None)
    assert good["translation"] == TRANSLATION
    assert (junk["translation"], absent["error"]) == (None, "the row has no bytes")
    assert "the recording" in junk["error"]


def test_a_parakeet_gives_the_text_that_it_gives_without_ray():
    model = str(FIXTURES / "parakeet" / "ctc")
    dataset = ray.data.from_items([{"bytes": SAMPLE.read_bytes()}])
    [row] = latimer.ray.transcribe(dataset, model, column="bytes", actors=1).take_all()
    assert row["text"] == latimer.Transcriber(model).transcribe(SAMPLE).text != ""


def test_samples_are_transcribed():
    samples = decode_audio(str(SAMPLE))
    dataset = ray.data.from_items([{"audio": samples}, {"audio": samples[:800]}])
    rows = latimer.ray.transcribe(dataset, "tiny", column="audio", actors=1, **QUICK)
    assert sorted(row["text"] for row in rows.take_all()) == ["", SENTENCE]


def test_each_row_of_samples_has_its_own_rate():
    rates = [8_000, 44_100]
    items = [{"audio": decode_audio(str(SAMPLE), rate), "sample_rate": rate} for rate in rates]
    items += [{"audio": items[0]["audio"], "sample_rate": rate} for rate in (0, None)]
    dataset = ray.data.from_items(items, override_num_blocks=1)
    rows = latimer.ray.transcribe(dataset, "tiny", column="audio", actors=1, **QUICK).take_all()
    by_rate = {row["sample_rate"]: row for row in rows}
    seconds = len(items[0]["audio"]) / 8_000
    for rate in rates:
        assert by_rate[rate]["text"] == SENTENCE
        assert by_rate[rate]["duration"] == pytest.approx(seconds, abs=0.01)
    assert all(f"no sample rate of {rate}" in by_rate[rate]["error"] for rate in (0, None))


def test_the_rows_of_read_audio_are_mixed_or_split_by_channel():
    speech = decode_audio(str(SAMPLE), 22_050)
    # Channels by samples, as `read_audio` has them. It needs soundfile, so the row is made here.
    row = {"amplitude": np.stack([np.zeros_like(speech), speech]), "sample_rate": 22_050}
    for channel, label in [("mix", None), ("split", 2)]:
        settings = {**QUICK, "options": {**QUICK["options"], "channel": channel}}
        dataset = latimer.ray.transcribe(ray.data.from_items([row]), "tiny", actors=1, **settings)
        [result] = dataset.take_all()
        assert (result["text"], result["segments"][0]["channel"]) == (SENTENCE, label)
        assert result["duration"] == pytest.approx(len(speech) / 22_050, abs=0.01)


def test_an_actor_that_is_given_a_gpu_needs_it_and_uses_it(radeons):
    marian, settings = FIXTURES / "translation" / "marian-hf", {"max_length": 4}
    exact = {"compute_type": "float32"}

    def translate(variables):
        return latimer.ray.translate(
            ray.data.from_items([{"text": "The house"}]),
            marian,
            options=settings,
            load=exact,
            actors=1,
            num_gpus=1,
            runtime_env={"env_vars": variables},
        ).take_all()

    expected = latimer.Translator(marian, device="cpu", **exact).translate("The house", **settings)
    assert [row["translation"] for row in translate(radeons)] == [expected.text]
    if not any(driver["gpus"] for driver in latimer.survey()["drivers"]):
        with pytest.raises(Exception, match="no GPU can be used"):
            translate({})


def test_a_bad_option_ends_the_job_instead_of_filling_it_with_errors():
    files = ray.data.from_items([{"path": str(SAMPLE)}])
    with pytest.raises(Exception, match="unknown language"):
        latimer.ray.transcribe(files, "tiny", options={"language": "klingon"}, actors=1).take_all()


def test_a_bad_folder_or_device_is_refused_at_once(tmp_path):
    with pytest.raises(FileNotFoundError):
        latimer.ray.recordings(tmp_path / "absent")
    with pytest.raises(ValueError, match="no recording"):
        latimer.ray.recordings(tmp_path)
    with pytest.raises(ValueError, match="num_gpus"):
        latimer.ray.transcribe(ray.data.range(1), load={"device": "cuda"})


def test_segments_have_their_speakers():
    settings = {
        "options": {"speaker_names": ["Ada"]},
        "load": {"speaker_model": FIXTURES / "speakers" / "model"},
    }
    rows = ray.data.from_items([{"path": str(SAMPLE)}])
    [result] = latimer.ray.transcribe(rows, "tiny", actors=1, **settings).take_all()
    assert result["segments"][0]["speaker"] == "Ada"
