//! A damaged tokenizer file gives a one-line error or some tokens, and never a panic.

use std::fs;

use fastrand::Rng;
use latimer_models_transformer::text::Seq2SeqTokenizer;
use serde_json::{Value, json};

use crate::fixture::Fixture;

const ROUNDS: usize = 300;
const TEXT: &str = "\u{200b}The \u{fb01}ne cafe\u{301}\t… [tide] 港 🌊 </s>\0 ";

fn survives(name: &str, file: &str, mutate: impl Fn(&mut Rng, &[u8]) -> Vec<u8>) {
    let fixture = Fixture::named(name);
    let original = fs::read(fixture.folder.join(file)).unwrap();
    let directory = fixture.only(if file == "merges.txt" { &["vocab.json"] } else { &[] });
    let mut random = Rng::with_seed(7);
    for _ in 0..ROUNDS {
        fs::write(directory.path().join(file), mutate(&mut random, &original)).unwrap();
        let outcome = (fixture.direction_in(directory.path()))
            .and_then(|direction| Ok(direction.decode(&direction.encode(TEXT)?)));
        let line = outcome.unwrap_or_else(|error| error.to_string());
        assert!(!line.contains('\n'), "{name}: {line}");
    }
}

fn with_bytes_changed(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let position = random.usize(..bytes.len());
        bytes[position] = if random.bool() { random.u8(..) } else { random.alphanumeric() as u8 };
    }
    bytes
}

fn with_value_changed(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut file: Value = serde_json::from_slice(original).unwrap();
    replace_descendant(random, &mut file);
    file.to_string().into_bytes()
}

fn replace_descendant(random: &mut Rng, value: &mut Value) {
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(children).filter(|_| random.u8(..8) > 0) {
        Some(child) => replace_descendant(random, child),
        None => {
            let values = json!([null, true, -1, 1e300, "", "\n", "é", "Precompiled", [], {}]);
            *value = random.choice(values.as_array().unwrap()).unwrap().clone();
        }
    }
}

#[test]
fn changed_bytes_cause_no_panic() {
    survives("unigram", "sentencepiece.model", with_bytes_changed);
    survives("bpe", "sentencepiece.model", with_bytes_changed);
    survives("t5", "tokenizer.json", with_bytes_changed);
    survives("bart", "merges.txt", with_bytes_changed);
}

#[test]
fn changed_json_values_cause_no_panic() {
    for name in ["t5", "mbart", "nllb", "bart"] {
        survives(name, "tokenizer.json", with_value_changed);
    }
}

#[test]
fn a_truncated_sentencepiece_model_or_a_pointer_to_one_is_refused() {
    let fixture = Fixture::named("unigram");
    let model = fs::read(fixture.folder.join("sentencepiece.model")).unwrap();
    let directory = fixture.only(&[]);
    let starts = (0..model.len()).step_by(7).map(|length| &model[..length]);
    for bytes in starts.chain([&b"version https://git-lfs.github.com/spec/v1\n"[..]]) {
        fs::write(directory.path().join("source.spm"), bytes).unwrap();
        let message = Seq2SeqTokenizer::read(directory.path()).unwrap_err().to_string();
        assert!(message.contains("source.spm: this is not a whole SentencePiece"), "{message}");
    }
}
