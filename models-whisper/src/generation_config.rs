//! What a model was trained for, as far as its files tell.

use std::path::Path;

use latimer_engine_core::formats::read_json;
use latimer_engine_core::{Error, Result, TokenId};
use serde::Deserialize;

use crate::vocabulary::Vocabulary;
use latimer_speech::{Task, find_language};

/// The layers of large-v3-turbo's encoder and decoder. No other published Whisper has this shape.
const TURBO_LAYERS: (usize, usize) = (32, 4);

#[derive(Debug)]
pub(crate) struct GenerationConfig {
    /// The code of the language that is used unless another is asked for.
    pub language: Option<String>,
    /// Likewise.
    pub task: Task,
    pub is_turbo: bool,
}

/// Of Transformers' `generation_config.json`. Its `config.json` is no guide: OpenAI's own
/// multilingual models force English there.
#[derive(Default, Deserialize)]
struct File {
    language: Option<Languages>,
    task: Option<String>,
    /// The older way to say both: positions in the prompt, and their tokens.
    forced_decoder_ids: Option<Vec<(usize, Option<u32>)>>,
}

/// A list has one for each recording of a batch.
#[derive(Deserialize)]
#[serde(untagged)]
enum Languages {
    One(String),
    Each(Vec<String>),
}

impl GenerationConfig {
    /// `layers` are those of the encoder and the decoder.
    pub(crate) fn read(
        directory: &Path,
        vocabulary: &Vocabulary,
        layers: (usize, usize),
    ) -> Result<Self> {
        let file = directory.join("generation_config.json");
        let is_read = file.exists() && !vocabulary.languages.is_empty();
        let File { language, task, forced_decoder_ids } =
            if is_read { read_json(&file)? } else { File::default() };
        let forced = forced_decoder_ids.filter(|_| language.is_none() && task.is_none());
        let is_forced =
            |token| forced.iter().flatten().any(|(_, id)| id.map(TokenId) == Some(token));

        let name = match language {
            Some(Languages::One(name)) => Some(name),
            Some(Languages::Each(names)) => {
                names.first().filter(|first| names.iter().all(|name| name == *first)).cloned()
            }
            None => (vocabulary.languages.iter().find(|&&(_, token)| is_forced(token)))
                .map(|(code, _)| code.clone()),
        };
        let codes = Vec::from_iter(vocabulary.languages.iter().map(|(code, _)| code.as_str()));
        let code = |name: String| match find_language(name.trim_matches(['<', '|', '>']), &codes) {
            Some(code) => Ok(code.to_owned()),
            None => Err(Error::model(&file, format!("the model has no language {name:?}"))),
        };
        let task = match task.as_deref() {
            None if is_forced(vocabulary.translate) => Task::Translate,
            None | Some("transcribe") => Task::Transcribe,
            Some("translate") => Task::Translate,
            Some(other) => return Err(Error::model(&file, format!("unknown task {other:?}"))),
        };
        Ok(Self { language: name.map(code).transpose()?, task, is_turbo: layers == TURBO_LAYERS })
    }
}
