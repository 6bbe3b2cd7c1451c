//! What Whisper may say next: no annotations, and timestamps in rising pairs.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use latimer_engine_core::decode::{Constraint, Repetition};
use latimer_engine_core::select::Rules;
use latimer_engine_core::{TokenId, TokenMask};

use crate::model::{FRAMES_PER_TIMESTAMP, TIMESTAMP_RATE};
use crate::vocabulary::Vocabulary;
use latimer_speech::TranscribeOptions;

/// Marks with which training transcripts named speakers and described sounds. Whisper's reference
/// decoder bans each that is one token, with or without a space before it.
const ANNOTATION_MARKS: &str = r#"" # ( ) * + / : ; < = > @ [ \ ] ^ _ ` { | } ~ 「 」 『 』
    << >> <<< >>> -- --- -( -[ (' (" (( )) ((( ))) [[ ]] {{ }} ♪♪ ♪♪♪"#;
/// These are banned by their first token, however many they take.
const MUSIC_SIGNS: &str = "♩ ♪ ♫ ♬ ♭ ♮ ♯";
/// These may stand inside a word, but not start one.
const WORD_STARTS: [&str; 2] = [" -", " '"];

#[derive(Clone, Debug)]
pub(crate) struct WhisperRules {
    suppressed: Arc<TokenMask>,
    end: TokenId,
    /// What a window may not start with.
    blanks: Vec<TokenId>,
    timestamps: Option<Timestamps>,
    repetition: Repetition,
}

/// The order that timestamps come in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timestamps {
    /// The token for time zero.
    first: TokenId,
    /// The steps after it by which a window's first segment opens.
    latest_start: u32,
    end: TokenId,
}

impl WhisperRules {
    /// `annotations` are the vocabulary's [`annotations`].
    pub(crate) fn new(
        vocabulary: &Vocabulary,
        annotations: &[TokenId],
        options: &TranscribeOptions,
    ) -> Self {
        let &Vocabulary {
            start,
            translate,
            transcribe,
            start_of_lm,
            start_of_previous,
            no_speech,
            no_timestamps,
            ..
        } = vocabulary;
        let controls = [
            start,
            translate,
            transcribe,
            start_of_lm,
            start_of_previous,
            no_speech,
            no_timestamps,
        ];
        let annotations = annotations.iter().copied().filter(|_| options.suppress_annotations);
        let named = options.suppress_tokens.iter().copied().map(TokenId);
        let suppressed = annotations.chain(named).chain(controls);
        let spaces = vocabulary.text_tokens().filter(|(_, bytes)| bytes == b" ").map(|(id, _)| id);
        let latest_start = (options.max_initial_timestamp * TIMESTAMP_RATE).round() as u32;
        Self {
            suppressed: Arc::new(TokenMask::banning(vocabulary.size, suppressed)),
            end: vocabulary.end,
            blanks: spaces.chain([vocabulary.end]).filter(|_| options.suppress_blank).collect(),
            timestamps: options.timestamps.then(|| Timestamps::new(vocabulary, latest_start)),
            repetition: Repetition {
                penalty: options.repetition_penalty,
                ngram: options.no_repeat_ngram_size,
            },
        }
    }

    /// The same for text without timestamps.
    pub(crate) fn untimed(&self) -> Self {
        Self { timestamps: None, ..self.clone() }
    }
}

impl Timestamps {
    pub(crate) fn new(vocabulary: &Vocabulary, latest_start: u32) -> Self {
        Self { first: vocabulary.first_timestamp(), latest_start, end: vocabulary.end }
    }

    /// Adds to the `rules` for the token after `generated`.
    pub(crate) fn restrict(&self, generated: &[TokenId], rules: &mut Rules) {
        rules.banned.extend(self.untimely(generated));
        rules.timestamp_boundary = Some(self.first);
    }

    /// What would break the order.
    fn untimely(&self, generated: &[TokenId]) -> Vec<Range<TokenId>> {
        let (zero, first, beyond) = (TokenId(0), self.first, TokenId(u32::MAX));
        match *generated {
            // A window opens with an early timestamp.
            [] => vec![zero..first, first.plus(self.latest_start).plus(1)..beyond],
            // One that closes a segment is followed by the next one's opening, or by the end.
            [.., before, last] if before < first && last >= first => {
                vec![zero..self.end, first..last]
            }
            // One that opens a segment is followed by text.
            [.., last] if last >= first => vec![first..beyond],
            // A segment closes later than it opened.
            _ => Vec::from_iter(
                generated
                    .iter()
                    .rfind(|&&token| token >= first)
                    .map(|opening| first..opening.plus(1)),
            ),
        }
    }
}

impl Constraint for WhisperRules {
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let mut rules = self.repetition.rules(generated);
        match self.timestamps {
            Some(timestamps) => timestamps.restrict(generated, &mut rules),
            None if generated.is_empty() => {
                rules.banned.extend(self.blanks.iter().map(|&blank| blank..blank.plus(1)))
            }
            None => {}
        }
        Rules { mask: Some(Arc::clone(&self.suppressed)), ..rules }
    }
}

/// The rules for a window that ends at a pause.
///
/// The model learnt to leave a segment that runs into the end of a window to the next, by opening
/// it and then stopping. Here no window follows, so it must go on.
#[derive(Debug)]
pub(crate) struct Finishing {
    pub rules: Arc<WhisperRules>,
    /// A segment that opens before this frame has speech in it.
    pub until: usize,
}

impl Constraint for Finishing {
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let (mut rules, end) = (self.rules.rules(generated), self.rules.end);
        if let (Some(first), &[.., closing, opening]) = (rules.timestamp_boundary, generated) {
            let early = first..first.plus((self.until / FRAMES_PER_TIMESTAMP) as u32);
            if closing >= first && early.contains(&opening) {
                rules.banned.push(end..end.plus(1));
            }
        }
        rules
    }
}

