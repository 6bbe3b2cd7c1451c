//! Parakeet through the public API, with tiny random models.

use std::fs;
use std::path::Path;

use latimer::{
    Audio, ComputeType, Device, ErrorKind, LoadOptions, Task, TranscribeOptions, Transcriber,
    Whisper,
};
use serde_json::{Value, json};

use crate::{LONG, SAMPLE, samples};

const FIXTURES: &str = "tests/fixtures/parakeet";

fn load(directory: &Path, threads: usize) -> latimer::Result<Transcriber> {
    let options = LoadOptions::default().device(Device::Cpu).threads(threads);
    Transcriber::load_with(directory, &options.compute_type(ComputeType::Float32))
}

fn tiny(head: &str) -> Transcriber {
    load(&Path::new(FIXTURES).join(head), 2).unwrap()
}

#[test]
fn a_long_recording_has_ordered_words_that_make_up_its_segments_with_any_threads_and_batches() {
    for head in ["ctc", "rnnt", "tdt"] {
        let transcript = tiny(head).transcribe(LONG, &Default::default()).unwrap();
        let alone = load(&Path::new(FIXTURES).join(head), 1).unwrap();
        let in_turn = TranscribeOptions::default().batch_size(1);
        assert_eq!(alone.transcribe(LONG, &in_turn).unwrap(), transcript);

        let mut reached = 0.0;
        for segment in &transcript.segments {
            assert_eq!(String::from_iter(segment.words.iter().map(|it| &*it.text)), segment.text);
            for word in &segment.words {
                assert!(reached <= word.start && word.start <= word.end, "{head}: {word:?}");
                assert!(word.probability > 0.0 && word.probability <= 1.0);
                reached = word.start;
            }
        }
        assert!(reached > 60.0 && reached < transcript.duration);
    }
}

#[test]
fn audio_of_any_shortness_is_taken() {
    let (model, speech) = (tiny("tdt"), samples(SAMPLE));
    for len in [0, 1, 159, 160, 161, 320, 1_281] {
        let audio = Audio::samples(speech[20_000..][..len].to_vec(), 16_000);
        let transcript = model.transcribe(audio, &TranscribeOptions::default().vad(false)).unwrap();
        assert!(transcript.segments.iter().all(|it| it.end <= transcript.duration + 0.01), "{len}");
    }
}

#[test]
fn hotwords_are_favoured_by_each_head() {
    for head in ["ctc", "rnnt", "tdt"] {
        let model = tiny(head);
        let count = |options: &TranscribeOptions| {
            model.transcribe(LONG, options).unwrap().text().matches(" a").count()
        };
        let plain = TranscribeOptions::default();
        assert!(count(&plain.clone().hotwords("ABC")) > count(&plain), "{head}");
        let warnings = model.transcribe(SAMPLE, &plain.hotwords("abc, zoo")).unwrap().warnings;
        assert!(warnings[0].contains("1 of the hotwords, such as \"zoo\""), "{warnings:?}");
    }
}

#[test]
fn an_option_that_it_cannot_honour_is_refused_by_name() {
    let (model, usual) = (tiny("tdt"), TranscribeOptions::default);
    model.check(&usual().beam_size(1).temperatures([0.0]).task(Task::Transcribe)).unwrap();
    for (options, name) in [
        (usual().beam_size(5), "beam size"),
        (usual().temperatures([0.2]), "temperature"),
        (usual().initial_prompt("Hello"), "initial_prompt"),
        (usual().task(Task::Translate), "translate"),
        (usual().chunk_length(60.0), "chunk length"),
    ] {
        let error = model.check(&options).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidOption && error.to_string().contains(name),
            "{error}"
        );
    }
    let error = Whisper::load(Path::new(FIXTURES).join("tdt")).unwrap_err();
    assert!(error.to_string().contains("this is a Parakeet"), "{error}");
}

#[test]
fn a_model_whose_files_disagree_is_refused_with_the_cause() {
    for (file, key, value, cause) in [
        ("config.json", "/encoder_config/hidden_size", json!(32), "subsampling.linear.weight is"),
        ("config.json", "/encoder_config/num_hidden_layers", json!(3), "layers.2.norm_feed"),
        ("config.json", "/encoder_config/num_attention_heads", json!(0), "num_attention_heads"),
        ("config.json", "/encoder_config/conv_kernel_size", json!(8), "must be odd"),
        ("config.json", "/encoder_config/attention_bias", json!(true), "bias is missing"),
        ("config.json", "/encoder_config/hidden_act", json!("mish"), "mish"),
        ("config.json", "/model_type", json!("parakeet_encoder"), "parakeet_encoder"),
        ("config.json", "/blank_token_id", json!(23), "the blank's id"),
        ("config.json", "/vocab_size", json!(1_000), "not the model's vocabulary"),
        ("config.json", "/durations", json!([0, 1]), "joint.head.weight is"),
        ("preprocessor_config.json", "/hop_length", json!(80), "hop_length"),
        ("tokenizer.json", "/model/vocab", json!({"a": 0}), "not the model's vocabulary"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        for entry in fs::read_dir(Path::new(FIXTURES).join("tdt")).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        let path = folder.path().join(file);
        let mut content: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        *content.pointer_mut(key).unwrap() = value;
        fs::write(path, content.to_string()).unwrap();
        let error = load(folder.path(), 1).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Model && error.to_string().contains(cause),
            "{key}: {error}"
        );
    }
}
