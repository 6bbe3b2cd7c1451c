//! Speaker diarisation: who said each word.
//!
//! A window's words are cut into short `phrases`, and a model gives each an
//! embedding. At the recording's end, `clusters` finds the voices among those, and `labels` gives
//! each phrase one of them.

mod clusters;
mod count;
mod labels;
mod phrases;

use latimer_engine_core::engine::{Group, Pending};

pub use count::Speakers;
pub(crate) use labels::{check_names, label};
pub(crate) use phrases::{Phrase, embed};

/// A model whose embeddings of one voice point in much the same direction.
pub trait SpeakerEmbedder: Send + Sync + 'static {
    /// Starts on 0.1 to 2 seconds of 16 kHz samples.
    fn embed(&self, samples: &[f32], group: &Group) -> Pending<Vec<f32>>;
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `vector` with a length of one, unless it has no direction.
fn normalised(mut vector: Vec<f32>) -> Option<Vec<f32>> {
    let length = dot(&vector, &vector).sqrt();
    vector.iter_mut().for_each(|x| *x /= length);
    length.is_normal().then_some(vector)
}
