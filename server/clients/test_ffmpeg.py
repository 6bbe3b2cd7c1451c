"""Recordings that go through the user's FFmpeg."""

import json
import os
import re
import shutil
import socket
import subprocess

import openai
import pytest

from serving import ROOT, SAMPLE, SENTENCE, serve

FFMPEG, SOX = shutil.which("ffmpeg"), shutil.which("sox")
GERMAN = ROOT / "tests/fixtures/speech/german.flac"
COMMAND = [os.environ["LATIMER"], "transcribe", "--device", "cpu", "--model", "tiny", "-f", "json"]
PICTURE = ["-f", "lavfi", "-i", "color=size=32x32:rate=10:duration=20"]
ENCODINGS = {
    "a.ac3": ["-ar", "48000"],
    "b.eac3": ["-ar", "48000", "-ac", "6"],
    "c.dts": ["-ar", "48000", "-strict", "-2"],
    "d.wma": [],
    "e.avi": ["-c:a", "mp2", "-ar", "32000"],
    "f.flv": ["-c:a", "aac"],
    "g.ts": ["-ar", "48000"],
    "h.mkv": ["-c:a", "ac3", "-ar", "48000"],
    "i.mp4": ["-c:a", "eac3", "-ar", "48000"],
    "j.tta": [],
    "-y file:%d.au": [],
}

pytestmark = pytest.mark.skipif(not (FFMPEG and SOX), reason="no FFmpeg or no SoX")


def encode(path, *flags):
    subprocess.run([FFMPEG, "-v", "error", *flags, f"file:{path}"], check=True)
    return path


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, **options)


def words(text):
    return re.findall(r"\w+", text.lower())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for name, flags in ENCODINGS.items():
        encode(folder / name, "-i", SAMPLE, *flags)
    # Debian's FFmpeg has no encoder for this.
    subprocess.run(
        [SOX, SAMPLE, "-C", "7", "-r", "8000", "-t", "amr-nb", folder / "phone.amr"], check=True
    )
    return folder


def test_each_format_gives_the_text_of_its_wav_without_a_warning(folder, tmp_path):
    names = sorted(path.name for path in folder.iterdir())
    wavs = [
        encode(tmp_path / f"{index}.wav", "-i", f"file:{folder / name}")
        for index, name in enumerate(names)
    ]
    result = run("--language", "en", "--", *names, *wavs, cwd=folder)
    assert result.returncode == 0 and b"warning" not in result.stderr, result.stderr
    texts = [words(json.loads(line)["text"]) for line in result.stdout.splitlines()]
    assert texts[: len(names)] == texts[len(names) :] and len(texts) == 2 * len(ENCODINGS) + 2
    assert all(text[-2:] == ["warm", "coat"] for text in texts)


@pytest.mark.parametrize("name", ["g.ts", "h.mkv"])
def test_a_pipe_is_read_from_its_start(folder, name):
    assert (
        json.loads(run("-", input=(folder / name).read_bytes()).stdout)["text"].strip() == SENTENCE
    )


def test_a_broadcasts_tracks_are_chosen_by_language_and_keep_the_pictures_clock(tmp_path):
    inputs = [
        *PICTURE,
        "-i",
        GERMAN,
        "-itsoffset",
        "3",
        "-i",
        SAMPLE,
        "-map",
        "0",
        "-map",
        "1",
        "-map",
        "2",
    ]
    tags = ["-metadata:s:a:0", "language=ger", "-metadata:s:a:1", "language=eng"]
    file = encode(tmp_path / "news.ts", *inputs, *tags, "-c:a", "ac3", "-ar", "48000")
    result = run(file, SAMPLE, "--language", "en", "--word-timestamps")
    late, plain = (json.loads(line)["segments"][0]["words"] for line in result.stdout.splitlines())
    assert b"reading audio track 2 of these: 1 (ger), 2 (eng)" in result.stderr
    assert late[3]["end"] - plain[3]["end"] == pytest.approx(3, abs=0.1)
    assert json.loads(run(file).stdout)["language"] == "de"
    assert b"it has no audio track 3" in run(file, "--track", "3").stderr


def test_lost_packets_get_a_warning_and_later_words_keep_their_times(tmp_path):
    loop = ["-stream_loop", "2", "-i", SAMPLE, "-c:a", "ac3", "-ar", "48000"]
    whole = encode(tmp_path / "whole.ts", *loop)
    packets = len(data := whole.read_bytes()) // 188
    (cut := tmp_path / "cut.ts").write_bytes(
        data[: packets * 4 // 10 * 188] + data[packets // 2 * 188 :]
    )
    before, after = map(json.loads, run(whole, cut).stdout.splitlines())
    (warning,) = after["warnings"]
    assert 5 < float(re.search(r"damaged at ([\d.]+) s", warning)[1]) < 8.5
    assert after["duration"] == pytest.approx(before["duration"], abs=0.1)


def test_a_playlist_opens_neither_another_file_nor_a_server(folder, tmp_path):
    os.mkfifo(other := tmp_path / "other.ts")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        files = []
        for target in [other.name, other, folder / "g.ts", url]:
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:5,\n{target}\n#EXT-X-ENDLIST\n"
            for text in [playlist, f"ffconcat version 1.0\nfile '{target}'\n"]:
                for suffix in ["m3u8", "avi"]:
                    files.append(tmp_path / f"{len(files)}.{suffix}")
                    files[-1].write_text(text)
        # Opening the named pipe would wait for ever.
        result = run(*files, cwd=tmp_path, timeout=300)
        assert (result.returncode, result.stdout) == (1, b"")
        assert result.stderr.count(b"not a recording in any known format") == len(files)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_without_ffmpeg_the_error_says_what_to_install(folder):
    result = run(folder / "h.mkv", env=os.environ | {"PATH": ""})
    assert result.returncode == 1 and b"the AC-3 codec needs FFmpeg; install" in result.stderr


def test_a_server_uses_it_only_if_its_operator_asks(client, folder):
    with pytest.raises(openai.BadRequestError, match="not supported"):
        client.audio.transcriptions.create(model="-", file=folder / "i.mp4")
    with serve(
        "--http", "127.0.0.1:0", "--model", "tiny", "--ffmpeg", "--log-transcripts"
    ) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        assert client.audio.transcriptions.create(model="-", file=folder / "i.mp4").text == SENTENCE
    assert f'http heard "{SENTENCE}" with tiny' in "".join(server.log)
