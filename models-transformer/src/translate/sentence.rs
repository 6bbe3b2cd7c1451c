//! One input of a text on its way through the model, and what it lost there.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use latimer_engine_core::Result;
use latimer_engine_core::engine::Pending;
use unicode_segmentation::UnicodeSegmentation;

use super::input::limit;
use super::{Hypothesis, Listener, TextModel, TokenTranslation, TranslateOptions};
use crate::text::{Direction, Masked, Task, TaskKind};

/// No real text has more bytes for each token, so the rest of a longer one need not be tokenized.
const BYTES_PER_TOKEN: usize = 32;
/// A translation is suspect if its source has at least so many tokens, and so many times its own.
const SUSPECT_SOURCE: usize = 30;
const SUSPECT_RATIO: usize = 3;
/// A translation of at least so many tokens is compared with so many earlier ones.
const DISTINCT_TOKENS: usize = 8;
const COMPARED: usize = 32;

/// What the inputs of one text share.
pub(super) struct Submitter {
    pub model: Arc<TextModel>,
    pub direction: Direction,
    /// With the model's defaults.
    pub options: TranslateOptions,
    pub listener: Listener,
    pub text: String,
    /// The inputs so far.
    pub count: u64,
    /// The last translations that were long enough to tell apart, and their sources.
    pub recent: VecDeque<(String, Range<usize>)>,
}

pub(super) struct Sentence {
    range: Range<usize>,
    kind: TaskKind,
    masked: Masked,
    /// There is none if the model could read no word of it.
    search: Option<Pending<TokenTranslation>>,
    /// About how many tokens it has, without its prefix.
    tokens: usize,
    outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// Of each hypothesis.
    pub texts: Vec<String>,
    pub tokens: usize,
    pub source_truncated: bool,
    pub target_truncated: bool,
    pub warnings: Vec<String>,
}

impl Submitter {
    pub(super) fn submit(&mut self, range: Range<usize>, task: &Task) -> Result<Sentence> {
        let Self { model, direction, options, .. } = &*self;
        let text = &self.text[range.clone()];
        let most = most_bytes(options, model.source_positions);
        let masked = match options.carries_over(task) {
            true => Masked::new(text, most, direction),
            false => Masked::plain(text, most),
        };
        let outcome = Outcome { source_truncated: masked.is_cut, ..Outcome::default() };
        let mut sentence =
            Sentence { range, kind: task.kind, masked, search: None, tokens: 0, outcome };
        if !sentence.masked.has_words && !sentence.outcome.source_truncated {
            return Ok(sentence);
        }

        let input = format!("{}{}", task.prefix, sentence.masked.text);
        let source = direction.encode(&input)?;
        if direction.has_unknown(&source) && !options.replace_unknowns {
            let word = input.split_whitespace().find(|word| !direction.can_encode(word));
            let word = format!("{:.40}", word.unwrap_or(&input));
            sentence.outcome.warnings.push(format!("the model cannot read all of {word:?}"));
        }
        sentence.tokens = source.len() * sentence.masked.text.len() / input.len().max(1);
        // The caller's prefix starts the text; the model's own starts every sentence.
        let prefix =
            direction.encode_target(if self.count == 0 { &options.target_prefix } else { "" })?;
        let options = options.nth(self.count + 1);
        let (source, prefix, listener) =
            (borrowed(&source), borrowed(&prefix), self.listener.clone());
        sentence.search = Some(model.translate_tokens(&source, &prefix, &options, listener)?);
        self.count += 1;
        Ok(sentence)
    }

    pub(super) async fn finish(&mut self, sentence: Sentence) -> Result<Outcome> {
        let Sentence { range, kind, masked, search, tokens, mut outcome } = sentence;
        let Some(search) = search else {
            outcome.texts = vec![self.text[range].to_owned(); self.options.hypotheses];
            return Ok(outcome);
        };
        let found = search.await?;
        outcome.source_truncated |= found.source_truncated;
        let mut warnings = Vec::new();
        if outcome.source_truncated {
            warnings.push("a sentence is too long for the model, and was truncated".to_owned());
        }
        for (rank, hypothesis) in found.hypotheses.iter().enumerate() {
            let answer = self.decode(hypothesis);
            let (text, misplaced) = masked.restore(&answer);
            outcome.texts.push(text);
            if rank > 0 {
                continue;
            }
            outcome.target_truncated = hypothesis.truncated;
            outcome.tokens =
                hypothesis.tokens.len().saturating_sub(self.direction.target_prefix().len());
            let is_short = kind == TaskKind::Translation
                && tokens >= SUSPECT_SOURCE.max(SUSPECT_RATIO * outcome.tokens)
                && !outcome.source_truncated;
            let is_invented = kind == TaskKind::Translation
                && outcome.tokens >= DISTINCT_TOKENS
                && self.repeats_another(&answer, range.clone());
            let source = || format!("{:.40}", &self.text[range.clone()]);
            if hypothesis.truncated {
                warnings
                    .push("a translation reached the limit on length, and was truncated".into());
            } else if answer.is_empty() {
                warnings.push(format!("the model wrote nothing for {:?}", source()));
            } else if is_short {
                warnings
                    .push(format!("the translation of {:?} is too short to be whole", source()));
            } else if is_invented {
                warnings.push(format!(
                    "the translation of {:?} is that of another sentence too, and may be invented",
                    source()
                ));
            }
            if hypothesis
                .tokens
                .iter()
                .any(|token| token == self.model.vocabularies.target.unknown())
            {
                warnings.push(format!(
                    "the translation of {:?} lacks characters that the model cannot write",
                    source()
                ));
            }
            warnings.extend(misplaced);
        }
        outcome.warnings.splice(..0, warnings);
        Ok(outcome)
    }

    /// Whether a source with mostly other words than that at `range` got `answer` too. A model that
    /// gives up on its input tends to write the same stock sentence.
    fn repeats_another(&mut self, answer: &str, range: Range<usize>) -> bool {
        let words = |range: &Range<usize>| -> HashSet<_> {
            self.text[range.clone()].unicode_words().map(str::to_lowercase).collect()
        };
        let differs = |other: &Range<usize>| {
            let (own, other) = (words(&range), words(other));
            2 * own.intersection(&other).count() < own.len().min(other.len())
        };
        let repeats =
            self.recent.iter().any(|(earlier, source)| earlier == answer && differs(source));
        self.recent.truncate(COMPARED - 1);
        self.recent.push_front((answer.to_owned(), range));
        repeats
    }

    fn decode(&self, hypothesis: &Hypothesis) -> String {
        // A model may end on an ordinary word, which Transformers keeps.
        let end = hypothesis.end_token.iter().filter(|&end| {
            self.options.end_tokens.is_empty() && end != self.model.vocabularies.target.eos()
        });
        self.direction.decode(&Vec::from_iter(hypothesis.tokens.iter().chain(end).cloned()))
    }
}

/// The bytes of an input that can matter to a stack with so many `positions`.
pub(super) fn most_bytes(options: &TranslateOptions, positions: usize) -> usize {
    limit(options, positions).saturating_mul(BYTES_PER_TOKEN)
}

pub(super) fn borrowed(tokens: &[String]) -> Vec<&str> {
    tokens.iter().map(String::as_str).collect()
}
