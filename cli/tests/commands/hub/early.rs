//! A command that is bound to fail downloads nothing.

use super::{Hub, ID, SAMPLE, WHISPER};

#[track_caller]
fn assert_refused_without_a_request(mistakes: &[(&[&str], i32, &str)]) {
    let hub = Hub::of(WHISPER);
    for &(arguments, status, cause) in mistakes {
        hub.run(arguments).assert_refused(status, cause);
        assert!(hub.take_requests().is_empty(), "{arguments:?}");
    }
}

#[test]
fn transcribe_checks_its_recordings_and_flags_first() {
    assert_refused_without_a_request(&[
        (&["transcribe", "nosuch.mp3"], 1, "no such file"),
        (&["transcribe", "Cargo.toml"], 1, "not a recording"),
        (&["transcribe", SAMPLE, "--channel", "2"], 1, "no channel 2"),
        (&["transcribe", "-", "--raw-rate", "16"], 1, "sample rate"),
        (&["transcribe", SAMPLE, "--language", "xx"], 2, "unknown language"),
        (&["transcribe", SAMPLE, "--chunk-length", "60"], 2, "chunk length"),
        (&["transcribe", SAMPLE, "--model", ID, "--beam-size", "0"], 2, "beam size"),
        (&["transcribe", SAMPLE, "--device", "cuda"], 1, "NVIDIA"),
    ]);
}

#[test]
fn the_other_commands_check_their_files_and_devices_first() {
    assert_refused_without_a_request(&[
        (&["convert", "--model", ID, "--output-dir", "src"], 1, "not empty"),
        (&["translate", "--model", ID, "--src", "nosuch.txt"], 1, "nosuch.txt"),
        (&["generate", "--model", ID, "--device", "hip"], 1, "AMD"),
        (&["embed", "--model", ID, "--device", "cpu", "--compute-type", "float16"], 1, "float16"),
        (&["translate", "--model", ID, "--beam-size", "0"], 2, "beam size"),
        (&["translate", "--model", ID, "--out", "nosuch/out.txt"], 1, "cannot write"),
        (&["generate", "--model", ID, "--top-p", "7"], 2, "7"),
        (&["embed", "--model", ID, "--dimensions", "0"], 2, "--dimensions"),
        (&["bench", "--model", ID, "--runs", "0"], 2, "runs"),
    ]);
}

#[test]
fn one_good_recording_is_worth_the_download() {
    let flags = ["--temperature", "0", "--max-new-tokens", "9", "--language", "English"];
    let run = Hub::of(WHISPER).run(&[&["transcribe", "nosuch.mp3", SAMPLE][..], &flags].concat());
    assert_eq!(
        (run.status, run.err.matches("cannot read nosuch.mp3").count()),
        (1, 1),
        "{}",
        run.err
    );
    assert!(run.err.contains("Downloading model.safetensors") && run.err.contains("language en"));
}
