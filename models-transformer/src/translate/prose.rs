//! Plain text in and out: each sentence is tokenized and translated, and the results are joined.

use std::collections::VecDeque;
use std::sync::Arc;

use latimer_engine_core::Result;
use latimer_engine_core::engine::Pending;

use super::parts::{Divider, Part};
use super::sentence::{Outcome, Sentence, Submitter, borrowed, most_bytes};
use super::{Listener, Score, TextModel, TranslateOptions};
use crate::text::{Direction, Seq2SeqTokenizer, Task, append};

/// The sentences of one text that are under way at a time: enough to fill any device's batches.
const IN_FLIGHT: usize = 1024;
/// A text of more parts takes one turn in the scheduler. A shorter one's sentences each take their own.
const GROUPED_PARTS: usize = 32;
/// Further warnings about one text are only counted.
const MAX_WARNINGS: usize = 20;

/// The translation of one text.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Translation {
    /// The best translation. It has as many lines as the source, with the same ones blank. A summary
    /// is one line.
    pub text: String,
    /// The next best, if more than one hypothesis was asked for.
    pub alternatives: Vec<String>,
    /// The number of tokens that were generated for `text`.
    pub tokens: usize,
    /// Whether a sentence was too long for the model, and its end was left out.
    pub source_truncated: bool,
    /// Whether a sentence's translation reached the limit on length.
    pub target_truncated: bool,
    /// What `text` lacks or has out of place, in plain sentences. Truncation is among them.
    pub warnings: Vec<String>,
}

impl TextModel {
    /// Checks that the model can translate text with `options`: that they are in range, and name
    /// languages that `tokenizer` has.
    pub fn check_text(
        &self,
        tokenizer: &Seq2SeqTokenizer,
        options: &TranslateOptions,
    ) -> Result<()> {
        self.check(&self.defaults.clone()?.under(options)?)?;
        self.assignment(tokenizer, options).map(drop)
    }

    /// Starts to translate `text`.
    pub fn translate(
        self: &Arc<Self>,
        tokenizer: &Seq2SeqTokenizer,
        text: &str,
        options: &TranslateOptions,
        listener: Listener,
    ) -> Result<Pending<Translation>> {
        let defaults = self.defaults.clone()?;
        let (direction, task) = self.assignment(tokenizer, options)?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let parts =
            Divider { tokenizer, direction: &direction, options, text: &text }.parts(task)?;
        let mut options = defaults.under(options)?;
        if parts.len() > GROUPED_PARTS {
            options = options.grouped();
        }
        let mut output = Output::new(options.hypotheses, text.trim_end().contains('\n'));
        output.translation.warnings.extend(
            defaults
                .ignored
                .iter()
                .map(|key| format!("the model's {key} is not implemented, and was ignored")),
        );
        let submitter = Submitter {
            model: Arc::clone(self),
            direction,
            options,
            listener,
            text,
            count: 0,
            recent: VecDeque::new(),
        };
        let mut work = Work { submitter, parts, submitted: 0, pending: VecDeque::new() };
        work.fill()?;
        Ok(Pending::new(work.finish(output)))
    }

    /// Starts to score `target` as a translation of `source`. Neither is split.
    pub fn score(
        &self,
        tokenizer: &Seq2SeqTokenizer,
        source: &str,
        target: &str,
        options: &TranslateOptions,
    ) -> Result<Pending<Score>> {
        let (direction, task) = self.assignment(tokenizer, options)?;
        let heads = [(source, self.source_positions), (target, self.target_positions)].map(
            |(text, positions)| &text[..text.floor_char_boundary(most_bytes(options, positions))],
        );
        let is_cut = heads[0].len() < source.len() || heads[1].len() < target.len();
        let source =
            direction.encode(&(task.map(|task| task.prefix).unwrap_or_default() + heads[0]))?;
        let target = direction.encode_target(heads[1])?;
        let score = self.score_tokens(&borrowed(&source), &borrowed(&target), options)?;
        Ok(score.map(move |score| Score { truncated: score.truncated || is_cut, ..score }))
    }

