//! `latimer transcribe`, run as a user runs it.

mod devices;
mod files;
mod origins;

use std::fs;

use serde_json::Value;

use crate::{LATIMER, Run, run};

const SAMPLE: &str = "../samples/speech.flac";
const SENTENCE: &str = "The morning train leaves the station early, so please bring a warm coat.";
const TOY: &str = "../tests/fixtures/whisper/hf-80";
/// A random model, which is quick and gives each recording a text of its own.
const WAV2VEC2: &str = "../tests/fixtures/stacks/wav2vec2-group-hf";

fn transcribe(arguments: &[&str]) -> Run {
    run(LATIMER, &[&["transcribe"], arguments].concat(), "")
}

#[test]
fn text_goes_to_standard_output_and_the_device_to_standard_error() {
    let run = transcribe(&[SAMPLE, "--model", "tiny"]);
    assert_eq!((run.status, run.out), (0, format!("{SENTENCE}\n")));
    assert!(run.err.contains("Using CPU") && run.err.contains("int8"), "{}", run.err);
}

#[test]
fn json_has_the_fields_of_openai_whisper() {
    let run = transcribe(&[SAMPLE, "--model", "openai/whisper-tiny", "--output-format", "json"]);
    let json: Value = serde_json::from_str(&run.out).unwrap();
    let keys = |value: &Value| {
        value.as_object().unwrap().keys().cloned().collect::<std::collections::BTreeSet<_>>()
    };
    let set = |names: &str| names.split(' ').map(str::to_owned).collect();
    assert_eq!(keys(&json), set("text segments language source duration model"));
    assert_eq!(
        keys(&json["segments"][0]),
        set(
            "id seek start end text tokens temperature avg_logprob compression_ratio no_speech_prob"
        )
    );
    assert_eq!((&json["text"], &json["language"]), (&format!(" {SENTENCE}").into(), &"en".into()));
}

#[test]
fn damage_is_printed_once_and_is_in_the_json() {
    let folder = tempfile::tempdir().unwrap();
    let cut = folder.path().join("cut.flac");
    fs::write(&cut, &fs::read(SAMPLE).unwrap()[..50_000]).unwrap();
    for model in ["tiny", WAV2VEC2] {
        let run = transcribe(&[cut.to_str().unwrap(), "--model", model, "-f", "json"]);
        let json: Value = serde_json::from_str(&run.out).unwrap();
        let [warning] = &json["warnings"].as_array().unwrap()[..] else { panic!("{json}") };
        let warning = warning.as_str().unwrap();
        assert!(warning.contains("cut.flac ends at"), "{warning}");
        assert_eq!((run.status, run.err.matches(warning).count()), (0, 1), "{}", run.err);
    }
}

#[test]
fn each_mistake_gets_one_line_that_names_it() {
    let mistakes: [(&[&str], i32, &str); 14] = [
        (&["--model", TOY, "--language", "xx"], 2, "unknown language \"xx\""),
        (&["--model", TOY, "--beam-size", "0"], 2, "beam size"),
        (&["--model", TOY, "--temperature", "0,-1"], 2, "temperature"),
        (&["--beam-size", "-1"], 2, "--beam-size"),
        (&["--threads", "0"], 2, "--threads"),
        (&["--task", "summarise"], 2, "translate"),
        (&["--device", "tpu"], 2, "cuda"),
        (&["--output-format", "docx"], 2, "json"),
        (&["--model", TOY, "--device", "cuda"], 1, "NVIDIA"),
        (&["--model", TOY, "--device", "hip"], 1, "AMD"),
        (&["--model", "bsae"], 1, "base.en"),
        (&["--model", "../samples"], 1, "not a model"),
        (&["--model", SAMPLE], 1, "not a directory"),
        (&["--model", TOY, "--output-dir", SAMPLE], 1, "cannot create"),
    ];
    for (arguments, status, cause) in mistakes {
        transcribe(&[&[SAMPLE], arguments].concat()).assert_refused(status, cause);
    }
}

#[test]
fn standard_input_takes_openai_whispers_spellings() {
    let flags = "transcribe --model tiny --output_format=json --word_timestamps True --beam_size 1 \
                 --logprob_threshold None --condition_on_previous_text False --suppress_tokens -1,7 -";
    let run = run(LATIMER, &Vec::from_iter(flags.split_whitespace()), fs::read(SAMPLE).unwrap());
    let json: Value = serde_json::from_str(&run.out).expect(&run.err);
    assert_eq!(json["segments"][0]["words"][1]["word"], " morning");
    assert_eq!(json["text"].as_str().unwrap().trim(), SENTENCE);
}

#[test]
fn a_wav2vec2_writes_each_format_and_refuses_whispers_flags() {
    let flags = [
        "transcribe",
        "--model",
        "../tests/fixtures/stacks/wav2vec2-group-hf",
        "../samples/speech.flac",
    ];
    let transcribed = |more: &[&str]| crate::run(crate::LATIMER, &[&flags, more].concat(), "");
    let expected: serde_json::Value =
        serde_json::from_str(include_str!("../../../../tests/fixtures/stacks/expected.json"))
            .unwrap();
    let json = transcribed(&[
        "--compute-type",
        "float32",
        "--chunk-length",
        "1.2",
        "--vad=off",
        "--batch-size=1",
        "-f",
        "json",
        "--language",
        "en",
    ])
    .out;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["text"].as_str().map(str::trim), expected["speech"][0]["text"].as_str());
    assert!(json["language"] == "en" && json["segments"][0]["words"].is_null());
    assert!(
        transcribed(&["-f", "srt", "--max-words-per-line", "1"]).out.contains("\n\n2\n00:00:0")
    );
    transcribed(&["--beam-size", "3"]).assert_refused(2, "does not support --beam-size");
}
