//! Text to text.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use latimer_models_transformer::text::Seq2SeqTokenizer;
use latimer_models_transformer::translate::TextModel;

use crate::device::{Replicas, describe_device};
use crate::load::loaders;
use crate::pending::wait_for_all;
use crate::{
    Error, LoadOptions, Pending, Result, Score, SupportedLanguages, TokenTranslation,
    TranslateOptions, Translation,
};

/// A loaded encoder-decoder model for text.
///
/// Clones share the model. Whatever is asked of it at the same time, from one thread through
/// [`Pending`] results or from many, is batched, and no result depends on its neighbours.
///
/// ```no_run
/// use latimer::{TranslateOptions, Translator};
///
/// let translator = Translator::load("google-t5/t5-small")?;
/// let options = TranslateOptions::default().source_language("en").target_language("de");
/// println!("{}", translator.translate("The house is small.", &options)?.text);
/// # Ok::<(), latimer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Translator {
    models: Arc<Replicas<TextModel>>,
    directory: PathBuf,
    /// Read at first use, since callers with tokens of their own need none.
    tokenizer: Arc<OnceLock<Result<Seq2SeqTokenizer>>>,
}

impl Translator {
    loaders!();

    fn open(model: &Path, options: &LoadOptions) -> Result<Self> {
        let model = options.locate_text(model)?;
        let (models, directory) = (model.load(options, TextModel::load)?, model.directory().into());
        Ok(Self { models, directory, tokenizer: Arc::default() })
    }

    /// Translates a text of any length, line by line and sentence by sentence.
    ///
    /// What the model cannot spell is carried over, and anything that is lost is in the
    /// [warnings](Translation::warnings).
    pub fn translate(&self, text: &str, options: &TranslateOptions) -> Result<Translation> {
        self.submit(text, options)?.wait()
    }

    /// Translates many texts, which is much faster than one after another.
    pub fn translate_batch(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        let options = options.clone().grouped();
        wait_for_all(
            (0..).zip(texts).map(|(index, text)| self.submit(text.as_ref(), &options.nth(index))),
        )
    }

    /// Starts to translate a text.
    pub fn submit(&self, text: &str, options: &TranslateOptions) -> Result<Pending<Translation>> {
        self.check(options)?;
        let (model, tokenizer) = (self.models.idlest(), self.tokenizer()?);
        Pending::with_tokens(|listener| model.translate(tokenizer, text, options, listener))
    }

    /// Translates many tokenized sources, as CTranslate2's `translate_batch` does. The model's
    /// `generation_config.json` plays no part.
    pub fn translate_tokens<S: AsRef<str>>(
        &self,
        sources: &[impl AsRef<[S]>],
        options: &TranslateOptions,
    ) -> Result<Vec<TokenTranslation>> {
        let options = options.clone().grouped();
        wait_for_all(
            (0..).zip(sources).map(|(index, source)| {
                self.submit_tokens(source.as_ref(), &[], &options.nth(index))
            }),
        )
    }

    /// Starts to translate a tokenized source, into something that begins with `prefix`.
    pub fn submit_tokens<S: AsRef<str>>(
        &self,
        source: &[S],
        prefix: &[S],
        options: &TranslateOptions,
    ) -> Result<Pending<TokenTranslation>> {
        self.check_tokens(options)?;
        let (model, source, prefix) = (self.models.idlest(), borrowed(source), borrowed(prefix));
        Pending::with_tokens(|listener| model.translate_tokens(&source, &prefix, options, listener))
    }

    /// Scores each target as a translation of its source.
    pub fn score_batch(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &TranslateOptions,
    ) -> Result<Vec<Score>> {
        self.check(options)?;
        let (tokenizer, options) = (self.tokenizer()?, &options.clone().grouped());
        let scores = pairs.iter().map(|(source, target)| {
            self.models.idlest().score(tokenizer, source.as_ref(), target.as_ref(), options)
        });
        wait_for_all(scores.map(Pending::of))
    }

    /// Starts to score a tokenized target as a translation of a tokenized source.
    pub fn submit_score<S: AsRef<str>>(
        &self,
        source: &[S],
        target: &[S],
        options: &TranslateOptions,
    ) -> Result<Pending<Score>> {
        self.check_tokens(options)?;
        Pending::of(self.models.idlest().score_tokens(
            &borrowed(source),
            &borrowed(target),
            options,
        ))
    }

    /// Checks that the model can translate text with `options`, as translating does.
    pub fn check(&self, options: &TranslateOptions) -> Result<()> {
        self.models.first().check_text(self.tokenizer()?, options).map_err(Error::from)
    }

    /// Checks that the model can translate tokens with `options`, as translating does.
    pub fn check_tokens(&self, options: &TranslateOptions) -> Result<()> {
        self.models.first().check(options).map_err(Error::from)
    }

    /// The languages that the model translates between.
    pub fn languages(&self) -> Result<SupportedLanguages> {
        Ok(self.tokenizer()?.languages())
    }

    /// Each target id's token, as the model's files spell it.
    pub fn target_vocabulary(&self) -> Vec<String> {
        self.models.first().target_vocabulary()
    }

    /// Whether the model has a map for [`TranslateOptions::use_vocabulary_map`].
    pub fn has_vocabulary_map(&self) -> bool {
        self.models.first().has_vocabulary_map()
    }

    describe_device!();

    fn tokenizer(&self) -> Result<&Seq2SeqTokenizer> {
        let read = || Seq2SeqTokenizer::read(&self.directory).map_err(Error::from);
        self.tokenizer.get_or_init(read).as_ref().map_err(Error::clone)
    }
}

fn borrowed(tokens: &[impl AsRef<str>]) -> Vec<&str> {
    tokens.iter().map(AsRef::as_ref).collect()
}
