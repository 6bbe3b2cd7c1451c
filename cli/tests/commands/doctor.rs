//! `latimer doctor`, on a machine where no GPU is visible.

use std::fs;

use serde_json::{Value, json};

use crate::{LATIMER, run};

#[test]
fn without_a_gpu_it_succeeds_and_says_why_there_is_none() {
    let text = run(LATIMER, &["doctor"], "");
    assert_eq!((text.status, text.err.as_str()), (0, ""));

    let report: Value = serde_json::from_str(&run(LATIMER, &["doctor", "--json"], "").out).unwrap();
    assert_eq!(report["system"], std::env::consts::OS);
    assert_eq!(report["cpu"]["instruction_sets"][0], "portable");
    assert_eq!(report["cpu"]["compute_types"], json!(["int4", "int8", "int16", "float32"]));
    let drivers = report["drivers"].as_array().unwrap();
    assert_eq!(Vec::from_iter(drivers.iter().map(|driver| &driver["device"])), ["hip", "cuda"]);
    for driver in drivers {
        assert_eq!(driver["gpus"], json!([]));
        assert!(text.out.contains(driver["problem"].as_str().unwrap()));
        for library in driver["libraries"].as_array().unwrap() {
            let places = library["searched"].as_array().unwrap();
            assert!(places.iter().all(|place| text.out.contains(place.as_str().unwrap())));
            assert!(library["found"].is_string() || library["remedy"].is_string(), "{library}");
        }
    }
}

#[test]
fn the_self_test_covers_each_compute_type_of_the_device() {
    let run = run(LATIMER, &["doctor", "--self-test", "--json"], "");
    assert_eq!(run.status, 0, "{}", run.err);
    let report: Value = serde_json::from_str(&run.out).unwrap();
    let tests = report["self_tests"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(tests.iter().map(|test| &test["compute_type"])),
        ["int8", "int4", "int16", "float32"]
    );
    for cases in tests.iter().map(|test| test["cases"].as_array().unwrap()) {
        assert!(cases.len() > 100 && cases.iter().all(|case| case["error"].is_number()));
    }
}

#[test]
fn a_self_test_of_an_absent_device_fails_after_the_survey() {
    let run = run(LATIMER, &["doctor", "--self-test", "--device", "hip"], "");
    assert_eq!((run.status, run.err.lines().count()), (1, 1), "{}", run.err);
    assert!(run.out.contains("AMD (--device hip)") && !run.out.contains("Self-test"));
}

#[test]
fn the_report_has_the_samples_sentence_and_replaces_only_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("report.txt");
    let arguments = ["doctor", "--compute-type", "int8", "--report", file.to_str().unwrap()];
    fs::write(&file, "my notes").unwrap();
    assert_eq!(run(LATIMER, &arguments, "").status, 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "my notes");

    fs::write(&file, "Latimer report, format 1\nfrom yesterday").unwrap();
    let run = run(LATIMER, &arguments, "");
    let report = fs::read_to_string(&file).unwrap();
    assert_eq!(run.status, 0, "{}{report}", run.err);
    assert_eq!(report.matches("The morning train leaves the station early").count(), 4, "{report}");
    assert!(report.contains("No GPU was found") && run.err.contains("No GPU was found"));
    assert!(report.contains("cases passed") && !report.contains("yesterday"), "{report}");
}
