//! The first pass over a window: its encoding, its language, and whether it has speech.

use latimer_engine_core::Result;
use latimer_engine_core::engine::Encoding;
use latimer_speech::Language;
use latimer_speech::mel::FRAME_RATE;

use crate::context::{Context, Features};
use crate::no_speech::SpeechSigns;
use crate::short_context::Padding;

/// With short padding the model is more often wrong, so a language needs this probability.
const SURE_WHEN_SHORT: f32 = 0.9;

/// An encoded window that has speech.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub encoding: Encoding,
    pub language: Language,
}

impl Encoded {
    /// Encodes `input` from frame `seek` on, with `padding` unless that leaves its speech in doubt,
    /// or its language for a caller that `detects` it. Returns nothing if it has no speech.
    pub(crate) async fn at(
        cx: &Context<'_>,
        input: &Features,
        seek: usize,
        mut padding: Padding,
        detects: bool,
    ) -> Result<Option<Self>> {
        loop {
            let encoding = cx.encode(input, seek, padding).await?;
            let signs = SpeechSigns::of(cx, &encoding).await?;
            let language = likeliest(cx, &signs.languages);
            let is_unsure = detects && language.probability < SURE_WHEN_SHORT;
            if cx.is_short(&encoding) && (is_unsure || signs.are_doubtful()) {
                padding = Padding::Full;
                continue;
            }
            let (window, code) = (&input.window, &language.code);
            let time = seek as f64 / FRAME_RATE..window.time().end;
            let is_speech = signs.show_speech(cx, &encoding, window, time, code).await?;
            return Ok(is_speech.then_some(Self { encoding, language }));
        }
    }
}

/// The language that was given, or else the likeliest of those allowed and its probability among
/// them. `log_probs` has one for each of the model's.
fn likeliest(cx: &Context<'_>, log_probs: &[f32]) -> Language {
    let (options, languages) = (cx.options(), &cx.model.vocabulary.languages);
    let allowed = &options.allowed_languages;
    let candidates = (languages.iter().map(|(code, _)| code).zip(log_probs))
        .filter(|(code, _)| allowed.is_empty() || allowed.contains(code));
    match candidates.clone().max_by(|a, b| a.1.total_cmp(b.1)) {
        Some((code, best)) if options.language.is_none() => {
            let total: f32 = candidates.map(|(_, log_prob)| (log_prob - best).exp()).sum();
            Language { code: code.clone(), probability: total.recip() }
        }
        _ => Language { code: cx.request.language.code.clone(), probability: 1.0 },
    }
}
