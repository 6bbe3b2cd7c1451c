//! What the model makes of a given sequence: how probable each token is, and all its logits.

use latimer_engine_core::engine::{Decode, Decoded, Pending, Probe};
use latimer_engine_core::{Result, TokenId};
use ndarray::Array2;

use super::{LanguageModel, ids};
use crate::build::GeneratorGraph;

impl LanguageModel {
    /// Starts to score the tokens of `text`.
    pub fn score_text(&self, text: &str) -> Result<Pending<Vec<f32>>> {
        self.score(&Vec::from_iter(self.tokenize(text.chars(), true)?.iter().map(|id| id.0)))
    }

    /// Starts to find the log-probability of each of `tokens` but the first, given those before it.
    pub fn score(&self, tokens: &[u32]) -> Result<Pending<Vec<f32>>> {
        let tokens = ids(tokens);
        let Some((_, prompt @ [_, ..])) = tokens.split_last() else {
            return self.tokenizer.check_ids(&tokens).map(|()| Pending::ready(Vec::new()));
        };
        self.tokenizer.check_ids(&tokens)?;
        let pending = self.probe(prompt, false, |position| vec![tokens[position + 1]])?;
        Ok(pending.map(|decoded| decoded.probes.concat()))
    }

    /// Starts to compute a row of logits after each of `tokens`.
    pub fn logits(&self, tokens: &[u32]) -> Result<Pending<Array2<f32>>> {
        let (pending, shape) =
            (self.probe(&ids(tokens), true, |_| Vec::new())?, (tokens.len(), self.logits));
        Ok(pending
            .map(move |it| Array2::from_shape_vec(shape, it.output).expect("each probe has a row")))
    }

    /// Asks a `question` after each token of `prompt`.
    fn probe(
        &self,
        prompt: &[TokenId],
        logits: bool,
        question: impl Fn(usize) -> Vec<TokenId>,
    ) -> Result<Pending<Decoded>> {
        self.check_prompt(prompt)?;
        Ok(self.engine.decode(Decode {
            prompt: prompt.to_vec(),
            probes: (0..prompt.len())
                .map(|position| Probe::new(position, question(position)))
                .collect(),
            variant: GeneratorGraph { long: prompt.len() > self.long_after, logits }.variant(),
            ..Decode::default()
        }))
    }
}
