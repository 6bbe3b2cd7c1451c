//! `latimer render`.

use std::fs;

use crate::{LATIMER, Run, run};

/// With openai-whisper's fields and order, as an editor on Windows saves it. "Tuesday" is an edit.
const SAVED: &str =
    "\u{feff}{\"text\": \" See you Monday.\", \"segments\": [{\"id\": 0, \"seek\": 0,\r
    \"start\": 1.0, \"end\": 3.0, \"text\": \" See you Tuesday.\", \"tokens\": [50364, 3008],\r
    \"temperature\": 0.0, \"avg_logprob\": -0.25, \"compression_ratio\": 0.7,\r
    \"no_speech_prob\": 1.5e-11, \"words\": [\r
    {\"word\": \" See\", \"start\": 1.0, \"end\": 1.5, \"probability\": 0.9},\r
    {\"word\": \" you\", \"start\": 1.5, \"end\": 2.0, \"probability\": 0.9},\r
    {\"word\": \" Monday.\", \"start\": 2.25, \"end\": 3.0, \"probability\": 0.9}]}],\r
    \"language\": \"en\"}";

fn render(arguments: &[&str], json: &str) -> Run {
    run(LATIMER, &[&["render"], arguments].concat(), json)
}

#[test]
fn an_edited_transcript_is_corrected_and_keeps_its_times() {
    let folder = tempfile::tempdir().unwrap();
    let glossary = folder.path().join("glossary.txt");
    fs::write(&glossary, "see you => until\n").unwrap();
    let flags = ["-", "-f", "vtt", "--max-words-per-line", "1", "--replace"];
    let done = render(&[&flags[..], &[glossary.to_str().unwrap()]].concat(), SAVED);
    let expected =
        "WEBVTT\n\n00:01.000 --> 00:02.000\nUntil\n\n00:02.250 --> 00:03.000\nTuesday.\n\n";
    assert_eq!((done.status, &*done.out), (0, expected), "{}", done.err);
    assert!(done.err.contains("1 edited segment"), "{}", done.err);
    assert_eq!(render(&["-", "-f", "md"], SAVED).out, "**0:01** See you Tuesday.\n");
}

#[test]
fn what_is_not_a_transcript_is_refused_and_the_input_is_never_replaced() {
    render(&["-"], "").assert_refused(1, "not a JSON transcript");
    render(&["-"], r#"{"text": "a"}"#).assert_refused(1, "missing field `segments`");
    render(&["-"], &SAVED.replace("\"end\": 1.5", "\"end\": 0.5"))
        .assert_refused(1, "the segment at 1 s");
    render(&["none.json"], "").assert_refused(1, "cannot read none.json");

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("talk.json");
    let (name, json) = (path.to_str().unwrap(), SAVED.replace("Tuesday", "Monday"));
    fs::write(&path, &json).unwrap();
    assert_ne!(render(&[name, "-f", "srt", "--out", name], "").status, 0);
    assert_eq!(fs::read_to_string(&path).unwrap(), json);

    fs::write(&path, "a => b").unwrap();
    assert_ne!(render(&["-", "--replace", name, "--out", name], &json).status, 0);
    assert_eq!(fs::read_to_string(&path).unwrap(), "a => b");
}

/// Commit 29971c2 wrote the file, with
/// `latimer transcribe --model tiny --word-timestamps -f json samples/speech.flac`.
#[test]
fn a_released_transcript_opens_whole() {
    let saved = include_str!("released.json");
    let parse = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    assert_eq!(parse(&render(&["-", "-f", "json"], saved).out), parse(saved));
    let text = "The morning train leaves the station early, so please bring a warm coat.\n";
    assert_eq!(render(&["-", "-f", "txt"], saved).out, text);
}
