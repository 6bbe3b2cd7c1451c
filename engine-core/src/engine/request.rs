//! What callers ask of an engine, and what they get back.

use std::sync::Arc;

use async_channel::Sender;

use super::{Encoding, Group};
use crate::TokenId;
use crate::backend::{Input, Sequence};
use crate::biasing::Biasing;
use crate::decode::{AttentionRow, Hypothesis, Search};
use crate::select::Candidate;

/// The input of an encoder.
#[derive(Clone, Debug)]
pub enum Source {
    /// Tokens, for a text model.
    Tokens(Vec<TokenId>),
    /// Row-major features, for a speech model.
    Features(Vec<f32>),
    /// The same, with what a transducer's search of them favours.
    Biased(Vec<f32>, Arc<Biasing>),
    /// What [`Engine::read`](super::Engine::read) returned, perhaps on another device.
    Encoded(Vec<f32>),
}

impl Source {
    pub(super) fn input(&self) -> Input<'_> {
        match self {
            Self::Tokens(tokens) => Input::Tokens(tokens),
            Self::Features(rows) | Self::Biased(rows, _) | Self::Encoded(rows) => {
                Input::Features(rows)
            }
        }
    }

    pub(super) fn sequence(&self) -> Sequence<'_> {
        let biasing = if let Self::Biased(_, biasing) = self { Some(&**biasing) } else { None };
        Sequence { biasing, ..Sequence::new(self.input()) }
    }
}

/// One source's rows of each `Output` and `Transduce` op, in graph order.
pub type Values = Vec<Vec<f32>>;

/// A request to the decoder.
#[derive(Clone, Debug, Default)]
pub struct Decode {
    /// What the decoder attends to, if the model has an encoder.
    pub encoding: Option<Encoding>,
    /// At least one token.
    pub prompt: Vec<TokenId>,
    /// Questions about the prompt, by increasing position.
    pub probes: Vec<Probe>,
    /// How to continue the prompt. Without one, the request only answers its probes.
    pub search: Option<Search>,
    /// Whether to return the weights of the model's exposed heads, which is slower.
    pub attention: bool,
    /// Which of the model's [variants](super::Model::variants) runs, in place of its decoder.
    pub variant: Option<usize>,
    /// How many of the prompt's first tokens are kept in the KV cache for later requests. With any, the
    /// request also starts from what others have kept. It can then have no encoding and no probes.
    pub kept: usize,
    /// Whether those are a static prompt, which is also kept while the model is idle.
    pub keeps_static: bool,
    /// Whether a search with one hypothesis may use speculative decoding, which changes only how
    /// many steps it takes.
    pub speculates: bool,
    /// The fraction of a batch that the request takes up, by the caller's measure. Requests run
    /// together only while their shares add up to at most one.
    pub share: f32,
    /// Whose it is.
    pub group: Group,
    /// Receives each token but the last as it is chosen, if the search keeps one hypothesis only.
    pub progress: Option<Sender<Candidate>>,
    /// For such a search, the most probable tokens of each step. It then does not speculate.
    pub top_tokens: Option<TopTokens>,
}

/// Asks for the most probable tokens of each step, whichever is chosen.
#[derive(Clone, Debug)]
pub struct TopTokens {
    /// How many.
    pub count: usize,
    /// Receives them best first, before the step's progress, and for the last step too.
    pub sender: Sender<Vec<Candidate>>,
}

/// Asks how probable some tokens are after part of the prompt.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The index of the last prompt token that the model has seen.
    pub position: usize,
    /// The tokens in question.
    pub tokens: Vec<TokenId>,
    /// Leaves this id and all later ones out of the distribution.
    pub limit: Option<TokenId>,
}

impl Probe {
    /// Asks about the model's whole distribution.
    pub fn new(position: usize, tokens: Vec<TokenId>) -> Self {
        Self { position, tokens, limit: None }
    }
}

/// The result of a [`Decode`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decoded {
    /// The log-probabilities that each probe asked for.
    pub probes: Vec<Vec<f32>>,
    /// If the decoder has an output: its row for each probe.
    pub output: Vec<f32>,
    /// If attention was requested: the row of each prompt token.
    pub prompt_attention: Vec<AttentionRow>,
    /// The most probable first. At least one, if the request had a search.
    pub hypotheses: Vec<Hypothesis>,
}
