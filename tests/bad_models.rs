//! Damaged, mismatched and counterfeit model files get one clear line, and never a panic.

#![cfg(feature = "cpu")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::path::Path;

use latimer::{Audio, Device, ErrorKind, LoadOptions, TranscribeOptions, Whisper};
use tempfile::TempDir;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

// SAFETY: every request is passed to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

/// A scratch copy of a fixture.
struct Model(TempDir);

impl Model {
    fn copy(name: &str) -> Self {
        let directory = TempDir::new().unwrap();
        for entry in fs::read_dir(Path::new("tests/fixtures/whisper").join(name)).unwrap() {
            let entry = entry.unwrap();
            fs::write(directory.path().join(entry.file_name()), fs::read(entry.path()).unwrap())
                .unwrap();
        }
        Self(directory)
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.0.path().join(file)).unwrap()
    }

    fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(file), bytes).unwrap();
        self
    }

    fn remove(&self, file: &str) -> &Self {
        fs::remove_file(self.0.path().join(file)).unwrap();
        self
    }

    fn replace(&self, file: &str, old: &[u8], new: &[u8]) -> &Self {
        let mut bytes = self.read(file);
        let start =
            bytes.windows(old.len()).position(|window| window == old).expect("the text to replace");
        bytes.splice(start..start + old.len(), new.iter().copied());
        self.write(file, bytes)
    }

    fn load(&self) -> latimer::Result<Whisper> {
        Whisper::load_with(self.0.path(), &LoadOptions::default().device(Device::Cpu).threads(1))
    }

    fn transcribe(&self) -> latimer::Result<latimer::Transcript> {
        let options = TranscribeOptions::default().beam_size(1).temperatures([0.0]);
        self.load()?.transcribe(Audio::samples([0.0, 0.5].repeat(200), 16_000), &options)
    }

    fn assert_refused(&self, cause: &str) {
        let error = self.load().unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Model);
        assert!(
            message.contains(cause) && message.contains(self.0.path().to_str().unwrap()),
            "{message}"
        );
    }
}

const WEIGHTS: [(&str, &str); 2] = [("hf-80", "model.safetensors"), ("ct2-int8", "model.bin")];

#[test]
fn what_a_failed_download_leaves_is_called_by_its_name() {
    let wrong_files: [(&[u8], &str); 5] = [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html><title>Sign in</title></html>", "an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"PK\x03\x04\x14\0\0\0", "ZIP"),
        (b"Some notes about this model, and nothing else.", "not a model file"),
    ];
    for (fixture, file) in WEIGHTS {
        for (bytes, cause) in wrong_files {
            Model::copy(fixture).write(file, bytes).assert_refused(cause);
        }
    }
}

#[test]
fn truncated_weights_are_reported_as_truncated() {
    for (fixture, file) in WEIGHTS {
        let model = Model::copy(fixture);
        let whole = model.read(file);
        for len in [30, 2000, whole.len() / 2, whole.len() - 1] {
            model.write(file, &whole[..len]).assert_refused("truncated");
        }
    }
}

#[test]
fn a_file_of_weights_opens_as_its_directory_does_and_needs_the_files_beside_it() {
    let text = |path: &Path| {
        let options = TranscribeOptions::default().temperatures([0.0]).max_new_tokens(9);
        let model = Whisper::load_with(path, &LoadOptions::default().device(Device::Cpu))?;
        model.transcribe("samples/speech.flac", &options).map(|transcript| transcript.text())
    };
    for (fixture, file) in WEIGHTS {
        let model = Model::copy(fixture);
        assert_eq!(text(&model.0.path().join(file)).unwrap(), text(model.0.path()).unwrap());
    }

    // The file that is named wins over the one that the directory would give.
    let model = Model::copy("hf-80");
    let (expected, named) = (text(model.0.path()).unwrap(), model.0.path().join("v2.safetensors"));
    model.write("v2.safetensors", model.read("model.safetensors")).write("model.safetensors", "");
    assert!(!expected.is_empty() && text(&named).unwrap() == expected);
    model.remove("config.json");
    assert!(text(&named).unwrap_err().to_string().contains("no config.json beside"));
}

#[test]
fn a_missing_file_is_named() {
    Model::copy("hf-80").remove("config.json").assert_refused("config.json");
    Model::copy("hf-80").remove("model.safetensors").assert_refused("model.safetensors");
    Model::copy("hf-80").remove("tokenizer.json").assert_refused("tokenizer.json");
    Model::copy("ct2-int8").remove("vocabulary.json").assert_refused("vocabulary.json");
    let shard = "model-00002-of-00003.safetensors";
    Model::copy("hf-128-sharded").remove(shard).assert_refused(shard);
}

