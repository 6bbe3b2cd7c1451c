"""`latimer.Whisper`."""

import io
import json
import logging
import pickle

import numpy as np
import pytest
from faster_whisper import decode_audio

import latimer
from material import DUBBED, FIXTURES, GERMAN, LONG, ROOT, SAMPLE, SENTENCE


def test_the_sequential_algorithm_gives_faster_whispers_segments(whisper):
    cases = json.loads((FIXTURES / "speech" / "expected.json").read_text(encoding="utf-8"))
    cases = [case for case in cases if case["file"].endswith(".flac") and case["beam_size"] == 5]
    assert len(cases) == 3
    for case in cases:
        segments = whisper.transcribe(
            ROOT / case["file"], task=case["task"], vad=False, batch_size=1, temperatures=[0]
        )
        assert segments.language == case["language"]
        assert segments.language_probability == pytest.approx(case["language_probability"], 1e-3)
        found = [(each.text, each.tokens, round(each.end, 2)) for each in segments]
        assert found == [(each["text"], each["tokens"], each["end"]) for each in case["segments"]]
        assert segments.duration == pytest.approx(case["duration"], abs=1e-3)
        assert segments.text == case["text"].strip()


def test_a_recording_is_a_path_bytes_a_file_or_samples(whisper):
    samples = decode_audio(str(SAMPLE))
    forms = [
        str(SAMPLE),
        SAMPLE.read_bytes(),
        io.BytesIO(SAMPLE.read_bytes()),
        (samples * 32768).astype(np.int16),
        np.stack([samples, samples], axis=1).astype(np.float64)[:, 0],
    ]
    results = whisper.transcribe_all(forms, language="en", short_context=True)
    assert [result.text for result in results] == [SENTENCE] * len(forms)
    assert whisper.transcribe(np.repeat(samples, 3), sample_rate=48_000).text == SENTENCE


def test_content_whose_index_comes_last_is_read(whisper):
    content = (FIXTURES / "audio" / "tone-index-last.m4a").read_bytes()
    assert whisper.transcribe(content).result().duration == pytest.approx(0.5, abs=0.03)


def test_the_language_or_the_track_chooses_among_tracks(whisper):
    assert whisper.transcribe(DUBBED).language == "de"
    for options in [{"language": "en"}, {"track": 2}, {"track": "English"}]:
        assert whisper.transcribe(DUBBED.read_bytes(), **options).text == SENTENCE


def test_no_audio_gives_no_text(whisper):
    assert whisper.transcribe(np.zeros(0, np.float32)).result().segments == []


def test_words_make_up_their_segment_and_subtitles(whisper):
    transcript = whisper.transcribe(SAMPLE, word_timestamps=True).result()
    [segment] = transcript.segments
    assert [word.text.strip() for word in segment.words] == SENTENCE.split()
    assert transcript.format("txt") == SENTENCE + "\n"
    cues = transcript.format("srt", max_words_per_line=7).strip().split("\n\n")
    assert " ".join(cue.splitlines()[2] for cue in cues) == SENTENCE
    assert len(cues) == 2
    assert pickle.loads(pickle.dumps(transcript)) == transcript


def test_a_bad_recording_does_not_stop_the_rest(whisper, tmp_path):
    recordings = [tmp_path / "absent.wav", GERMAN, b"<html>", tmp_path, np.zeros((2, 9)), SAMPLE]
    absent, german, page, folder, stereo, english = whisper.transcribe_all(recordings)
    assert isinstance(absent, FileNotFoundError)
    assert all(isinstance(error, ValueError) for error in (page, folder, stereo))
    assert (german.language, english.text) == ("de", SENTENCE)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_samples_that_are_no_sound_are_no_failure_of_the_device(whisper, value):
    [result] = whisper.transcribe_all([np.full(16_000, value)], vad=False, temperatures=[0])
    assert isinstance(result, latimer.Transcript | ValueError)


def test_a_closed_transcription_has_no_result(whisper):
    with whisper.transcribe(LONG, language="en") as segments:
        pass
    assert list(segments) == []
    with pytest.raises(RuntimeError, match="stopped"):
        segments.result()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"beam_size": 0}, ValueError, "beam size"),
        ({"beam_size": -1}, ValueError, "beam_size is out of range"),
        ({"beam_size": "5"}, TypeError, "beam_size"),
        ({"beams": 5}, TypeError, "no option"),
        ({"language": "klingon"}, ValueError, "unknown language"),
        ({"task": "sing"}, ValueError, "unknown task"),
        ({"track": 0}, ValueError, "unknown track"),
        ({"track": 2}, ValueError, "no audio track 2"),
        ({"channel": 2}, ValueError, "channel"),
        ({"max_duration": 1}, ValueError, "longer than"),
        ({"clips": [(2, 1)]}, ValueError, "out of order"),
    ],
)
def test_a_bad_option_is_named(whisper, options, error, words):
    with pytest.raises(error, match=words):
        whisper.transcribe(SAMPLE, **options)


