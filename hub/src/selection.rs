//! Decides which of a repository's files make a model.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use latimer_engine_core::formats::ShardIndex;
use latimer_engine_core::formats::file_names::{
    CAMPPLUS, CTRANSLATE2, MODULE_SETTINGS, MODULES, OLDER_MODULE_SETTINGS, PYTORCH, PYTORCH_INDEX,
    SAFETENSORS, SAFETENSORS_INDEX, TOKENIZER_PAIRS, TOKENIZERS,
};

use crate::ErrorKind;
use crate::listing::Listing;
use crate::names::{Name, RepoId};

/// In order of preference. PyTorch's files often sit beside safetensors that hold the same.
const WEIGHTS: [&str; 5] = [SAFETENSORS, SAFETENSORS_INDEX, CTRANSLATE2, PYTORCH, PYTORCH_INDEX];
/// Each index of shards, and how the names of its shards end.
const INDEXES: [(&str, &str); 2] = [(SAFETENSORS_INDEX, ".safetensors"), (PYTORCH_INDEX, ".bin")];

/// The optional files that Python's libraries look for too, and so the absences that are recorded.
pub(crate) const SETTINGS: [&str; 7] = [
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    MODULES,
];

/// The files of a model, less its shards, among those that a repository or a snapshot `has`.
///
/// The weights come last, so that an interrupted download does not look like a model.
pub(crate) fn model_files(has: impl Fn(&str) -> bool) -> Result<Vec<Name>, ErrorKind> {
    let mut files = Selection { has, chosen: Vec::new() };
    let weights = WEIGHTS.into_iter().find(|name| (files.has)(name));
    if weights.is_none() && files.take_first(&CAMPPLUS) {
        return Ok(files.chosen);
    }
    let weights = weights.ok_or_else(|| ErrorKind::Lacks(WEIGHTS.join(" or ")))?;

    let is_converted = weights == CTRANSLATE2;
    let is_converted_text = is_converted && files.take_text_vocabularies()?;
    if is_converted_text {
        // Older converters wrote none.
        files.take("config.json");
    } else {
        files.require(&["config.json"])?;
    }
    files.take("generation_config.json");
    let is_for_speech =
        files.take("preprocessor_config.json") | files.take("processor_config.json");
    files.take("tokenizer_config.json");
    files.take("special_tokens_map.json");
    files.take("chat_template.jinja");
    let has_tokenizer =
        if is_for_speech { files.take_speech_tokenizer() } else { files.take_text_tokenizer() };
    files.take_modules();
    if is_converted && !is_converted_text {
        files.require(&["vocabulary.json", "vocabulary.txt"])?;
    } else if !is_converted && !has_tokenizer {
        return Err(ErrorKind::Lacks("tokenizer.json, vocab.json or SentencePiece model".into()));
    }
    files.take(weights);
    Ok(files.chosen)
}

/// The files of a model among those of a commit. Weights that are `held` already serve in place of
/// the same in a format that is preferred.
pub(crate) fn completing(listing: &Listing, held: &[Name]) -> Result<Vec<Name>, ErrorKind> {
    let weights = held.last().map(Name::as_str).filter(|weights| listing.has(weights));
    let is_rival = |name: &str| WEIGHTS.contains(&name) && weights.is_some_and(|own| own != name);
    model_files(|name| listing.has(name) && !is_rival(name))
}

/// Whether a repository must have `file`, to judge by its owner and by what its `snapshot` holds.
pub(crate) fn is_certain(repo: RepoId<'_>, file: &str, snapshot: &Path) -> bool {
    file == MODULES
        && (repo.owner() == Some("sentence-transformers")
            || MODULE_SETTINGS.iter().any(|name| snapshot.join(name).is_file()))
}

struct Selection<F> {
    has: F,
    chosen: Vec<Name>,
}

/// Each `take` chooses what there is of some files, and says whether there was any.
impl<F: Fn(&str) -> bool> Selection<F> {
    fn take(&mut self, name: &str) -> bool {
        let found = Name::path(name).filter(|_| (self.has)(name));
        self.chosen.extend(found.clone());
        found.is_some()
    }

    fn take_first(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|name| self.take(name))
    }

    fn require(&mut self, choices: &[&str]) -> Result<(), ErrorKind> {
        self.take_first(choices).then_some(()).ok_or_else(|| ErrorKind::Lacks(choices.join(" or ")))
    }

    /// Transcription only turns tokens into text, so it needs no merges.
    fn take_speech_tokenizer(&mut self) -> bool {
        self.take("tokenizer.json") || self.take_token_map()
    }

    fn take_text_tokenizer(&mut self) -> bool {
        match TOKENIZERS.into_iter().find(|name| self.take(name)) {
            Some("tokenizer.json") => true,
            Some("merges.txt") | None => self.take_token_map() || self.take("vocab.txt"),
            Some(_) => {
                self.take_first(&TOKENIZER_PAIRS.map(|(_, target)| target));
                self.take("target_vocab.json");
                self.take_token_map();
                true
            }
        }
    }

    /// Each module has a folder, named for its place and its class. Their list comes after them.
    fn take_modules(&mut self) {
        for name in MODULE_SETTINGS.into_iter().chain(OLDER_MODULE_SETTINGS) {
            self.take(name);
        }
        if (self.has)(MODULES) {
            for folder in (2..6).map(|place| format!("{place}_Dense")) {
                self.take(&format!("{folder}/config.json"));
                self.take_first(&[
                    &format!("{folder}/model.safetensors"),
                    &format!("{folder}/pytorch_model.bin"),
                ]);
            }
            for place in 2..7 {
                self.take(&format!("{place}_Normalize/config.json"));
            }
            self.take(MODULES);
        }
    }

    fn take_token_map(&mut self) -> bool {
        self.take("added_tokens.json");
        self.take("vocab.json")
    }

    /// A model with source factors numbers its source vocabularies from 1.
    fn take_text_vocabularies(&mut self) -> Result<bool, ErrorKind> {
        let mut take = |side: &str| {
            ["json", "txt"].iter().any(|format| self.take(&format!("{side}_vocabulary.{format}")))
        };
        if !take("shared") {
            if !take("source") && (1..).take_while(|n| take(&format!("source_{n}"))).count() == 0 {
                return Ok(false);
            }
            self.require(&["target_vocabulary.json", "target_vocabulary.txt"])?;
        }
        self.take("vmap.txt");
        Ok(true)
    }
}

/// The shards that `files` call for. Their index, if they have one, must be in `snapshot`.
pub(crate) fn shards(files: &[Name], snapshot: &Path) -> Result<BTreeSet<Name>, ErrorKind> {
    let is_chosen = |(index, _): &(&str, &str)| files.iter().any(|file| file.as_str() == *index);
    let Some((name, ending)) = INDEXES.into_iter().find(is_chosen) else {
        return Ok(BTreeSet::new());
    };
    let path = snapshot.join(name);
    let bytes = fs::read(&path).map_err(ErrorKind::cache(&path))?;
    let invalid = |fault: String| ErrorKind::Lacks(format!("valid {name} ({fault})"));
    let index: ShardIndex =
        serde_json::from_slice(&bytes).map_err(|error| invalid(error.to_string()))?;
    let shard = |file: &String| {
        Name::new(file)
            .filter(|_| file.ends_with(ending))
            .ok_or_else(|| invalid(format!("it names the shard {file:?}")))
    };
    index.shards().iter().map(shard).collect()
}
