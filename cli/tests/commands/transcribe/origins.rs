//! Each recording keeps a transcript of its own over many runs, and no one else's file is replaced.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Child;

use tempfile::TempDir;

use super::files::names;
use super::{WAV2VEC2, transcribe};
use crate::{LATIMER, command, run, wait_for};

const SKIP: &str = "--skip-existing";
const OVERWRITE: &str = "--overwrite";
/// With these, noise has text, and its file is begun before any audio is decoded.
const SEQUENTIAL: [&str; 4] = ["--vad", "off", "--batch-size", "1"];

/// A folder of recordings, whose transcripts go to `out` within it.
struct Archive(TempDir);

/// A WAV file of noise. A longer one with the same seed starts with the same samples.
fn noise(seed: u64, seconds: u32) -> Vec<u8> {
    let (mut random, len) = (fastrand::Rng::with_seed(seed), 32_000 * seconds);
    let format = b"WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3E\0\0\0\x7D\0\0\x02\0\x10\0data";
    let header = [&b"RIFF"[..], &(len + 36).to_le_bytes(), format, &len.to_le_bytes()].concat();
    header.into_iter().chain((0..len).map(|_| random.u8(..))).collect()
}

/// What is printed for `recording`, with no files involved.
fn text_of(recording: &[u8]) -> String {
    let run =
        run(LATIMER, &[["transcribe", "-", "--model", WAV2VEC2], SEQUENTIAL].concat(), recording);
    assert!(run.status == 0 && run.out.len() > 10, "{}", run.err);
    run.out
}

impl Archive {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let archive = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, content)| archive.put(name, content));
        archive
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn start(&self, arguments: &[&str]) -> Child {
        let model = std::path::absolute(WAV2VEC2).unwrap();
        let flags = ["transcribe", "--model", model.to_str().unwrap(), "-o", "out"];
        command(LATIMER, &flags)
            .args(SEQUENTIAL)
            .args(arguments)
            .current_dir(&self.0)
            .spawn()
            .unwrap()
    }

    /// Returns standard error.
    #[track_caller]
    fn transcribe(&self, arguments: &[&str]) -> String {
        succeed(self.start(arguments))
    }

    /// Starts on a pipe, and waits until `partial` is being written.
    fn listen(&self, recording: &[u8], partial: &str) -> Child {
        let mut child = self.start(&["-"]);
        child.stdin.as_ref().unwrap().write_all(&recording[..1_000]).unwrap();
        wait_for(&mut child, || self.path(partial).exists());
        child.stdin.as_ref().unwrap().write_all(&recording[1_000..]).unwrap();
        child
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    #[track_caller]
    fn assert_holds(&self, expected: &[(&str, &str)]) {
        let found =
            Vec::from_iter(names(&self.path("out")).into_iter().map(|n| (self.read(&n), n)));
        let found = Vec::from_iter(found.iter().map(|(text, name)| (&**name, &**text)));
        assert_eq!(found, expected);
    }
}

#[track_caller]
fn succeed(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let err = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{err}");
    err
}

#[test]
fn recordings_with_one_name_keep_their_transcripts_in_any_order_of_runs() {
    let recordings = [1, 2, 3].map(|seed| noise(seed, 1));
    let [monday, tuesday, late] = recordings.each_ref().map(|each| text_of(each));
    assert!(monday != tuesday && tuesday != late && late != monday);
    for flags in [&[SKIP][..], &[], &[OVERWRITE]] {
        let archive =
            Archive::with(&[("mon/a.wav", &recordings[0]), ("tue/a.wav", &recordings[1])]);
        let go = |inputs: &[&str]| archive.transcribe(&[inputs, flags].concat());
        go(&["mon"]);
        assert!(go(&["tue"]).contains("a.2.txt, since"));
        // This one sorts first in its folder.
        archive.put("mon/a.mp3", &recordings[2]);
        let skipped = go(&["tue", "mon"]).matches("already transcribed").count();
        assert_eq!(skipped, if flags == [SKIP] { 2 } else { 0 });
        archive.assert_holds(&[("a.2.txt", &tuesday), ("a.3.txt", &late), ("a.txt", &monday)]);
    }
}

