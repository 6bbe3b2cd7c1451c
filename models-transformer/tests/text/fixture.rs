//! The tiny tokenizers in `tests/fixtures/tokenizers`, and what their makers' libraries give.

use std::fs;
use std::path::{Path, PathBuf};

use latimer_engine_core::Result;
use latimer_models_transformer::text::{Direction, Seq2SeqTokenizer};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Each family, and the file that holds its pieces when there is no `tokenizer.json`.
pub(crate) const FAMILIES: [(&str, &str); 9] = [
    ("marian", "source.spm"),
    ("marian-multi", "source.spm"),
    ("m2m100", "sentencepiece.bpe.model"),
    ("nllb", "sentencepiece.bpe.model"),
    ("mbart", "sentencepiece.bpe.model"),
    ("mbart50", "sentencepiece.bpe.model"),
    ("t5", "spiece.model"),
    ("pegasus", "spiece.model"),
    ("madlad", "spiece.model"),
];
pub(crate) const PLAIN: [&str; 4] = ["unigram", "unigram-bytes", "bpe", "bpe-bytes"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Fixture {
    pub(crate) folder: PathBuf,
    source_lang: Option<String>,
    target_lang: Option<String>,
    target_prefix: Vec<String>,
    vocabulary: String,
    pub(crate) cases: Vec<Case>,
}

#[derive(Deserialize)]
pub(crate) struct Case {
    pub(crate) text: String,
    pub(crate) tokens: String,
    decoded: String,
}

impl Fixture {
    pub(crate) fn named(name: &str) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let folder = root.join("../tests/fixtures/tokenizers").join(name);
        let expected = fs::read(folder.join("expected.json")).unwrap();
        Self { folder, ..serde_json::from_slice(&expected).unwrap() }
    }

    /// A directory that has only these of the fixture's files.
    pub(crate) fn only(&self, files: &[&str]) -> TempDir {
        let directory = TempDir::new().unwrap();
        for file in files {
            fs::copy(self.folder.join(file), directory.path().join(file)).unwrap();
        }
        directory
    }

    /// A directory as CTranslate2's converter leaves it when told to copy one file.
    pub(crate) fn converted(&self, file: &str, config: &Value) -> TempDir {
        let directory = self.only(&[file]);
        write(directory.path(), "config.json", config);
        write(directory.path(), "shared_vocabulary.json", &json!(tokens(&self.vocabulary)));
        directory
    }

    pub(crate) fn direction_in(&self, directory: &Path) -> Result<Direction> {
        let (source, target) = (self.source_lang.as_deref(), self.target_lang.as_deref());
        Seq2SeqTokenizer::read(directory)?.direction(source, target)
    }

    pub(crate) fn direction(&self) -> Direction {
        self.direction_in(&self.folder).unwrap()
    }

    pub(crate) fn assert_matches(&self, direction: &Direction) {
        let name = self.folder.display();
        assert_eq!(direction.target_prefix(), self.target_prefix, "{name}");
        for Case { text, tokens: expected, decoded } in &self.cases {
            let expected = tokens(expected);
            assert_eq!(direction.encode(text).unwrap(), expected, "{name}: {text:?}");
            let hypothesis = [direction.target_prefix(), &expected].concat();
            assert_eq!(&direction.decode(&hypothesis), decoded, "{name}: {text:?}");
        }
    }
}

pub(crate) fn tokens(spaced: &str) -> Vec<String> {
    spaced.split(' ').filter(|token| !token.is_empty()).map(str::to_owned).collect()
}

pub(crate) fn write(directory: &Path, name: &str, content: &Value) {
    fs::write(directory.join(name), content.to_string()).unwrap();
}
