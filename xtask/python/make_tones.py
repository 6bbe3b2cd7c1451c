"""Writes tests/fixtures/audio: one tone, in each encoding that a test cannot write by itself."""

from dataclasses import dataclass, field

import av
import numpy as np
import soundfile
from numpy.typing import NDArray

import recording
from layout import FIXTURES

MONO, STEREO = (0.5,), (0.7, 0.3)
SURROUND = (0.7, 0.3, 0.6, 0.0, 0.4, 0.2)
LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}
FAST_START = {"movflags": "faststart"}
# Short pages, clusters and fragments let a test damage one and keep others.
PAGES = {"page_duration": "60000"}
CLUSTERS = {"cluster_time_limit": "100"}
FRAGMENTS = {"movflags": "empty_moov+default_base_moof+delay_moov", "frag_duration": "100000"}
VOICE = {"application": "voip"}


@dataclass
class Tone:
    """A file with chosen options, and perhaps a picture. Without a codec it has no sound."""

    name: str
    codec: str | None
    rate: int
    bit_rate: int | None = None
    gains: tuple[float, ...] = MONO
    muxer: dict[str, str] = field(default_factory=dict)
    encoder: dict[str, str] = field(default_factory=dict)
    has_video: bool = False
    start: float = 0.0


TONES = [
    Tone("tone.aac", "aac", 16_000, 32_000),
    Tone("tone.mp2", "mp2", 16_000, 48_000),
    Tone("tone-ima4.aiff", "adpcm_ima_qt", 16_000),
    Tone("tone-alac.caf", "alac", 8_000),
    Tone("tone-index-last.m4a", "aac", 44_100, 48_000),
    Tone("tone-alac.m4a", "alac", 8_000, muxer=FAST_START),
    Tone("tone-opus.mp4", "libopus", 48_000, 32_000, muxer=FAST_START),
    Tone("tone-video.mp4", "aac", 48_000, 48_000, muxer=FAST_START, has_video=True),
    Tone("tone-fragments.mp4", "aac", 48_000, 48_000, muxer=FRAGMENTS, has_video=True),
    Tone("tone-pcm.mov", "pcm_s16le", 8_000, muxer=FAST_START, has_video=True),
    Tone("tone-vorbis.ogg", "vorbis", 44_100, None, STEREO, PAGES, {"strict": "experimental"}),
    Tone("tone-flac.oga", "flac", 8_000, muxer=PAGES),
    Tone("tone-silk.opus", "libopus", 16_000, 16_000, MONO, PAGES, VOICE),
    Tone("tone-hybrid.opus", "libopus", 48_000, 28_000, MONO, PAGES, VOICE),
    Tone("tone-celt.opus", "libopus", 48_000, 48_000, STEREO, PAGES, {"application": "lowdelay"}),
    Tone("tone-opus.webm", "libopus", 48_000, 32_000, muxer=CLUSTERS),
    Tone("tone-video.mkv", "libmp3lame", 16_000, 48_000, muxer=CLUSTERS, has_video=True),
    Tone("late.mp4", "aac", 16_000, 32_000, has_video=True, start=0.25),
    Tone("late.mkv", "flac", 8_000, has_video=True, start=0.25),
    Tone("surround.m4a", "aac", 16_000, 96_000, SURROUND, FAST_START),
    Tone("surround.opus", "libopus", 48_000, 96_000, SURROUND),
    Tone("ac3.mp4", "ac3", 32_000, 32_000),
    Tone("mute.mp4", None, 8_000, has_video=True),
    Tone("mute.mkv", None, 8_000, has_video=True),
]


def tone(rate: int, gains: tuple[float, ...]) -> NDArray[np.float32]:
    """Return half a second at 440 Hz, with one row for each gain."""
    wave = np.sin(2 * np.pi * 440 * np.arange(rate // 2) / rate)
    return np.outer(gains, wave).astype(np.float32)


def write(spec: Tone) -> None:
    """Write one of `TONES`."""
    path = FIXTURES / "audio" / spec.name
    with av.open(str(path), "w", options={"fflags": "+bitexact", **spec.muxer}) as container:
        packets = []
        if spec.has_video:
            video = container.add_stream("mpeg4", rate=10)
            video.width = video.height = 16
        if spec.codec is not None:
            layout = LAYOUTS[len(spec.gains)]
            audio = container.add_stream(spec.codec, spec.rate, spec.encoder, layout=layout)
            if spec.codec in ("alac", "flac"):
                audio.format = "s16" if spec.codec == "flac" else "s16p"
            if spec.bit_rate is not None:
                audio.bit_rate = spec.bit_rate
            sound = av.AudioFrame.from_ndarray(tone(spec.rate, spec.gains), "fltp", layout)
            sound.sample_rate = spec.rate
            sound.pts = round(spec.start * spec.rate)
            packets += [*audio.encode(sound), *audio.encode(None)]
        if spec.has_video:
            for index in range(5):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
                picture.pts = index
                packets += video.encode(picture)
            packets += video.encode(None)
        container.mux(packets)


def main() -> None:
    """Write the files. Except in surround sound, their channels have a mean amplitude of 0.5."""
    for name, codec, rate, gains, bit_rate in [
        ("tone-44100-stereo.flac", "flac", 44_100, STEREO, None),
        ("tone-44100-stereo.mp3", "libmp3lame", 44_100, STEREO, 96_000),
        ("tone-16000.mp3", "libmp3lame", 16_000, MONO, 48_000),
        ("tone-8000.mp3", "libmp3lame", 8_000, MONO, 32_000),
        ("tone-a-law.wav", "pcm_alaw", 8_000, MONO, None),
        ("tone-mu-law.wav", "pcm_mulaw", 8_000, MONO, None),
        ("tone-ima-adpcm.wav", "adpcm_ima_wav", 16_000, STEREO, None),
        ("tone-ms-adpcm.wav", "adpcm_ms", 16_000, MONO, None),
        ("tone-g722.wav", "g722", 16_000, MONO, None),
        ("tone-g726.wav", "g726", 8_000, MONO, 24_000),
    ]:
        path = FIXTURES / "audio" / name
        recording.write(path, tone(rate, gains), rate, codec, bit_rate=bit_rate)
    # FFmpeg has no encoder of its own for this.
    soundfile.write(FIXTURES / "audio" / "tone-gsm.wav", tone(8_000, MONO)[0], 8_000, "GSM610")
    for spec in TONES:
        write(spec)


if __name__ == "__main__":
    main()
