//! What callers ask of an engine, and what they get back.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;

use super::Encoding;
use crate::TokenId;
use crate::backend::Input;
use crate::decode::{AttentionRow, Hypothesis, Search};
use crate::select::Candidate;

/// The input of an encoder.
#[derive(Clone, Debug)]
pub enum Source {
    /// Tokens, for a text model.
    Tokens(Vec<TokenId>),
    /// Row-major features, for a speech model.
    Features(Vec<f32>),
    /// What [`Engine::read`](super::Engine::read) returned, perhaps on another device.
    Encoded(Vec<f32>),
}

impl Source {
    pub(super) fn input(&self) -> Input<'_> {
        match self {
            Self::Tokens(tokens) => Input::Tokens(tokens),
            Self::Features(rows) | Self::Encoded(rows) => Input::Features(rows),
        }
    }
}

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
    /// How many of the prompt's first tokens are kept in the pool for later requests. With any, the
    /// request also starts from what others have kept. It can then have no encoding and no probes.
    pub kept: usize,
    /// Whether a search with one hypothesis may try tokens that followed the same ones earlier.
    /// That changes only how many steps it takes.
    pub guesses: bool,
    /// The fraction of a batch that the request takes up, by the caller's measure. Requests run
    /// together only while their shares add up to at most one.
    pub share: f32,
    /// The requests that it was asked for together with.
    pub group: Option<Group>,
    /// Is sent each token but the last as it is chosen, if the search keeps one hypothesis only.
    pub progress: Option<Sender<Candidate>>,
}

/// Names requests that count as one when places in a batch are given out. One of them runs as any
/// request does, and the others only in the room that is left. Equal prompts are stored once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group(u64);

impl Group {
    /// One that differs from all others.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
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
