"""Compares the command's text and word times with faster-whisper's, in float32."""

import argparse
import json
import subprocess
from pathlib import Path

from faster_whisper import WhisperModel

FLAGS = "--device cpu --compute-type float32 --language en --beam-size 5 --temperature 0"
FLAGS += " --vad off --batch-size 1 --word-timestamps --output-format json --quiet"
UTTERANCES = 20


def main() -> None:
    """Print each difference, and then the counts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latimer", help="the command")
    parser.add_argument("model", help="a hub id, for Latimer")
    parser.add_argument("converted", help="its conversion by CTranslate2, for faster-whisper")
    parser.add_argument("recordings", type=Path, help="a folder with a refs.tsv")
    options = parser.parse_args()
    lines = (options.recordings / "refs.tsv").read_text(encoding="utf-8").splitlines()
    spread = [lines[index * len(lines) // UTTERANCES] for index in range(UTTERANCES)]
    files = [options.recordings / line.split("\t")[0] for line in spread]
    command = [options.latimer, "transcribe", "--model", options.model, *FLAGS.split(), *files]
    found = {
        it["source"]: it for it in map(json.loads, subprocess.check_output(command).splitlines())
    }

    peer, same = WhisperModel(options.converted, "cpu", compute_type="float32"), 0
    gaps: list[float] = []
    for file in files:
        segments, _ = peer.transcribe(str(file), "en", temperature=0, word_timestamps=True)
        theirs = [word for segment in segments for word in segment.words]
        ours = [word for segment in found[str(file)]["segments"] for word in segment["words"]]
        texts = "".join(word["word"] for word in ours), "".join(word.word for word in theirs)
        if texts[0] != texts[1]:
            print(file.name, *texts, sep="\n", flush=True)
            continue
        same += 1
        pairs = zip(ours, theirs, strict=True)
        gaps += [max(abs(a["start"] - b.start), abs(a["end"] - b.end)) for a, b in pairs]
    close = sum(gap < 0.0405 for gap in gaps)
    print(f"{options.model}: {same} of {len(files)} texts are identical.")
    print(
        f"{close} of their {len(gaps)} words are within 40 ms; the widest gap is {max(gaps):.2f} s."
    )


if __name__ == "__main__":
    main()
