//! The fixtures, scratch copies of them, and what CTranslate2 computed for them.

use std::fs;
use std::path::{Path, PathBuf};

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::engine::{Decode, Engine, Probe, Source};
use latimer_engine_core::formats::read_json;
use latimer_engine_core::reference::Reference;
use latimer_engine_core::{Result, TokenId};
use latimer_models_transformer::{Transformer, Vocabularies, Vocabulary};
use serde::Deserialize;
use tempfile::TempDir;

/// Models that compute the same thing.
#[derive(Deserialize)]
pub(crate) struct Group {
    pub models: Vec<String>,
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
pub(crate) struct Case {
    source: Vec<String>,
    target: Vec<String>,
    token_log_probs: Vec<f32>,
}

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/translation").join(name)
}

pub(crate) fn groups() -> Vec<Group> {
    read_json(&path("expected.json")).unwrap()
}

pub(crate) fn cases(model: &str) -> Vec<Case> {
    groups().into_iter().find(|group| group.models.iter().any(|name| name == model)).unwrap().cases
}

pub(crate) fn vocabularies(directory: &Path) -> Vocabularies {
    Vocabularies::read(directory, &Transformer::import(directory).unwrap()).unwrap()
}

pub(crate) fn tokens(vocabulary: &Vocabulary) -> Vec<&str> {
    (0..vocabulary.len() as u32).map(|id| vocabulary.token(TokenId(id))).collect()
}

pub(crate) struct Loaded {
    engine: Engine,
    vocabularies: Vocabularies,
}

impl Loaded {
    pub(crate) fn new(directory: &Path) -> Result<Self> {
        let transformer = Transformer::import(directory)?;
        let mut backend = Box::new(Reference::new(ComputeType::Float32));
        let model = transformer.build_text(&mut *backend)?;
        let vocabularies = Vocabularies::read(directory, &transformer)?;
        Ok(Self { engine: Engine::start(backend, model)?, vocabularies })
    }

    /// The log-probability of each token of the case's target, and of the end token.
    pub(crate) fn score(&self, case: &Case) -> Result<Vec<f32>> {
        let Self { engine, vocabularies } = self;
        let factors = vocabularies.source.iter().enumerate().map(|(factor, vocabulary)| {
            let tokens = case.source.iter().filter_map(|token| token.split('￨').nth(factor));
            let bos = vocabularies.add_source_bos.then(|| vocabulary.bos());
            let eos = vocabularies.add_source_eos.then(|| vocabulary.eos());
            let marked = bos.into_iter().chain(tokens).chain(eos);
            marked.map(|token| vocabulary.id_or_unknown(token)).collect()
        });
        let source = vocabularies.source_input(&factors.collect::<Vec<_>>());

        let target = vocabularies.decoder_start.iter().chain(&case.target).map(String::as_str);
        let target = target.chain([vocabularies.target.eos()]);
        let target: Vec<TokenId> =
            target.map(|token| vocabularies.target.id_or_unknown(token)).collect();
        let probes = target[1..].iter().enumerate();
        let request = Decode {
            encoding: Some(engine.encode(Source::Tokens(source), &Default::default()).wait()?),
            prompt: target[..target.len() - 1].to_vec(),
            probes: probes.map(|(position, &id)| Probe::new(position, vec![id])).collect(),
            ..Decode::default()
        };
        Ok(engine.decode(request).wait()?.probes.concat())
    }

    /// How far the log-probabilities lie from CTranslate2's, at most.
    pub(crate) fn error(&self, cases: &[Case]) -> f32 {
        let errors = cases.iter().flat_map(|case| {
            let actual = self.score(case).unwrap();
            assert_eq!(actual.len(), case.token_log_probs.len());
            actual.into_iter().zip(&case.token_log_probs).map(|(a, e)| (a - e).abs())
        });
        errors.max_by(f32::total_cmp).unwrap()
    }
}

pub(crate) fn assert_agrees(directory: &Path, cases: &[Case]) {
    let error = Loaded::new(directory).unwrap().error(cases);
    assert!(error < 1e-4, "{} is off by {error}", directory.display());
}

/// A copy of a fixture, to be edited.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn of(name: &str) -> Self {
        let copy = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(path(name)).unwrap().map(Result::unwrap) {
            copy.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
        copy
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.path().join(file)).unwrap()
    }

    pub(crate) fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path().join(file), bytes).unwrap();
        self
    }

    pub(crate) fn remove(&self, file: &str) -> &Self {
        fs::remove_file(self.path().join(file)).unwrap();
        self
    }

    pub(crate) fn replace(
        &self,
        file: &str,
        old: impl AsRef<[u8]>,
        new: impl AsRef<[u8]>,
    ) -> &Self {
        let (mut bytes, old) = (self.read(file), old.as_ref());
        let start =
            bytes.windows(old.len()).position(|window| window == old).expect("the old text");
        bytes.splice(start..start + old.len(), new.as_ref().iter().copied());
        self.write(file, bytes)
    }

    /// Sets a key of a JSON file.
    pub(crate) fn set(&self, file: &str, key: &str, value: impl Into<serde_json::Value>) -> &Self {
        let mut object: serde_json::Value = read_json(&self.path().join(file)).unwrap();
        object[key] = value.into();
        self.write(file, object.to_string())
    }

    /// Sets an attribute of `model.bin` that is stored as a byte, or as the low one of two.
    pub(crate) fn set_attribute(&self, name: &str, value: u8) -> &Self {
        let (mut bytes, name) = (self.read("model.bin"), format!("{name}\0"));
        let start = bytes.windows(name.len()).position(|window| window == name.as_bytes()).unwrap();
        // After the name come the rank, the type and a size of four bytes.
        bytes[start + name.len() + 6] = value;
        self.write("model.bin", bytes)
    }

    pub(crate) fn assert_refused(&self, cause: &str) {
        let message = Loaded::new(self.path()).err().expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
        assert!(message.contains(self.path().to_str().unwrap()), "{message}");
    }
}
