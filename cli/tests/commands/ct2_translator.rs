//! `ct2-translator`, against CTranslate2's recorded results.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Run, converse, run};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ct2-translator");
const MODEL: &str = "../tests/fixtures/translation/relative-ct2";

fn translator(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    run(PROGRAM, &[&["--model", MODEL], arguments].concat(), input)
}

fn read_json(path: &str) -> Vec<Value> {
    serde_json::from_str(&fs::read_to_string(format!("../tests/fixtures/{path}")).unwrap()).unwrap()
}

fn write(scratch: &TempDir, name: &str, text: impl AsRef<[u8]>) -> String {
    let path = scratch.path().join(name);
    fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

/// Tokens with spaces between them, and runs of them with commas.
fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let separator = if items.iter().any(Value::is_array) { "," } else { " " };
            items.iter().map(spell).collect::<Vec<_>>().join(separator)
        }
        other => other.to_string(),
    }
}

#[track_caller]
fn assert_close(printed: &str, expected: f64) {
    assert!(
        (printed.parse::<f64>().unwrap() - expected).abs() < 1e-3,
        "{printed} instead of {expected}"
    );
}

#[test]
fn every_search_option_gives_ctranslate2s_tokens_and_scores() {
    let model = TempDir::new().unwrap();
    for file in fs::read_dir(MODEL).unwrap().map(|entry| entry.unwrap().path()) {
        write(&model, file.file_name().unwrap().to_str().unwrap(), fs::read(&file).unwrap());
    }
    write(&model, "vmap.txt", fs::read("../tests/fixtures/searches/vmap.txt").unwrap());

    for case in read_json("searches/options.json") {
        let prefix = write(&model, "prefix", spell(&case["prefix"]) + "\n");
        let flag = |(name, value): (&String, &Value)| {
            format!("--{}={}", name.replace("num_hypotheses", "n_best"), spell(value))
        };
        let flags: Vec<String> = case["options"].as_object().unwrap().iter().map(flag).collect();
        let mut arguments =
            vec!["--model", model.path().to_str().unwrap(), "--tgt", &prefix, "--with_score"];
        arguments.extend(flags.iter().map(String::as_str));

        let run = run(PROGRAM, &arguments, spell(&case["source"]));
        let (scores, tokens): (Vec<&str>, Vec<&str>) =
            run.out.lines().filter_map(|line| line.split_once(" ||| ")).unzip();
        let expected = case["lines"].as_array().unwrap();
        assert_eq!(
            tokens,
            expected.iter().map(|line| spell(&line[1])).collect::<Vec<_>>(),
            "{case}: {}",
            run.err
        );
        scores
            .iter()
            .zip(expected)
            .for_each(|(score, line)| assert_close(score, line[0].as_f64().unwrap()));
    }
}

