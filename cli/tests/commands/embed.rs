//! `latimer embed`.

use serde_json::Value;

use crate::{LATIMER, Run, run};

const MODEL: &str = "../tests/fixtures/stacks/modules-hf";

#[test]
fn each_line_gets_its_vector_and_a_long_one_a_warning() {
    let expected: Value =
        serde_json::from_str(include_str!("../../../tests/fixtures/stacks/texts.json")).unwrap();
    let lines =
        Vec::from_iter(expected["texts"].as_array().unwrap().iter().filter_map(Value::as_str));
    let flags = ["embed", "--model", MODEL, "--compute-type", "float32"];
    let Run { status, out, err } = run(LATIMER, &flags, format!("\u{feff}{}", lines.join("\r\n")));
    assert_eq!((status, out.lines().count()), (0, lines.len()), "{err}");
    assert!(err.contains("line 2: the text was truncated to its first 24 tokens"), "{err}");
    for (line, expected) in out.lines().zip(expected["vectors"].as_array().unwrap()) {
        let actual: Vec<f64> = serde_json::from_str(line).unwrap();
        let product: f64 =
            actual.iter().enumerate().map(|(index, x)| x * expected[index].as_f64().unwrap()).sum();
        assert!((product - 1.0).abs() < 1e-4, "{product}");
    }
}

#[test]
fn a_bad_option_is_refused_before_any_line_is_read() {
    run(LATIMER, &["embed", "--model", MODEL, "--dimensions", "13"], "a")
        .assert_refused(2, "from 1 to 12");
}
