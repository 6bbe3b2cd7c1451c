//! Gives speech the room around it that the model expects. Without that it often drops the last
//! word, or gives no text at all for a short clip.

use std::borrow::Cow;

use latimer_speech::SAMPLE_RATE;

/// The samples over which a level is measured: a twentieth of a second.
const SPAN: usize = 800;
/// Speech that ends at this share of its mean level has been cut off.
const ABRUPT_LEVEL: f32 = 0.3;
/// A pause is as loud as the quietest moment, but at most this share of the mean level.
const PAUSE_LEVEL: f32 = 0.03;

pub(crate) fn ends_abruptly(samples: &[f32]) -> bool {
    samples.rchunks(SPAN).next().is_some_and(|last| level(last) > ABRUPT_LEVEL * level(samples))
}

/// `samples` between pauses of so many seconds. The pauses are faint noise, since zeros would
/// dominate the statistics by which features are normalised.
pub(crate) fn padded(samples: &[f32], before: f64, after: f64) -> Cow<'_, [f32]> {
    if before == 0.0 && after == 0.0 {
        return samples.into();
    }
    let quietest =
        samples.chunks_exact(SPAN).map(level).fold(PAUSE_LEVEL * level(samples), f32::min);
    let (peak, mut random) = (3f32.sqrt() * quietest.max(1e-5), fastrand::Rng::with_seed(0));
    let mut pause = |seconds: f64| {
        Vec::from_iter(
            (0..(seconds * SAMPLE_RATE) as usize).map(|_| peak * (2.0 * random.f32() - 1.0)),
        )
    };
    [&pause(before), samples, &pause(after)].concat().into()
}

fn level(samples: &[f32]) -> f32 {
    (samples.iter().map(|x| x * x).sum::<f32>() / samples.len().max(1) as f32).sqrt()
}
