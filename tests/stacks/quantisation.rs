//! Language models in 8 and 4 bits, against the same in `float32`, which other tests hold to
//! Transformers.

use std::fs;
use std::path::Path;

use latimer::{ComputeType, GenerateOptions, Generator};
use serde_json::Value;

use crate::{exact, fixture, with_keys};

const SMOLLM2: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const STORY: &str = "The ferry left the harbour at dawn, and by noon the islands had sunk behind it. \
    Most of the passengers slept. A few stood at the rail and watched the gulls, which followed the \
    boat for miles in the hope of bread. When the wind rose, they went below and asked for tea.";

fn load(model: impl AsRef<Path>, compute_type: ComputeType) -> Generator {
    Generator::load_with(model.as_ref(), &exact().compute_type(compute_type)).unwrap()
}

fn mean_difference(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>() / a.len() as f32
}

#[test]
fn a_published_model_stays_near_and_speculation_changes_nothing() {
    let scores = |generator: &Generator| generator.score_batch(&[STORY]).unwrap().remove(0);
    let expected = scores(&load(SMOLLM2, ComputeType::Float32));
    for (compute_type, most) in [(ComputeType::Int8, 0.15), (ComputeType::Int4, 0.7)] {
        let generator = load(SMOLLM2, compute_type);
        let difference = mean_difference(&scores(&generator), &expected);
        assert!(difference < most, "{compute_type}: {difference}");

        let [plain, guessed] = [false, true].map(|guess| {
            let options = GenerateOptions::default().guess_ahead(guess).max_length(24);
            generator.generate(&format!("{STORY} {STORY} The ferry"), &options).unwrap()
        });
        assert_eq!(plain, guessed);
    }
}

/// As in GPT-2, one column of the last states is huge, and the tokens' weights for it are all alike.
#[test]
fn a_huge_column_does_not_magnify_the_rounding_of_the_output_layer() {
    // In float16: 30, 1000 and a third.
    let edits = [("ln_f.weight", 0x4F80u16), ("ln_f.bias", 0x63D0), ("wte.weight", 0x3555)];
    let folder = with_keys("gpt2-hf", "config.json", &Default::default());
    let mut file = fs::read(fixture("gpt2-hf/model.safetensors")).unwrap();
    let data = 8 + u64::from_le_bytes(file[..8].try_into().unwrap()) as usize;
    let header: Value = serde_json::from_slice(&file[8..data]).unwrap();
    for (name, bits) in edits {
        let offsets = &header[format!("transformer.{name}")]["data_offsets"];
        let [start, end] = [0, 1].map(|at| data + offsets[at].as_u64().unwrap() as usize);
        for row in file[start..end].chunks_mut(2 * 16) {
            row[..2].copy_from_slice(&bits.to_le_bytes());
        }
    }
    fs::write(folder.path().join("model.safetensors"), file).unwrap();

    let tokens = Vec::from_iter((0..20).map(|at| 4 + at * 7 % 26));
    let [exact, rounded] = [ComputeType::Float32, ComputeType::Int8].map(|compute_type| {
        load(&folder, compute_type).submit_score(&tokens).unwrap().wait().unwrap()
    });
    let difference = mean_difference(&exact, &rounded);
    assert!(difference < 0.15, "{difference}");
}

/// The difference is 0.09, from other rounding. With the gates in 4 bits it would be 0.16.
#[test]
fn gates_that_awq_left_in_floats_are_not_rounded_to_4_bits() {
    let tokens = Vec::from_iter((0..40).map(|at| 4 + at * 7 % 26));
    let [exact, rounded] = [ComputeType::Float32, ComputeType::Int4].map(|compute_type| {
        load(fixture("awq-qwen3.5-hf"), compute_type).submit_score(&tokens).unwrap().wait().unwrap()
    });
    let difference = mean_difference(&exact, &rounded);
    assert!(difference < 0.125, "{difference}");
}
