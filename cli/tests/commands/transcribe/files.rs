//! Where recordings come from, and where their transcripts go.

use std::fs;
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;

use super::{SAMPLE, SENTENCE, TOY, WAV2VEC2, transcribe};
use crate::{LATIMER, command, wait_for};

/// What a listing of `directory` shows, which leaves out hidden names.
pub(super) fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = entries.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

#[test]
fn a_bad_file_does_not_stop_the_rest_and_equal_stems_do_not_overwrite_each_other() {
    let scratch = TempDir::new().unwrap();
    let path = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("notes.wav"), "This is no recording.").unwrap();
    fs::copy("../tests/fixtures/speech/stereo.mp3", path("speech.mp3")).unwrap();
    fs::copy(SAMPLE, path("take 1.2 é.flac")).unwrap();

    let files = [
        path("absent.wav"),
        SAMPLE.into(),
        path("notes.wav"),
        path("speech.mp3"),
        path("take 1.2 é.flac"),
    ];
    let out = path("new/out");
    let run = transcribe(
        &[&files.each_ref().map(String::as_str)[..], &["--model", "tiny", "--output-dir", &out]]
            .concat(),
    );

    assert_eq!((run.status, run.out.as_str()), (1, ""));
    let errors: Vec<&str> = run.err.lines().filter(|line| line.starts_with("error:")).collect();
    assert!(
        matches!(errors[..], [first, second] if first.contains("absent.wav") && second.contains("notes.wav")),
        "{}",
        run.err
    );
    assert_eq!(names(out.as_ref()), ["speech.2.txt", "speech.txt", "take 1.2 é.txt"]);
    for name in names(out.as_ref()) {
        assert_eq!(fs::read_to_string(Path::new(&out).join(name)).unwrap().trim(), SENTENCE);
    }
}

#[test]
fn several_transcripts_on_standard_output_are_told_apart() {
    let (other, flags) =
        ("../tests/fixtures/speech/stereo.mp3", ["-q", "-m", "tiny", "-l", "en", "-f"]);
    let printed = |format| transcribe(&[&flags[..], &[format, SAMPLE, other]].concat());
    let text = printed("txt");
    assert_eq!(
        (text.out, text.err),
        (format!("==> {SAMPLE} <==\n{SENTENCE}\n==> {other} <==\n{SENTENCE}\n"), String::new())
    );
    for format in ["json", "jsonl"] {
        let source =
            |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["source"].take();
        assert_eq!(Vec::from_iter(printed(format).out.lines().map(source)), [SAMPLE, other]);
    }
}

#[test]
fn a_report_whose_name_was_forgotten_does_not_replace_a_recording() {
    let scratch = TempDir::new().unwrap();
    let first = scratch.path().join("first.flac");
    fs::copy(SAMPLE, &first).unwrap();
    transcribe(&["-m", TOY, "--report", first.to_str().unwrap(), SAMPLE])
        .assert_refused(2, "is no report");
    assert_eq!(fs::read(first).unwrap(), fs::read(SAMPLE).unwrap());
}

#[test]
fn paths_may_have_spaces_and_letters_of_any_script() {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("Zoë’s Aufnahmen 録音");
    let (model, recording) = (folder.join("mön modèle"), folder.join("день один.flac"));
    fs::create_dir_all(&model).unwrap();
    fs::copy(SAMPLE, &recording).unwrap();
    for name in names(Path::new(TOY)) {
        fs::copy(Path::new(TOY).join(&name), model.join(&name)).unwrap();
    }
    let [folder, model, recording] =
        [&folder, &model, &recording].map(|path| path.to_str().unwrap());
    let run = transcribe(&[
        recording,
        "--model",
        model,
        "--temperature",
        "0",
        "--max-new-tokens",
        "9",
        "--output-dir",
        folder,
    ]);
    assert_eq!(run.status, 0, "{}", run.err);
    assert_eq!(
        fs::read_to_string(Path::new(folder).join("день один.txt")).unwrap(),
        transcribe(&[SAMPLE, "--model", TOY, "--temperature", "0", "--max-new-tokens", "9"]).out
    );
}