    /// The tokens for the languages of `options`, and the task unless the text is to state it.
    fn assignment(
        &self,
        tokenizer: &Seq2SeqTokenizer,
        options: &TranslateOptions,
    ) -> Result<(Direction, Option<Task>)> {
        // A model that is fine-tuned for one target names that language as its first token.
        let first =
            self.defaults.iter().flat_map(|own| own.forced_first.into_iter().chain(own.start));
        let own = first
            .map(|id| self.vocabularies.target.token(id))
            .find(|&token| tokenizer.is_language(token));
        let (source, target) =
            (options.source_language.as_deref(), options.target_language.as_deref());
        tokenizer.assignment(source, target.or(own), options.source_prefix.as_deref())
    }
}

/// A text whose first sentences are under way.
struct Work {
    submitter: Submitter,
    parts: Vec<Part>,
    /// How many of the parts have been looked at.
    submitted: usize,
    pending: VecDeque<Sentence>,
}

impl Work {
    fn fill(&mut self) -> Result<()> {
        while self.pending.len() < IN_FLIGHT
            && let Some(part) = self.parts.get(self.submitted)
        {
            if let Part::Input(range, task) = part {
                self.pending.push_back(self.submitter.submit(range.clone(), task)?);
            }
            self.submitted += 1;
        }
        Ok(())
    }

    async fn finish(mut self, mut output: Output) -> Result<Translation> {
        for index in 0..self.parts.len() {
            match &self.parts[index] {
                Part::LineBreak => {
                    output.copy("\n");
                    output.line += 1;
                }
                Part::Copied(range) => output.copy(&self.submitter.text[range.clone()]),
                Part::Input(..) => {
                    let sentence = self.pending.pop_front().expect("this part has been submitted");
                    output.add(self.submitter.finish(sentence).await?);
                    self.fill()?;
                }
            }
        }
        Ok(output.finish())
    }
}

/// A translation that is being put together.
struct Output {
    translation: Translation,
    /// For each rank that every sentence so far has a hypothesis of.
    texts: Vec<String>,
    /// Whether the last part was a sentence, which the next is to be set apart from.
    follows_sentence: bool,
    line: usize,
    has_lines: bool,
    has_sentences: bool,
    unlisted_warnings: usize,
}

impl Output {
    fn new(ranks: usize, has_lines: bool) -> Self {
        Self {
            translation: Translation::default(),
            texts: vec![String::new(); ranks],
            follows_sentence: false,
            line: 1,
            has_lines,
            has_sentences: false,
            unlisted_warnings: 0,
        }
    }

    fn copy(&mut self, part: &str) {
        self.texts.iter_mut().for_each(|text| text.push_str(part));
        self.follows_sentence = false;
    }

    fn add(&mut self, outcome: Outcome) {
        self.texts.truncate(outcome.texts.len().max(1));
        for (text, sentence) in self.texts.iter_mut().zip(&outcome.texts) {
            if self.follows_sentence { append(text, sentence) } else { text.push_str(sentence) }
        }
        self.follows_sentence |= outcome.texts.iter().any(|text| !text.is_empty());
        self.has_sentences = true;
        let translation = &mut self.translation;
        translation.tokens += outcome.tokens;
        translation.source_truncated |= outcome.source_truncated;
        translation.target_truncated |= outcome.target_truncated;
        for warning in outcome.warnings {
            let warning =
                if self.has_lines { format!("line {}: {warning}", self.line) } else { warning };
            if translation.warnings.contains(&warning) {
                continue;
            }
            match translation.warnings.len() {
                ..MAX_WARNINGS => translation.warnings.push(warning),
                _ => self.unlisted_warnings += 1,
            }
        }
    }

    fn finish(mut self) -> Translation {
        if self.unlisted_warnings > 0 {
            self.translation
                .warnings
                .push(format!("{} more warnings are not listed", self.unlisted_warnings));
        }
        let mut texts = self.texts.into_iter();
        let text = texts.next().unwrap_or_default();
        Translation {
            text,
            alternatives: texts.filter(|_| self.has_sentences).collect(),
            ..self.translation
        }
    }
}
