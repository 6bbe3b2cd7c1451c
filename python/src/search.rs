//! What a search of tokens yields, whether they are spelt or numbered.

use pyo3::prelude::*;

/// Each input's result is a list of these. While it is followed, each token but the last comes
/// before that, with its log-probability.
#[derive(IntoPyObject)]
pub(crate) struct Hypothesis<T> {
    /// Those that were forced, and then the generated ones but for an end token.
    pub tokens: Vec<T>,
    pub end_token: Option<T>,
    pub score: f32,
    /// Without penalties. Only a followed search needs it.
    pub log_prob: f32,
    pub attention: Vec<Vec<f32>>,
}