def test_a_transcriber_opens_a_wav2vec2_and_refuses_what_it_cannot_honour():
    model = latimer.Transcriber(FIXTURES / "stacks" / "wav2vec2-group-hf", compute_type="float32")
    expected = json.loads((FIXTURES / "stacks" / "expected.json").read_bytes())["speech"][0]["text"]
    assert model.transcribe(SAMPLE, chunk_length=1.2, vad=False, batch_size=1).text == expected
    with pytest.raises(ValueError, match="beam_size"):
        model.transcribe(SAMPLE, beam_size=2)


def test_a_transcriber_opens_a_parakeet_and_times_its_words():
    model = latimer.Transcriber(FIXTURES / "parakeet" / "tdt")
    transcript = model.transcribe(SAMPLE, hotwords="abc", word_timestamps=True).result()
    words = [word.text for segment in transcript.segments for word in segment.words]
    assert "".join(words).strip() == transcript.text != ""
    with pytest.raises(ValueError, match="beam size"):
        model.transcribe(SAMPLE, beam_size=2)


def test_every_documented_option_is_taken(whisper):
    unset = dict.fromkeys(latimer.TranscribeOptions.__annotations__)
    assert whisper.transcribe(SAMPLE, **unset).text == SENTENCE
    with pytest.raises(TypeError) as refusal:
        whisper.transcribe(SAMPLE, other=1)
    assert set(str(refusal.value).split("choose from ")[1].split(", ")) <= unset.keys()


@pytest.mark.parametrize(
    ("model", "options", "error", "words"),
    [
        ("no such model", {}, OSError, "there is no model"),
        (FIXTURES / "translation" / "t5-hf", {}, OSError, "text model"),
        ("tiny", {"device": "tpu"}, ValueError, "unknown device"),
        ("tiny", {"device": "cpu", "compute_type": "float16"}, RuntimeError, "float16"),
    ],
)
def test_a_model_that_cannot_load_says_why(model, options, error, words):
    with pytest.raises(error, match=words):
        latimer.Whisper(model, **options)


def test_a_model_that_is_not_in_the_cache_is_not_fetched_if_told(tmp_path):
    with pytest.raises(OSError, match="whisper-tiny"):
        latimer.Whisper("tiny", cache_dir=tmp_path, local_files_only=True)


def test_each_transcript_has_its_own_warnings_and_so_has_its_json(whisper, tmp_path):
    (cut := tmp_path / "cut.flac").write_bytes(SAMPLE.read_bytes()[:40_000])
    damaged, sound = whisper.transcribe_all([cut, SAMPLE], language="en")
    [warning] = damaged.warnings
    assert "cut.flac ends at" in warning and sound.warnings == []
    assert json.loads(damaged.format("json"))["warnings"] == [warning]
    assert "warnings" not in json.loads(sound.format("json"))

    del sound.warnings
    assert pickle.loads(pickle.dumps(sound)).warnings == []
    [warning] = whisper.transcribe(np.zeros(160), hotwords="word " * 500).warnings
    assert "hotwords" in warning


def test_warnings_reach_logging(whisper, caplog):
    with caplog.at_level(logging.WARNING, "latimer"):
        whisper.transcribe(np.zeros(160), hotwords="word " * 500).result()
    assert "hotwords" in caplog.text


def test_speakers_label_segments_and_words_and_a_script_is_timed():
    model = latimer.Transcriber("tiny", speaker_model=FIXTURES / "speakers" / "model")
    result = model.transcribe(SAMPLE, speakers=1, speaker_names=["Ada"]).result()
    assert {word.speaker for segment in result.segments for word in segment.words} == {"Ada"}
    assert result.format("txt") == f"[Ada] {SENTENCE}\n"
    assert result.format("rttm", recording_name="talk").startswith("SPEAKER talk 1 ")
    with pytest.raises(ValueError, match="speakers"):
        model.transcribe(SAMPLE, speakers="3-2")
    aligned = model.transcribe(SAMPLE, script=f"{SENTENCE} And hats.")
    assert [segment.unspoken for segment in aligned] == [False, True]
