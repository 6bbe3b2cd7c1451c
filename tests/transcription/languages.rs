//! Naming a language, changing it, and the language and task that a model has by default.

use std::fs;

use latimer::{Audio, Device, ErrorKind, LoadOptions, Task, TranscribeOptions, Whisper};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::tracks::DUBBED;
use crate::{GERMAN, INT8, SAMPLE, SENTENCE, greedy, samples, silence, text, transcribed};

/// A copy of a tiny random model, which knows `en`, `zh`, `de` and `es`.
fn toy() -> TempDir {
    let directory = TempDir::new().unwrap();
    for entry in fs::read_dir("tests/fixtures/whisper/hf-80").unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), directory.path().join(entry.file_name())).unwrap();
    }
    directory
}

/// Adds `settings` to one of a model's JSON files.
fn configure(directory: &TempDir, file: &str, settings: Value) {
    let path = directory.path().join(file);
    let mut all: Map<String, Value> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    all.extend(settings.as_object().unwrap().clone());
    fs::write(path, Value::from(all).to_string()).unwrap();
}

fn load(directory: &TempDir) -> latimer::Result<Whisper> {
    Whisper::load_with(directory.path(), &LoadOptions::default().device(Device::Cpu).threads(1))
}

#[test]
fn a_language_may_be_a_name_or_a_regional_tag() {
    let language = |options: TranscribeOptions| {
        INT8.transcribe(Audio::samples([0.0; 1600], 16_000), &options).unwrap().language
    };
    for (name, code) in [("German", "de"), ("Deutsch", "de"), ("en-US", "en"), ("english", "en")] {
        assert_eq!(language(greedy().language(name)), code);
        assert_eq!(language(greedy().allowed_languages([name])), code);
    }
}

#[test]
fn languages_that_would_share_a_window_are_each_written_in_their_own() {
    let (english, german) = (samples(SAMPLE), samples(GERMAN));
    for pause in [silence(0), silence(3)] {
        let parts = [&english[..], &pause, &german, &pause, &english];
        let segments = transcribed(&parts, &greedy().multilingual(true));
        let runs = Vec::from_iter(segments.chunk_by(|a, b| a.language == b.language));
        assert!(runs.iter().map(|run| &run[0].language).eq(["en", "de", "en"]), "{segments:?}");
        assert_eq!([text(runs[0]), text(runs[2])], [SENTENCE; 2]);
        assert!(text(runs[1]).starts_with("Ich "), "{segments:?}");
    }
}

#[test]
fn a_recording_of_several_languages_is_said_to_be_in_its_first() {
    let (english, german) = (samples(SAMPLE), samples(GERMAN));
    let recording = [&german[..], &silence(1), &english, &english].concat();
    let transcript =
        INT8.transcribe(Audio::samples(recording, 16_000), &greedy().multilingual(true));
    assert_eq!(transcript.unwrap().language, "de");
}

#[test]
fn the_language_of_a_fine_tuned_model_chooses_the_track() {
    let duration = |generation: Value| {
        let directory = toy();
        configure(&directory, "generation_config.json", generation);
        load(&directory).unwrap().transcribe(DUBBED, &greedy().max_new_tokens(1)).unwrap().duration
    };
    let seconds = |file| samples(file).len() as f64 / 16_000.0;
    assert!((duration(json!({})) - seconds(GERMAN)).abs() < 0.2);
    assert!((duration(json!({ "language": "english" })) - seconds(SAMPLE)).abs() < 0.2);
}

#[test]
fn the_language_and_task_of_a_fine_tuned_model_are_its_defaults() {
    let speech = samples(SAMPLE);
    let transcribed = |generation: &Value, options: TranscribeOptions| {
        let directory = toy();
        configure(&directory, "generation_config.json", generation.clone());
        let options = options.no_speech_threshold(None).compression_ratio_threshold(None);
        let audio = Audio::samples(speech.clone(), 16_000);
        load(&directory).unwrap().transcribe(audio, &options).unwrap()
    };
    let (stock, asked) = (json!({}), || greedy().language("es").task(Task::Translate));
    let (detected, translated) = (transcribed(&stock, greedy()), transcribed(&stock, asked()));
    assert_ne!(translated, transcribed(&stock, greedy().language("es")));
    for tuned in [
        json!({ "language": "spanish", "task": "translate", "forced_decoder_ids": [[1, 267]] }),
        json!({ "language": "<|es|>", "task": "translate" }),
        json!({ "forced_decoder_ids": [[1, 268], [2, 269]] }),
    ] {
        assert_eq!(transcribed(&tuned, greedy()), translated, "{tuned}");
        assert_eq!(transcribed(&tuned, greedy().language("auto").task(Task::Transcribe)), detected);
        assert_eq!(transcribed(&tuned, greedy().allowed_languages(["de"])).language, "de");
    }
}

#[test]
fn a_default_that_the_model_lacks_is_refused_by_name() {
    for (setting, value) in [("language", "french"), ("task", "summarise")] {
        let directory = toy();
        configure(&directory, "generation_config.json", json!({ setting: value }));
        let error = load(&directory).unwrap_err().to_string();
        assert!(error.contains("generation_config.json") && error.contains(value), "{error}");
    }
}

/// Gives each stack of a model this many layers, by repeating its first.
fn deepen(directory: &TempDir, stacks: [(&str, usize); 2]) {
    let path = directory.path().join("model.safetensors");
    let file = fs::read(&path).unwrap();
    let (length, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let (mut deep, mut bytes) = (Map::new(), Vec::new());
    for (name, mut tensor) in serde_json::from_slice::<Map<String, Value>>(header).unwrap() {
        let stack = stacks.iter().find(|(stack, _)| name.contains(&format!("{stack}.layers.0.")));
        let is_shared = !name.contains(".layers.") && name != "__metadata__";
        let offsets = tensor["data_offsets"].clone();
        for layer in 0..stack.map_or(usize::from(is_shared), |&(_, layers)| layers) {
            let ([start, end], at): ([usize; 2], _) =
                (serde_json::from_value(offsets.clone()).unwrap(), bytes.len());
            bytes.extend(&data[start..end]);
            tensor["data_offsets"] = json!([at, bytes.len()]);
            deep.insert(name.replace("layers.0.", &format!("layers.{layer}.")), tensor.clone());
        }
    }
    let header = Value::from(deep).to_string().into_bytes();
    fs::write(path, [&(header.len() as u64).to_le_bytes()[..], &header, &bytes].concat()).unwrap();
    for (stack, layers) in stacks {
        configure(directory, "config.json", json!({ format!("{stack}_layers"): layers }));
    }
}

#[test]
fn turbo_translates_only_if_it_was_fine_tuned_to() {
    let (directory, translate) = (toy(), greedy().task(Task::Translate));
    deepen(&directory, [("encoder", 32), ("decoder", 4)]);
    let turbo = load(&directory).unwrap();
    turbo.check(&greedy()).unwrap();
    let error = turbo.transcribe(SAMPLE, &translate).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidOption);
    assert!(error.to_string().contains("use large-v3"), "{error}");

    configure(&directory, "generation_config.json", json!({ "task": "translate" }));
    load(&directory).unwrap().check(&translate).unwrap();
}
