//! Where the language changes within a passage. The model writes a window in one language.

use latimer_engine_core::Result;

use super::Language;
use crate::heard::Heard;
use crate::passage::{Passage, Pause};
use crate::span::Span;
use crate::transcription::Worker;

/// The language may change in a pause of this many seconds.
const SHORTEST_PAUSE: f64 = 0.25;
/// A language is not detected in less voice than this, in seconds.
const LEAST_VOICE: f64 = 1.0;
/// In less voice than this, it needs this probability.
const LITTLE_VOICE: f64 = 3.0;
const SURE_WHEN_LITTLE: f32 = 0.8;

/// The pauses of `passage` that have different languages on their two sides.
pub(crate) fn switches(worker: &Worker, passage: &Passage) -> Result<Vec<Pause>> {
    let (pauses, mut switches) = (pauses(passage), Vec::new());
    // The last utterance whose language was sure, and that language.
    let mut last: Option<(usize, String)> = None;
    for utterance in sure_utterances(worker, passage, &pauses) {
        let (index, language) = utterance?;
        if let Some((before, _)) = last.filter(|(_, code)| *code != language.code) {
            let between = pauses[before..index].iter();
            switches.extend(between.max_by(|a, b| a.length.total_cmp(&b.length)));
        }
        last = Some((index, language.code));
    }
    Ok(switches)
}

/// The language that `passage` starts in, if it has several utterances and one's is sure.
pub(crate) fn opening_language(worker: &Worker, passage: &Passage) -> Result<Option<Language>> {
    let first = sure_utterances(worker, passage, &pauses(passage)).next().transpose()?;
    Ok(first.map(|(_, language)| language))
}

fn pauses(passage: &Passage) -> Vec<Pause> {
    passage.longest_pauses(passage.time(), SHORTEST_PAUSE, LEAST_VOICE)
}

/// The index and language of each utterance between `pauses` whose language is sure. Without pauses
/// there are none.
fn sure_utterances(
    worker: &Worker,
    passage: &Passage,
    pauses: &[Pause],
) -> impl Iterator<Item = Result<(usize, Language)>> {
    let utterances = (!pauses.is_empty())
        .then(|| passage.parts(passage.time(), pauses, worker.crew()))
        .into_iter()
        .flatten();
    utterances.enumerate().filter_map(|(index, utterance)| {
        sure_language(worker, &utterance).map(|found| Some((index, found?))).transpose()
    })
}

fn sure_language(worker: &Worker, utterance: &Passage) -> Result<Option<Language>> {
    let is_little = utterance.voiced(utterance.time()) < LITTLE_VOICE;
    let least = worker.options().language_detection_threshold;
    let least = if is_little { least.max(SURE_WHEN_LITTLE) } else { least };
    let language = Heard::at(worker, utterance, 0, Span::Short, true)?.map(|it| it.language);
    Ok(language.filter(|language| language.probability > least))
}
