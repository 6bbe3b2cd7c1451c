//! Translation and scoring with a text model. On tokens, the results are CTranslate2's.
//!
//! Every request returns at once with a future, so that one thread can keep a whole
//! batch in flight.

mod alternatives;
mod beam;
mod defaults;
mod input;
mod listener;
mod model_rules;
mod options;
mod parts;
mod prose;
mod ranking;
mod rules;
mod score;
mod search;
mod sentence;
mod vocabulary_map;

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Source, Workload};
use latimer_engine_core::select::Rules;
use latimer_engine_core::{Result, TokenId};

use defaults::Defaults;
pub use listener::{Listener, ReportedToken};
pub use options::TranslateOptions;
pub use prose::Translation;
pub use ranking::{Hypothesis, TokenTranslation};
pub(crate) use rules::TextRules;
pub use score::Score;
pub(crate) use search::search;
use vocabulary_map::VocabularyMap;

use crate::{Transformer, Vocabularies, Vocabulary};

/// An encoder-decoder model for text, running on one device.
#[derive(Debug)]
pub struct TextModel {
    engine: Engine,
    vocabularies: Vocabularies,
    /// Only text follows them, so a fault in them does not keep tokens from being translated.
    defaults: Result<Arc<Defaults>>,
    vocabulary_map: Option<VocabularyMap>,
    /// The width of a row of logits.
    logits: usize,
    source_positions: usize,
    target_positions: usize,
}

impl TextModel {
    /// Loads `transformer`, which was imported from `directory`, into `backend`.
    pub fn load(
        directory: &Path,
        transformer: &Transformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let vocabularies = Vocabularies::read(directory, transformer)?;
        let vocabulary_map = VocabularyMap::read(directory, &vocabularies.target)?;
        let model = transformer.build_text(&mut *backend)?;
        let (source, target) = transformer.max_positions();
        Ok(Self {
            engine: Engine::start(backend, model)?,
            defaults: Defaults::read(directory, transformer, &vocabularies).map(Arc::new),
            vocabularies,
            vocabulary_map,
            logits: transformer.vocabulary_size()?,
            source_positions: source.unwrap_or(options::MAX_LENGTH),
            target_positions: target.unwrap_or(options::MAX_LENGTH),
        })
    }

    /// The engine, for requests below the level of a translation.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// A source of 32 arbitrary tokens, about a sentence's worth.
    pub fn workload(&self) -> Workload {
        let factor = |vocabulary: &Vocabulary| {
            let ids = (0..vocabulary.len() as u32).cycle().step_by(7).map(TokenId);
            ids.take(self.source_positions.min(32)).collect()
        };
        let factors: Vec<Vec<TokenId>> = self.vocabularies.source.iter().map(factor).collect();
        Workload {
            source: Source::Tokens(self.vocabularies.source_input(&factors)),
            prompt: vec![TokenId(0)],
            constraint: Arc::new(Rules::default()),
        }
    }

    /// Each target id's token.
    pub fn target_vocabulary(&self) -> Vec<String> {
        self.target_tokens(&Vec::from_iter((0..self.vocabularies.target.len() as u32).map(TokenId)))
    }

    /// Whether the model's directory has a `vmap.txt`.
    pub fn has_vocabulary_map(&self) -> bool {
        self.vocabulary_map.is_some()
    }

    /// Checks that `options` are in range, and that the tokens which they name exist.
    pub fn check(&self, options: &TranslateOptions) -> Result<()> {
        options.check()?;
        self.end_tokens(options)?;
        self.suppressed(options).map(drop)
    }
}