#[test]
fn a_recording_is_known_by_its_content_and_not_by_its_path_size_or_time() {
    let (first, second) = (noise(1, 1), noise(2, 1));
    let archive = Archive::with(&[("card/a.wav", &first)]);
    archive.transcribe(&["card"]);
    let time = fs::metadata(archive.path("card/a.wav")).unwrap().modified().unwrap();
    archive.put("card/a.wav", &second);
    let file = fs::File::options().write(true).open(archive.path("card/a.wav"));
    file.unwrap().set_modified(time).unwrap();
    archive.transcribe(&["card", SKIP]);

    archive.put("kept/a.wav", &first);
    assert_eq!(archive.transcribe(&["card", "kept", SKIP]).matches("already").count(), 2);
    archive.assert_holds(&[("a.2.txt", &text_of(&second)), ("a.txt", &text_of(&first))]);
}

#[test]
fn with_overwrite_a_new_recording_at_the_same_path_takes_the_name() {
    let archive = Archive::with(&[("a.wav", &noise(1, 1))]);
    archive.transcribe(&["a.wav"]);
    archive.put("a.wav", noise(2, 1));
    archive.transcribe(&["a.wav", OVERWRITE]);
    archive.assert_holds(&[("a.txt", &text_of(&noise(2, 1)))]);
}

#[test]
fn resuming_writes_the_missing_format_and_leaves_the_edited_one() {
    let archive = Archive::with(&[("a.wav", &noise(1, 1))]);
    archive.transcribe(&["a.wav", "-f", "all"]);
    let (all, subtitles) = (names(&archive.path("out")), archive.read("a.srt"));
    archive.put("out/a.txt", "edited");
    fs::remove_file(archive.path("out/a.srt")).unwrap();
    archive.transcribe(&["a.wav", "-f", "all", SKIP]);
    assert_eq!((archive.read("a.txt"), archive.read("a.srt")), ("edited".into(), subtitles));
    assert_eq!(names(&archive.path("out")), all);
}

#[test]
fn an_edited_or_unknown_file_is_replaced_only_with_overwrite() {
    let (recording, text) = (noise(1, 1), text_of(&noise(1, 1)));
    for reason in ["has been edited", "is of unknown origin"] {
        let archive = Archive::with(&[("a.wav", &recording)]);
        if reason == "has been edited" {
            archive.transcribe(&["a.wav"]);
        }
        archive.put("out/a.txt", "mine");
        for _ in 0..2 {
            assert!(archive.transcribe(&["a.wav"]).contains(reason));
            archive.assert_holds(&[("a.2.txt", &text), ("a.txt", "mine")]);
        }
        archive.transcribe(&["a.wav", OVERWRITE]);
        assert_eq!(archive.read("a.txt"), text);
    }
}

#[test]
fn only_the_format_that_clashes_gets_another_name() {
    let archive = Archive::with(&[("a.wav", &noise(1, 1)), ("out/a.txt", b"mine")]);
    archive.transcribe(&["a.wav", "-f", "all"]);
    let expected = ["a.2.txt", "a.json", "a.srt", "a.tsv", "a.txt", "a.vtt"];
    assert_eq!(names(&archive.path("out")), expected);
    assert!(archive.transcribe(&["a.wav", "-f", "all", SKIP]).contains("already transcribed"));
}

#[test]
fn a_transcript_whose_record_is_lost_damaged_or_newer_is_honoured_unchecked() {
    for change in [None, Some(("}", "")), Some(("\"version\": 1", "\"version\": 2"))] {
        let archive = Archive::with(&[("a.wav", &noise(1, 1))]);
        archive.transcribe(&["a.wav"]);
        let (text, record) = (archive.read("a.txt"), archive.read(".latimer/a.json"));
        fs::remove_dir_all(archive.path("out/.latimer")).unwrap();
        if let Some((old, new)) = change {
            archive.put("out/.latimer/a.json", record.replace(old, new));
        }
        assert!(archive.transcribe(&["a.wav", SKIP]).contains("could not check"));
        archive.assert_holds(&[("a.txt", &text)]);
    }
}

