//! Scores what a search found, and puts it in the caller's terms.

use std::sync::Arc;

use latimer_engine_core::{TokenId, decode};

use super::input::Input;
use super::{TextModel, TranslateOptions};

/// The translations of one tokenized source.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TokenTranslation {
    /// As many as were asked for, best first. If a search finds fewer, its last is repeated.
    /// Alternatives come in the order of their first tokens' probabilities, and may be fewer.
    pub hypotheses: Vec<Hypothesis>,
    /// Whether the source was too long, and its end was left out.
    pub source_truncated: bool,
}

/// One translation, in tokens.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hypothesis {
    /// The target prefix and the generated tokens, without the end token.
    pub tokens: Vec<String>,
    /// That end token, if it has one.
    pub end_token: Option<String>,
    /// The log-probability of the generated tokens, the end token included.
    pub log_prob: f32,
    /// The same with the length and coverage penalties.
    pub score: f32,
    /// Whether a limit on length cut it short.
    pub truncated: bool,
    /// If it was asked for: each token's attention to each source token.
    pub attention: Vec<Vec<f32>>,
}

/// A scored hypothesis, still in ids.
#[derive(Clone, Default)]
pub(super) struct Found {
    /// With the end token, if there is one.
    pub tokens: Vec<TokenId>,
    pub ended: bool,
    pub log_prob: f32,
    pub score: f32,
    /// The mean of the exposed heads, for each token, over the encoder's rows.
    pub attention: Vec<Vec<f32>>,
}

pub(super) struct Ranker {
    pub model: Arc<TextModel>,
    pub options: TranslateOptions,
    words: Vec<String>,
    rows: usize,
    source_truncated: bool,
    end_tokens: Vec<TokenId>,
    /// The length at which the model's settings force an end token, if they do.
    forced_end: Option<usize>,
}

impl Ranker {
    pub(super) fn new(
        model: Arc<TextModel>,
        input: &Input,
        options: &TranslateOptions,
        end_tokens: &[TokenId],
        max_length: usize,
    ) -> Self {
        let (words, rows, source_truncated) = (input.words.clone(), input.rows, input.truncated);
        Self {
            model,
            options: options.clone(),
            words,
            rows,
            source_truncated,
            end_tokens: end_tokens.to_vec(),
            forced_end: options
                .defaults
                .as_ref()
                .and_then(|own| own.forced_last)
                .map(|_| max_length),
        }
    }

    pub(super) fn share(&self) -> f32 {
        self.options.share(self.words.len())
    }

    pub(super) fn score(&self, hypothesis: decode::Hypothesis) -> Found {
        let mut found = self.unscored(hypothesis);
        found.score /= (found.tokens.len() as f32).powf(self.options.length_penalty);
        if self.options.coverage_penalty != 0.0 {
            let coverage = (0..self.rows)
                .map(|row| found.attention.iter().map(|weights| weights[row]).sum::<f32>());
            let penalty: f32 = coverage
                .filter(|&coverage| coverage > 0.0)
                .map(|coverage| coverage.min(1.0).ln())
                .sum();
            found.score += self.options.coverage_penalty * penalty;
        }
        found
    }

    /// `hypothesis` with its plain log-probability as its score.
    pub(super) fn unscored(&self, hypothesis: decode::Hypothesis) -> Found {
        let mean = |heads: &decode::AttentionRow| {
            let count = (heads.len() / self.rows) as f32;
            (0..self.rows)
                .map(|row| heads.iter().skip(row).step_by(self.rows).sum::<f32>() / count)
                .collect()
        };
        Found {
            attention: hypothesis.attention.iter().map(mean).collect(),
            tokens: hypothesis.tokens.into_iter().chain(hypothesis.end).collect(),
            ended: hypothesis.end.is_some(),
            log_prob: hypothesis.log_prob,
            score: hypothesis.log_prob,
        }
    }

    /// The result when the prefix `tokens` is all there is to say.
    pub(super) fn unsearched(&self, tokens: &[TokenId], complete: bool) -> TokenTranslation {
        let attention = vec![
            vec![0.0; self.words.len()];
            if self.options.attention { tokens.len() } else { 0 }
        ];
        let hypothesis = Hypothesis {
            tokens: self.model.target_tokens(tokens),
            end_token: None,
            log_prob: 0.0,
            score: 0.0,
            truncated: !complete,
            attention,
        };
        TokenTranslation {
            hypotheses: vec![hypothesis; self.options.hypotheses],
            source_truncated: self.source_truncated,
        }
    }

    /// Exactly as many hypotheses as were asked for, so that files of them stay aligned.
    pub(super) fn fill(&self, mut found: Vec<Found>) -> TokenTranslation {
        found.resize(self.options.hypotheses, found.last().cloned().unwrap_or_default());
        self.present(found)
    }

    pub(super) fn present(&self, found: Vec<Found>) -> TokenTranslation {
        let hypotheses = found.into_iter().map(|found| self.hypothesis(found)).collect();
        TokenTranslation { hypotheses, source_truncated: self.source_truncated }
    }

    fn hypothesis(&self, mut found: Found) -> Hypothesis {
        let truncated = !found.ended || self.forced_end == Some(found.tokens.len());
        let end = found.tokens.last().filter(|_| found.ended);
        let end_token = end.map(|&id| self.model.vocabularies.target.token(id).to_owned());
        while found.tokens.pop_if(|last| self.end_tokens.contains(last)).is_some() {}
        let mut tokens = self.model.target_tokens(&found.tokens);

        // The caller knows nothing of the special tokens that were added to its source.
        let vocabularies = &self.model.vocabularies;
        let own = |weights: &Vec<f32>| {
            let inner = weights[..self.rows - usize::from(vocabularies.add_source_eos)]
                .iter()
                .skip(vocabularies.add_source_bos.into());
            inner
                .copied()
                .chain(std::iter::repeat(0.0))
                .take(self.words.len())
                .collect::<Vec<f32>>()
        };
        let mut attention: Vec<Vec<f32>> =
            found.attention.iter().take(tokens.len()).map(own).collect();

        if self.options.replace_unknowns {
            for (token, weights) in tokens
                .iter_mut()
                .zip(&attention)
                .filter(|(token, _)| *token == vocabularies.target.unknown())
            {
                let attended = self.words.iter().zip(weights).min_by(|a, b| b.1.total_cmp(a.1));
                if let Some((word, _)) = attended {
                    token.clone_from(word);
                }
            }
        }
        if !self.options.attention {
            attention.clear();
        }
        let Found { log_prob, score, .. } = found;
        Hypothesis { tokens, end_token, log_prob, score, truncated, attention }
    }
}
