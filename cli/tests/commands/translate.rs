//! `latimer translate`. The sentences' translations are Transformers', with t5-small and a beam of 4.

use std::fs;

use tempfile::TempDir;

use crate::{LATIMER, Run, converse, run};

const T5: [&str; 7] = [
    "translate",
    "--model",
    "google-t5/t5-small",
    "--source-prefix",
    "translate English to German: ",
    "--compute-type",
    "float32",
];
const HOUSE: [&str; 2] = ["The house is wonderful.", "Das Haus ist wunderbar."];
const TRAIN: [&str; 2] = ["I like trains.", "Ich mag Züge."];
const MARIAN: &str = "../tests/fixtures/translation/marian-hf";
const NLLB: &str = "../tests/fixtures/translation/nllb-hf";

fn translate(model: &str, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    run(LATIMER, &[&["translate", "--model", model], arguments].concat(), input)
}

#[test]
fn a_file_from_windows_keeps_its_lines_and_its_paragraphs_keep_their_sentences() {
    let scratch = TempDir::new().unwrap();
    let file = scratch.path().join("text.txt");
    fs::write(&file, format!("\u{feff}{}\r\n\r\n \t\r\n{} {}", HOUSE[0], TRAIN[0], HOUSE[0]))
        .unwrap();
    let path = file.to_str().unwrap();
    let run = run(LATIMER, &[&T5[..], &["--src", path, "--out", path]].concat(), "");
    assert_eq!((run.status, run.out.as_str()), (0, ""), "{}", run.err);
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        format!("{}\n\n\n{} {}\n", HOUSE[1], TRAIN[1], HOUSE[1])
    );
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 1);
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    assert_eq!(converse(LATIMER, &T5, &[HOUSE[0], "", TRAIN[0]]), [HOUSE[1], "", TRAIN[1]]);
}

#[test]
fn invalid_utf_8_is_reported_with_its_line_after_the_lines_before_it() {
    let run = translate(MARIAN, &[], b"one\ntwo\ncaf\xE9\nfour\n");
    assert_eq!((run.status, run.out.lines().count()), (1, 2));
    assert!(run.err.contains("line 3: invalid UTF-8"), "{}", run.err);
}

#[test]
fn truncation_is_reported_with_its_line() {
    let run = translate(MARIAN, &["--no-split"], format!("\n{}\n", "word ".repeat(2000)));
    assert_eq!((run.status, run.out.lines().count()), (0, 2));
    assert!(run.err.contains("line 2: a sentence is too long"), "{}", run.err);
}

#[test]
fn t5_is_told_its_languages_or_asks_for_them() {
    let languages = ["--source-lang", "en", "--target-lang", "de", "--compute-type", "float32"];
    let run = translate(T5[2], &languages, format!("<i>{}</i>\n♪ ♪\n", HOUSE[0]));
    assert_eq!((run.status, run.out), (0, format!("<i>{}</i>\n♪ ♪\n", HOUSE[1])), "{}", run.err);
    let run = translate(T5[2], &[], HOUSE[0]);
    assert_eq!((run.status, run.out.as_str()), (1, ""));
    assert!(run.err.contains("needs a source and a target language"), "{}", run.err);
}

#[test]
fn a_source_is_kept_if_its_translation_lacks_a_letter() {
    let scratch = TempDir::new().unwrap();
    let (file, text) = (scratch.path().join("text.txt"), "He lives in Austria.\n");
    fs::write(&file, text).unwrap();
    let path = file.to_str().unwrap();
    let run = run(LATIMER, &[&T5[..], &["--src", path, "--out", path]].concat(), "");
    assert!(run.status == 1 && run.err.contains("line 1: the translation of"), "{}", run.err);
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
}

#[test]
fn each_mistake_gets_one_line_that_names_it() {
    translate(NLLB, &["--source-lang", "en", "--target-lang", "klingon"], "Hello.")
        .assert_refused(2, "klingon");
    translate(NLLB, &["--source-lang", "en"], "Hello.").assert_refused(2, "target");
    translate(MARIAN, &["--beam-size", "0"], "Hello.").assert_refused(2, "beam size");
    translate(MARIAN, &["--src", "absent.txt"], "").assert_refused(1, "absent.txt");
    translate("../tests/fixtures/translation/relative-ct2", &[], "Hello.")
        .assert_refused(1, "no tokenizer");
    translate("../tests/fixtures/whisper/hf-80", &[], "Hello.").assert_refused(1, "Whisper");
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let run = translate(MARIAN, &[], "x".repeat(5 << 20));
    assert!(
        run.status == 1 && run.err.contains("line 1: it is longer than the limit"),
        "{}",
        run.err
    );
}

#[test]
fn standard_input_is_read_past_a_control_z() {
    let run = translate(MARIAN, &[], "one\r\n\u{1a}\r\ntwo\r\n");
    assert_eq!((run.status, run.out.lines().count()), (0, 3), "{}", run.err);
}

#[test]
fn several_devices_give_the_same_lines_in_the_same_order() {
    let lines: String = (0..40).map(|n| format!("The house {}\n", "is ".repeat(n % 7))).collect();
    let (one, two) =
        (translate(MARIAN, &[], &lines), translate(MARIAN, &["--device-index", "0,0"], &lines));
    assert_eq!((two.status, two.out.lines().count(), two.out), (0, 40, one.out));
    assert!(two.err.contains(") and CPU"), "{}", two.err);
}

#[test]
fn subtitles_are_translated_by_sentences_in_any_encoding() {
    let file = |first, second| {
        format!(
            "1\n00:00:01,000 --> 00:00:02,000\n<i>{first}</i>\n\n2\n00:00:02,000 --> 00:00:03,500\n{second}\n\n"
        )
    };
    let (source, expected) =
        (file("The house", "is wonderful."), file("Das Haus", "ist wunderbar."));
    let saved = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(run(LATIMER, &T5, utf16).out, expected);

    let legacy = [source.as_bytes(), b"3\n00:00:04,000 --> 00:00:05,000\n\x85\n"].concat();
    let refused = run(LATIMER, &T5, &legacy);
    assert!(refused.status == 1 && refused.out.is_empty() && refused.err.contains("--encoding"));
    let done = run(LATIMER, &[&T5[..], &["--encoding", "windows-1252"]].concat(), legacy);
    assert_eq!(done.out, expected + "3\n00:00:04,000 --> 00:00:05,000\n…\n\n");
}
