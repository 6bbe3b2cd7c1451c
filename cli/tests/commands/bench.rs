//! `latimer bench` and `--profile`.

use serde_json::Value;

use crate::{LATIMER, run};

const WHISPER: &str = "../tests/fixtures/whisper/hf-80";

fn bench(arguments: &[&str]) -> crate::Run {
    run(LATIMER, &[&["bench", "--runs", "1"], arguments].concat(), "")
}

#[test]
fn the_work_is_what_was_asked_for_whatever_the_model_says() {
    for model in [WHISPER, "google-t5/t5-small"] {
        let flags = ["--model", model, "--batch-size", "3", "--beam-size", "2", "--tokens", "7"];
        let run = bench(&[&flags[..], &["--json"]].concat());
        let json: Value = serde_json::from_str(&run.out).expect(&run.err);
        for key in ["load_ms", "encode_ms", "step_ms", "peak_memory_mb"] {
            assert!(json[key].as_f64().unwrap() > 0.0, "{key} in {json}");
        }
        // With the run that warms up, there are two. A beam starts from one hypothesis.
        let [encoder, decoder] = [0, 1].map(|stage| &json["profile"]["stages"][stage]);
        assert_eq!(encoder["sequences"], 2 * 3);
        assert_eq!(decoder["sequences"], 2 * 3 * (1 + 6 * 2));
    }
}

#[test]
fn work_that_cannot_be_done_is_refused() {
    bench(&["--model", WHISPER, "--batch-size", "0"]).assert_refused(2, "batch size");
    bench(&["--model", WHISPER, "--tokens", "4000"]).assert_refused(2, "room for only");
}

#[test]
fn a_profile_lists_each_shape_of_product_on_standard_error() {
    let flags = ["transcribe", "../samples/speech.flac", "--model", "tiny", "--profile"];
    let run = run(LATIMER, &flags, "");
    let line = run.err.lines().find(|line| line.contains("linear 384x1536")).expect(&run.err);
    let [ms, calls, rate] =
        [3, 4, 5].map(|field| line.split_whitespace().nth(field).unwrap().parse::<f64>().unwrap());
    // whisper-tiny's encoder has four layers and 1,500 rows.
    let macs = 4.0 * 1500.0 * 384.0 * 1536.0;
    assert!(calls == 4.0 && (rate * ms * 1e6 / macs - 1.0).abs() < 0.1, "{line}");
    assert!(run.out.starts_with("The morning train") && run.out.lines().count() == 1);
}