#[test]
fn a_configuration_of_another_model_is_refused() {
    let edits = [
        ("\"decoder_layers\": 3", "\"decoder_layers\": 2", "has no place"),
        ("\"decoder_layers\": 3", "\"decoder_layers\": 4000000000", "is missing"),
        ("\"d_model\": 16", "\"d_model\": 4000000000", "has shape"),
        ("\"encoder_attention_heads\": 2", "\"encoder_attention_heads\": 0", "attention heads"),
        ("\"d_model\": 16", "\"d_model\": \"wide\"", "d_model"),
        ("\"gelu\"", "\"mish\"", "\"mish\""),
        ("\"whisper\"", "\"resnet\"", "\"resnet\""),
    ];
    for (old, new, cause) in edits {
        Model::copy("hf-80")
            .replace("config.json", old.as_bytes(), new.as_bytes())
            .assert_refused(cause);
    }
}

#[test]
fn a_vocabulary_of_another_model_is_refused() {
    let edit = |old: &str, new: &str, cause| {
        Model::copy("ct2-float16")
            .replace("vocabulary.txt", old.as_bytes(), new.as_bytes())
            .assert_refused(cause);
    };
    edit("<|zh|>\n", "", "do not fit");
    edit("<|zh|>\n", "<|zh|>\n<|yue|>\n", "do not fit");
    edit("<|transcribe|>", "<|other|>", "lacks <|transcribe|>");
}

#[test]
fn an_attribute_that_is_not_implemented_is_named() {
    // The name, rank zero, type int8, one byte of data, and the switch itself.
    let switch = |on: u8| [b"decoder/alibi\0\0\x01\x01\0\0\0".as_slice(), &[on]].concat();
    Model::copy("ct2-float32")
        .replace("model.bin", &switch(0), &switch(1))
        .assert_refused("decoder/alibi");
}

#[test]
fn a_shard_cannot_lie_outside_the_directory() {
    Model::copy("hf-128-sharded")
        .replace("model.safetensors.index.json", b"\"model-00001", b"\"../model-00001")
        .assert_refused("not a plain file name");
}

#[test]
fn text_files_saved_on_windows_give_the_same_transcript() {
    for (fixture, file) in
        [("ct2-float16", "vocabulary.txt"), ("hf-80", "config.json"), ("hf-80", "tokenizer.json")]
    {
        let model = Model::copy(fixture);
        let clean = model.transcribe().unwrap();
        let text = String::from_utf8(model.read(file)).unwrap();
        model.write(file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(model.transcribe().unwrap(), clean);
    }
}

/// The offsets in `bytes` that describe rather than hold weights: those near a name.
fn header_offsets(bytes: &[u8]) -> Vec<usize> {
    let names = bytes.windows(5).enumerate().filter(|(_, window)| window == b"coder");
    let near = names.flat_map(|(offset, _)| offset.saturating_sub(6)..offset + 100);
    (0..32).chain(near).filter(|&offset| offset < bytes.len()).collect()
}

#[test]
fn no_mutated_header_causes_a_panic_or_an_allocation_out_of_proportion() {
    let targets = [
        ("hf-80", "model.safetensors"),
        ("hf-80", "config.json"),
        ("hf-80", "tokenizer.json"),
        ("hf-128-sharded", "model.safetensors.index.json"),
        ("ct2-int8", "model.bin"),
        ("ct2-int16", "model.bin"),
        ("ct2-float16", "vocabulary.txt"),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for (fixture, file) in targets {
        let model = Model::copy(fixture);
        LARGEST_ALLOCATION.set(0);
        model.load().unwrap();
        let (honest, original) = (LARGEST_ALLOCATION.get(), model.read(file));
        let binary = file.starts_with("model.") && !file.ends_with("json");
        let offsets =
            if binary { header_offsets(&original) } else { (0..original.len()).collect() };

        let mut refusals = 0;
        for round in 0..400 {
            let (mut bytes, at) = (original.clone(), offsets[rng.usize(..offsets.len())]);
            let end = bytes.len().min(at + 4);
            match rng.u8(..6) {
                0 => bytes[at] = rng.u8(..),
                1 => bytes[at] ^= 1 << rng.u8(..8),
                2 => bytes[at..end].fill([0, 0x7F, 0xFF][rng.usize(..3)]),
                3 => bytes[at] = rng.u8(b'0'..=b'9'),
                4 => drop(bytes.splice(at..at, *b"999999999")),
                _ => bytes.truncate(at),
            }
            model.write(file, &bytes);
            LARGEST_ALLOCATION.set(0);
            let loaded = model.load();
            let largest = LARGEST_ALLOCATION.get();
            assert!(
                largest <= honest.max(bytes.len()),
                "{file}, round {round}: {largest} bytes at once"
            );

            // A model that still loads must also run, to a result or to an error of its own.
            let failure = match loaded {
                Ok(_) if round % 8 == 0 => model.transcribe().err(),
                other => other.err(),
            };
            if let Some(message) = failure.map(|error| error.to_string()) {
                assert!(
                    !message.contains('\n') && !message.contains("has stopped"),
                    "{file}, round {round}: {message}"
                );
                refusals += 1;
            }
        }
        assert!(refusals > 80, "only {refusals} mutations of {file} were noticed");
    }
}
