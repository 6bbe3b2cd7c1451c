//! `latimer generate`.

use serde_json::Value;

use crate::{LATIMER, Run, converse, run};

const MODEL: &str = "../tests/fixtures/stacks/opt-hf";

fn generate(flags: &[&str], input: &str) -> Run {
    run(LATIMER, &[&["generate", "--model", MODEL, "--max-length", "8"], flags].concat(), input)
}

#[test]
fn a_published_model_writes_only_its_answer() {
    let flags =
        ["--chat", "--prompt", "What is the capital of France?", "--compute-type", "float32"];
    let Run { status, out, err } = run(
        LATIMER,
        &[&["generate", "--model", "HuggingFaceTB/SmolLM2-135M-Instruct"], &flags[..]].concat(),
        "",
    );
    assert!(
        status == 0 && out.starts_with("The capital of France is Paris.") && !out.contains("<|"),
        "{out}{err}"
    );
}

#[test]
fn each_line_is_a_prompt_however_the_file_was_saved() {
    let alone = ["The ferry", "Die Fähre"].map(|prompt| generate(&["--prompt", prompt], "").out);
    assert_eq!(generate(&[], "\u{feff}The ferry\r\n \r\nDie Fähre").out, alone.join("\n"));

    let flags = ["generate", "--model", MODEL, "--max-length", "8", "--json"];
    let lines = converse(LATIMER, &flags, &["The ferry", ""]);
    let first: Value = serde_json::from_str(&lines[0]).unwrap();
    assert_eq!((first["text"].as_str(), &*lines[1]), (alone[0].strip_suffix('\n'), "null"));
}

#[test]
fn it_samples_only_when_a_flag_says_so() {
    let text = |flags: &[&str]| generate(&[&["--prompt", "a"], flags].concat(), "").out;
    assert_eq!(text(&["--seed", "1"]), text(&["--seed", "2"]));
    for flag in [["--temperature", "3"], ["--top-k", "50"], ["--top-p", "0.99"]] {
        let [first, again, other] =
            ["1", "1", "2"].map(|seed| text(&[flag[0], flag[1], "--seed", seed]));
        assert!(first == again && first != other, "{flag:?}");
    }
}

#[test]
fn a_limit_on_memory_holds_on_the_cpu() {
    generate(&["--prompt", "a", "--max-memory", "1"], "").assert_refused(1, "raise --max-memory");
    let within = generate(&["--prompt", "a", "--max-memory", "40"], "");
    assert_eq!((within.status, within.out), (0, generate(&["--prompt", "a"], "").out));
}

#[test]
fn a_text_that_the_context_cuts_has_a_warning() {
    let Run { out, err, .. } =
        generate(&["--prompt", &"x".repeat(36), "--min-length", "8", "--json"], "");
    let line: Value = serde_json::from_str(&out).unwrap();
    let warning = line["warnings"][0].as_str().unwrap();
    assert!(warning.contains("context of 40") && err.matches(warning).count() == 1, "{err}");
}

#[test]
fn what_the_model_cannot_do_is_refused() {
    generate(&["--prompt", &"x".repeat(50)], "").assert_refused(1, "context holds 40");
    generate(&["--chat"], "").assert_refused(2, "no chat template");
    generate(&["--min-length", "9"], "").assert_refused(2, "minimum length");
    generate(&["--stop", ""], "").assert_refused(2, "stop sequences");
    let bare = ["generate", "--model", "../tests/fixtures/stacks/gpt2-ct2"];
    run(LATIMER, &bare, "").assert_refused(1, "tokenizer.json");
}
