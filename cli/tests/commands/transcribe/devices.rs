//! The flags that choose a device, and what runs on it.

use super::{SAMPLE, TOY, transcribe};

#[test]
fn several_devices_give_the_same_transcripts_in_the_same_order() {
    let files = [SAMPLE, "missing.wav", SAMPLE, "../tests/fixtures/audio/tone-8000.mp3", SAMPLE];
    let on = |indices| {
        let flags = [
            "--model",
            TOY,
            "--temperature",
            "0",
            "--max-new-tokens",
            "9",
            "--device-index",
            indices,
        ];
        transcribe(&[&files[..], &flags].concat())
    };
    let (one, three) = (on("0"), on("0,0,0"));
    assert_eq!((three.status, &three.out), (1, &one.out));
    assert!(one.err.lines().skip(1).eq(three.err.lines().skip(1)) && !one.out.is_empty());
}

#[test]
fn a_compute_type_that_rules_out_the_cpu_is_named() {
    transcribe(&[SAMPLE, "--model", TOY, "--compute-type", "float16"])
        .assert_refused(1, "the CPU lacks the compute type float16");
}

#[test]
fn a_choice_that_only_a_gpu_can_honour_is_never_ignored() {
    for choice in [["--blas", "vendor"], ["--conv", "miopen"], ["--device-index", "1"]] {
        let on = |device| {
            transcribe(&[&[SAMPLE, "--model", TOY, "--device", device], &choice[..]].concat())
        };
        on("auto").assert_refused(1, "no GPU can be used");
        on("cpu").assert_refused(if choice[1] == "1" { 1 } else { 2 }, "CPU");
    }
}

#[test]
fn a_library_of_products_is_used_or_refused() {
    for (name, built) in [("mkl", cfg!(feature = "mkl")), ("onednn", cfg!(feature = "onednn"))] {
        let flags = [SAMPLE, "--model", TOY, "--max-new-tokens", "3", "--cpu-gemm", name];
        match transcribe(&flags) {
            run if built => assert!(run.status == 0 && run.err.contains(name), "{}", run.err),
            run => run.assert_refused(1, &format!("lacks the feature `{name}`")),
        }
        transcribe(&[&flags[..], &["--device", "cuda"]].concat()).assert_refused(2, "not on a GPU");
    }
}
