//! What a generation yields, and what it comes to.

/// One generated token.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// Its id.
    pub token: u32,
    /// The text that is settled by it. It is empty while a character or a stop sequence may be
    /// incomplete, and all steps' texts add up to the completion's.
    pub text: String,
    /// Its log-probability, if the search had a single hypothesis.
    pub log_prob: Option<f32>,
    /// The [most probable tokens](super::GenerateOptions::top_tokens) here, best first, each with its
    /// log-probability.
    pub top_tokens: Vec<(u32, f32)>,
    /// On the last step, why it is the last.
    pub finish: Option<Finish>,
}

/// Why a generation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Finish {
    /// The model chose an end token.
    End,
    /// Its text came to a stop sequence.
    Stop,
    /// It reached the limit on length, or the end of the context.
    Length,
}

/// What a prompt was continued with.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Completion {
    /// The new text, without special tokens.
    pub text: String,
    /// The new tokens, with the end token or those of a stop sequence.
    pub tokens: Vec<u32>,
    /// Their log-probability, with the length penalty.
    pub score: f32,
    /// Why it ended.
    pub finish: Finish,
    /// The number of tokens that it continues.
    pub prompt_tokens: usize,
    /// The next best, if more than one hypothesis was asked for.
    pub alternatives: Vec<Completion>,
    /// A sentence for each thing that was lost, such as the end of a text that outgrew the context.
    pub warnings: Vec<String>,
}