#[test]
fn a_note_lists_the_tracks_and_the_language_or_a_flag_chooses_one() {
    let dubbed = |flags: &[&str]| {
        transcribe(&[&["../tests/fixtures/tracks/dubbed.mkv", "--model", WAV2VEC2], flags].concat())
    };
    let (german, english) = (dubbed(&[]), dubbed(&["--track", "2"]));
    let note = "dubbed.mkv: reading audio track 1 of these: 1 (ger, default), 2 (eng)";
    assert!(german.err.contains(note) && german.out != english.out, "{}", german.err);
    assert_eq!(dubbed(&["--language", "en"]).out, english.out);
    assert_eq!(dubbed(&["--language", "en", "--track", "de"]).out, german.out);
    assert_eq!(dubbed(&["--track", "3"]).status, 1);
    dubbed(&["--track", "loudest"]).assert_refused(2, "unknown track");
}

#[cfg(windows)]
#[test]
fn wildcards_are_expanded_since_the_shell_does_not() {
    let on =
        |file| transcribe(&[file, "--model", TOY, "--temperature", "0", "--max-new-tokens", "9"]);
    let (pattern, plain) = (on("../samples/*.flac"), on(SAMPLE));
    assert_eq!((pattern.status, pattern.out), (0, plain.out));
}

#[test]
fn a_folder_is_mirrored_in_every_format_and_can_be_resumed() {
    let scratch = TempDir::new().unwrap();
    let path = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    fs::create_dir_all(path("in/day 2")).unwrap();
    for name in ["in/talk.flac", "in/day 2/talk.FLAC", "in/._talk.flac", "in/notes.txt"] {
        fs::copy(SAMPLE, path(name)).unwrap();
    }
    let (from, to) = (path("in"), path("out"));
    let flags =
        [&from, "--model", "tiny", "-f", "all", "-o", &to, "--beam-size", "1", "--skip-existing"];
    assert_eq!(transcribe(&flags).status, 0);
    let all = ["talk.json", "talk.srt", "talk.tsv", "talk.txt", "talk.vtt"];
    assert_eq!(names(to.as_ref()), [&["day 2"], &all[..]].concat());
    assert_eq!(names(path("out/day 2").as_ref()), all);

    fs::write(path("out/talk.txt"), "edited").unwrap();
    fs::rename(path("out/day 2/talk.srt"), path("out/day 2/talk.srt.partial")).unwrap();
    assert_eq!(transcribe(&flags).status, 0);
    assert_eq!(fs::read_to_string(path("out/talk.txt")).unwrap(), "edited");
    assert_eq!(names(path("out/day 2").as_ref()), all);
}

#[test]
fn a_stream_that_is_killed_keeps_its_text_under_a_name_that_says_so() {
    let scratch = TempDir::new().unwrap();
    let flags =
        ["transcribe", "-", "--stream", "--model", "tiny", "-o", scratch.path().to_str().unwrap()];
    let mut child = command(LATIMER, &flags).spawn().unwrap();
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(&fs::read("../tests/fixtures/speech/long.mp3").unwrap()[..40_000])
        .unwrap();
    let partial = scratch.path().join("stdin.txt.partial");
    wait_for(&mut child, || fs::read_to_string(&partial).is_ok_and(|text| text.contains("island")));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(names(scratch.path()), ["stdin.txt.partial"]);
}

#[test]
fn a_folder_gives_its_recordings_whatever_they_are_called_and_counts_the_rest() {
    let scratch = TempDir::new().unwrap();
    let path = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    fs::create_dir(path("in")).unwrap();
    fs::copy("../tests/fixtures/audio/tone-8000.mp3", path("in/voicemail")).unwrap();
    let packet = [&b"G\x1F\xFF\x10"[..], &[0xFF; 184]].concat();
    fs::write(path("in/broadcast.ts"), packet.repeat(9)).unwrap();
    fs::write(path("in/script.ts"), "export const a = 1;\n").unwrap();
    fs::write(path("in/notes.md"), "MAC addresses\n").unwrap();

    let run = transcribe(&[&path("in"), "--model", WAV2VEC2, "-o", &path("out")]);
    assert_eq!((run.status, names(path("out").as_ref())), (1, vec!["voicemail.txt".into()]));
    for line in ["passed over 2 files that are not recordings: notes.md, script.ts", "Failed: "] {
        assert!(run.err.contains(line), "{}", run.err);
    }
}
