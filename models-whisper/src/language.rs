//! Where the language changes within a window. The model writes each pass in one language.

use latimer_engine_core::Result;
use latimer_speech::{Language, Pause, Window};

use crate::context::Context;
use crate::encoded::Encoded;
use crate::short_context::Padding;

/// The language may change in a pause of this many seconds.
const SHORTEST_PAUSE: f64 = 0.25;
/// A language is not detected in less voice than this, in seconds.
const LEAST_VOICE: f64 = 1.0;
/// In less voice than this, it needs this probability.
const LITTLE_VOICE: f64 = 3.0;
const SURE_WHEN_LITTLE: f32 = 0.8;

/// The pauses of `window` that have different languages on their two sides.
pub(crate) async fn switches(cx: &Context<'_>, window: &Window) -> Result<Vec<Pause>> {
    let ((pauses, utterances), mut switches) = (utterances(window), Vec::new());
    // The last utterance whose language was sure, and that language.
    let mut last: Option<(usize, String)> = None;
    for (index, utterance) in utterances.iter().enumerate() {
        let Some(language) = sure_language(cx, utterance).await? else { continue };
        if let Some((before, _)) = last.filter(|(_, code)| *code != language.code) {
            let between = pauses[before..index].iter();
            switches.extend(between.max_by(|a, b| a.length.total_cmp(&b.length)));
        }
        last = Some((index, language.code));
    }
    Ok(switches)
}

/// The language that `window` starts in, if it has several utterances and one's is sure.
pub(crate) async fn opening_language(
    cx: &Context<'_>,
    window: &Window,
) -> Result<Option<Language>> {
    for utterance in utterances(window).1 {
        if let Some(language) = sure_language(cx, &utterance).await? {
            return Ok(Some(language));
        }
    }
    Ok(None)
}

/// The pauses of `window`, and the parts between them. Without pauses there are none.
fn utterances(window: &Window) -> (Vec<Pause>, Vec<Window>) {
    let pauses = window.longest_pauses(window.time(), SHORTEST_PAUSE, LEAST_VOICE);
    let parts = if pauses.is_empty() { Vec::new() } else { window.parts(window.time(), &pauses) };
    (pauses, parts)
}

async fn sure_language(cx: &Context<'_>, utterance: &Window) -> Result<Option<Language>> {
    let is_little = utterance.voiced(utterance.time()) < LITTLE_VOICE;
    let least = cx.options().language_detection_threshold;
    let least = if is_little { least.max(SURE_WHEN_LITTLE) } else { least };
    let encoded = Encoded::at(cx, &cx.features(utterance), 0, Padding::Short, true).await?;
    Ok(encoded.map(|it| it.language).filter(|language| language.probability > least))
}