/// The tokens that start an annotation rather than speech.
pub(crate) fn annotations(vocabulary: &Vocabulary) -> Vec<TokenId> {
    let symbols =
        vocabulary.text_tokens().filter(|(_, bytes)| !bytes.iter().any(u8::is_ascii_alphanumeric));
    let ids: HashMap<&[u8], TokenId> = symbols.map(|(id, bytes)| (bytes, id)).collect();
    let spellings = |list: &'static str| {
        list.split_whitespace().flat_map(|mark| [mark.to_owned(), format!(" {mark}")])
    };

    let whole = spellings(ANNOTATION_MARKS).chain(WORD_STARTS.map(str::to_owned));
    let whole = whole.filter_map(|mark| ids.get(mark.as_bytes()));
    // A lone space is no sign's first token in Whisper's vocabularies, and must never be banned.
    let leading = spellings(MUSIC_SIGNS)
        .filter_map(|sign| (2..=sign.len()).rev().find_map(|len| ids.get(&sign.as_bytes()[..len])));
    Vec::from_iter(BTreeSet::from_iter(whole.chain(leading).copied()))
}

#[cfg(test)]
mod tests {
    use latimer_engine_core::formats::read_json;

    use super::*;

    #[test]
    fn the_suppressed_tokens_are_those_that_openai_publishes_with_the_model() {
        let directory = latimer_hub::fetch("openai/whisper-tiny", &mut |_| ()).unwrap();
        let vocabulary = Vocabulary::read(&directory, 51_865).unwrap();
        let config: serde_json::Value =
            read_json(&directory.join("generation_config.json")).unwrap();
        let published: Vec<u32> =
            serde_json::from_value(config["suppress_tokens"].clone()).unwrap();

        // Its decoder bans this one as part of the timestamp rules.
        let published = published.into_iter().map(TokenId).chain([vocabulary.no_timestamps]);
        assert_eq!(
            *WhisperRules::new(
                &vocabulary,
                &annotations(&vocabulary),
                &TranscribeOptions::default()
            )
            .suppressed,
            TokenMask::banning(51_865, published)
        );
    }
}