#[test]
fn scoring_writes_the_mean_the_tokens_and_each_tokens_score() {
    let families = read_json("translation/expected.json");
    let family = families.iter().find(|family| family["models"][0] == "relative-ct2").unwrap();
    let (cases, scratch) = (family["cases"].as_array().unwrap(), TempDir::new().unwrap());
    let file = |side| {
        write(
            &scratch,
            side,
            cases.iter().map(|case| spell(&case[side]) + "\r\n").collect::<String>(),
        )
    };

    let run = translator(
        &[
            "--task",
            "score",
            "--src",
            &file("source"),
            "--tgt",
            &file("target"),
            "--with_tokens_score",
        ],
        "",
    );
    assert_eq!(run.out.lines().count(), cases.len(), "{}", run.err);
    for (line, case) in run.out.lines().zip(cases) {
        let expected: Vec<f64> = serde_json::from_value(case["token_log_probs"].clone()).unwrap();
        let [mean, tokens, scores] = line.split(" ||| ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        assert_close(mean, expected.iter().sum::<f64>() / expected.len() as f64);
        assert!(tokens.ends_with(" </s>") && tokens.split(' ').count() == expected.len(), "{line}");
        scores.split(' ').zip(expected).for_each(|(score, expected)| assert_close(score, expected));
    }
}

#[test]
fn a_seed_repeats_its_samples_at_any_batch_size_and_equal_lines_get_different_ones() {
    let sample = |more: &[&str]| {
        translator(
            &[&["--beam_size", "1", "--sampling_topk", "0", "--max_decoding_length", "9"], more]
                .concat(),
            "a b c\n".repeat(40),
        )
        .out
    };
    let first = sample(&["--seed", "7"]);
    assert_eq!(first, sample(&["--seed", "7", "--batch_size", "1"]));
    assert_eq!(
        first,
        sample(&[
            "--seed",
            "7",
            "--batch_type",
            "tokens",
            "--batch_size",
            "20",
            "--inter_threads",
            "2"
        ])
    );
    assert_ne!(first, sample(&["--seed", "8"]));
    assert_ne!(sample(&[]), sample(&[]));
    assert!(first.lines().collect::<BTreeSet<_>>().len() > 10);
}

#[test]
fn an_empty_line_keeps_its_place_among_the_n_best() {
    let run = translator(&["--n_best", "2", "--with_score"], "a b\n\nc\n");
    assert_eq!(
        (run.out.lines().count(), &run.out.lines().collect::<Vec<_>>()[2..4]),
        (6, &["0 ||| "; 2][..])
    );
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    let whole = translator(&[], "a b\nc d e\n").out;
    assert_eq!(
        converse(PROGRAM, &["--model", MODEL], &["a b", "c d e"]),
        whole.lines().collect::<Vec<_>>()
    );
}

#[test]
fn what_cannot_be_honoured_exactly_gets_a_warning() {
    let plain = translator(&["--compute_type", "float32"], "a b c\n");
    assert_eq!(plain.err, "");
    let warnings = [
        ("--compute_type=bfloat16", "using float32"),
        ("--cpu_compute_type=float16", "using float32"),
        ("--use_vmap", "no vmap.txt"),
        ("--with_tokens_score", "--task score"),
        ("--sampling_temperature=2", "--sampling_topk"),
    ];
    for (flag, cause) in warnings {
        let run = translator(&[flag], "a b c\n");
        assert!(run.err.starts_with("warning: ") && run.err.contains(cause), "{flag}: {}", run.err);
        assert_eq!(run.out, plain.out);
    }
    let truncated = translator(&["--max_input_length=3"], "a\na b c d\n");
    assert!(
        truncated.err.contains("line 2") && truncated.out.ends_with(&plain.out),
        "{}",
        truncated.err
    );
}

#[test]
fn the_logs_end_with_the_throughput() {
    let run = translator(&["--log_profiling", "--log_throughput"], "a b c\n");
    assert!(
        run.err.contains("decoder")
            && run.err.lines().last().unwrap().parse::<f32>().unwrap() > 0.0,
        "{}",
        run.err
    );
}

#[test]
fn each_mistake_gets_one_line_that_names_it_and_loses_nothing() {
    let scratch = TempDir::new().unwrap();
    let (source, empty) = (write(&scratch, "source", "a b\n"), write(&scratch, "empty", ""));
    let mistakes: [(&[&str], i32, &str); 9] = [
        (&["--beam_size", "0"], 2, "beam size"),
        (&["--n_best", "3"], 2, "widen the beam"),
        (&["--end_token", "never-seen"], 2, "never-seen"),
        (&["--min_decoding_length", "300"], 2, "minimum length"),
        (&["--compute_type", "int4"], 2, "int8_float16"),
        (&["--device", "cuda"], 1, "NVIDIA"),
        (&["--task", "score"], 1, "--tgt"),
        (&["--tgt", &empty], 1, "ends before line 1"),
        (&["--src", &source, "--out", &source], 1, "would erase it"),
    ];
    for (arguments, status, cause) in mistakes {
        translator(arguments, "a b\n").assert_refused(status, cause);
    }
    assert_eq!(fs::read_to_string(source).unwrap(), "a b\n");
}