#[test]
fn a_name_is_free_again_once_its_transcripts_are_deleted() {
    let archive = Archive::with(&[("mon/a.wav", &noise(1, 1)), ("tue/a.wav", &noise(2, 1))]);
    archive.transcribe(&["mon"]);
    fs::remove_file(archive.path("out/a.txt")).unwrap();
    archive.transcribe(&["tue", SKIP]);
    archive.assert_holds(&[("a.txt", &text_of(&noise(2, 1)))]);
}

#[test]
fn a_recording_that_was_unfinished_is_transcribed_again_in_every_format() {
    let whole = noise(1, 2);
    let half = &whole[..whole.len() / 2];
    let preallocated = [half, &vec![0; half.len()]].concat();
    for unfinished in [half, &preallocated, &noise(1, 1)] {
        let archive = Archive::with(&[("a.wav", unfinished)]);
        archive.transcribe(&["a.wav", "-f", "all", SKIP]);
        let json = archive.read("a.json");
        archive.put("a.wav", &whole);
        archive.transcribe(&["a.wav", SKIP]);
        assert_eq!(archive.read("a.txt"), text_of(&whole));
        archive.transcribe(&["a.wav", "-f", "all", SKIP]);
        assert!(archive.read("a.json") != json && names(&archive.path("out")).len() == 5);
    }
}

#[test]
fn two_runs_at_once_on_one_stem_both_finish() {
    let (archive, recordings) = (Archive::with(&[]), [noise(1, 1), noise(2, 1)]);
    let first = archive.listen(&recordings[0], "out/stdin.txt.partial");
    let second = archive.listen(&recordings[1], "out/stdin.txt.2.partial");
    succeed(second);
    succeed(first);
    let [first, second] = recordings.map(|each| text_of(&each));
    archive.assert_holds(&[("stdin.2.txt", &first), ("stdin.txt", &second)]);
}

#[test]
fn a_file_that_is_saved_during_the_run_is_kept() {
    let archive = Archive::with(&[]);
    let child = archive.listen(&noise(1, 1), "out/stdin.txt.partial");
    archive.put("out/stdin.txt", "mine");
    succeed(child);
    archive.assert_holds(&[("stdin.2.txt", &text_of(&noise(1, 1))), ("stdin.txt", "mine")]);
}

#[test]
fn skipping_needs_files_to_look_for() {
    let run = transcribe(&["a.wav", SKIP]);
    run.assert_refused(2, "--output-dir");
}

#[test]
fn each_track_and_each_channel_has_a_transcript_of_its_own() {
    let fixture = |name: &str| fs::read(format!("../tests/fixtures/{name}")).unwrap();
    let (film, call) = (fixture("tracks/dubbed.mkv"), fixture("speech/stereo.mp3"));
    let archive = Archive::with(&[("film.mkv", &film), ("call.mp3", &call)]);
    for (file, flag) in [("film.mkv", "--track"), ("call.mp3", "--channel")] {
        archive.transcribe(&[file, flag, "1"]);
        let notice = archive.transcribe(&[file, flag, "2", SKIP]);
        assert!(notice.contains("another track or channel"), "{notice}");
        assert!(archive.transcribe(&[file, flag, "2", SKIP]).contains("already transcribed"));
    }
    // The default track is the first, and the English one the second.
    assert!(!archive.transcribe(&["film.mkv", SKIP]).contains("film.2"));
    assert!(archive.transcribe(&["film.mkv", "--track", "en", SKIP]).contains("film.2"));
    for stem in ["film", "film.2", "call", "call.2"] {
        assert!(archive.path(&format!("out/{stem}.txt")).is_file(), "{stem}");
    }
}
