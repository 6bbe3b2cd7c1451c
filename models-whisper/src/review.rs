//! Judges a window's text against its audio.
//!
//! Timing the words costs a pass of the decoder, so only a window with an odd speaking rate is checked.

use std::ops::Range;

use latimer_engine_core::Result;

use crate::context::Context;
use crate::encoded::Encoded;
use crate::no_speech::SpeechSigns;
use crate::short_context::Padding;
use crate::speaking_rate::{FASTEST, is_faster, letters};
use crate::words::Phrase;
use latimer_speech::Window;

/// With fewer letters than this to a second of voice, some speech may be missing, or some text may
/// stand for music.
const SLOWEST: f64 = 13.0;
/// One token lasts through no more voice than this, in seconds.
const LONGEST_TOKEN: f64 = 1.0;
/// The token itself is spoken within this many seconds of either end of its time.
const EDGE: f64 = 0.3;
/// The letters that a second of missed speech has at least.
const LEAST_MISSED: f64 = 6.0;
/// Invented text starts with a word that is less probable than this.
const IMPROBABLE: f32 = 0.15;

/// A window's phrases whose speaking rate is odd.
pub(crate) struct Review<'a> {
    cx: &'a Context<'a>,
    window: &'a Window,
    /// What the phrases account for.
    time: Range<f64>,
    /// For each phrase, its time by its timestamps if its rate is odd.
    odd: Vec<Option<Range<f64>>>,
}

impl<'a> Review<'a> {
    /// Nothing if all `phrases`, whose words are not timed yet, have an ordinary rate. If their
    /// text `is_suspect`, all count as odd.
    pub(crate) fn of(
        cx: &'a Context<'a>,
        window: &'a Window,
        time: Range<f64>,
        phrases: &[Phrase],
        is_suspect: bool,
    ) -> Option<Self> {
        let options = cx.options();
        if options.is_sequential() || options.no_speech_threshold.is_none() {
            return None;
        }
        let odd = phrases.iter().enumerate().map(|(index, phrase)| {
            let count = phrase.letters(&cx.model.vocabulary);
            // Each answers for the time up to the next.
            let start = if index == 0 { time.start } else { phrase.time.start };
            let end = phrases.get(index + 1).map_or(time.end, |next| next.time.start);
            let voiced = window.voiced(start..end);
            let is_slow = voiced > LONGEST_TOKEN && count < SLOWEST * voiced;
            let is_fast = count > FASTEST * window.voiced(phrase.time.clone());
            (is_suspect || is_slow || is_fast).then(|| phrase.time.clone())
        });
        let odd = Vec::from_iter(odd);
        odd.iter().any(Option::is_some).then_some(Self { cx, window, time, odd })
    }

    /// If the tokens, which have these `starts`, pass over speech: the letters that it has at least.
    pub(crate) async fn missed(&self, starts: &[f64]) -> Result<Option<f64>> {
        for (index, &start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(self.time.end, |end| end.min(self.time.end));
            let voiced = self.window.voiced(start..end);
            if voiced > LONGEST_TOKEN && self.has_clear_speech(start + EDGE..end - EDGE).await? {
                return Ok(Some(LEAST_MISSED * voiced.min(2.0 * LONGEST_TOKEN)));
            }
        }
        Ok(None)
    }

    /// Drops those of the odd `phrases`, now timed, that start improbably and were not spoken.
    pub(crate) async fn drop_invented(&self, phrases: &mut Vec<Phrase>) -> Result<()> {
        for (index, stamped) in self.odd.iter().enumerate().rev() {
            let phrase = &phrases[index];
            let is_improbable =
                phrase.words.first().is_some_and(|(it, _)| it.probability < IMPROBABLE);
            if let Some(stamped) = stamped
                && is_improbable
                && !self.was_spoken(phrase, stamped).await?
            {
                tracing::debug!(phrase.time.start, "a segment has no speech, and is dropped");
                phrases.remove(index);
            }
        }
        Ok(())
    }

    /// Whether there is time for `phrase`, and speech in that time. Either its
    /// words' times or its `stamped` ones may be wrong, so the time covers both.
    async fn was_spoken(&self, phrase: &Phrase, stamped: &Range<f64>) -> Result<bool> {
        let end = phrase.time.end.max(stamped.end).min(self.time.end);
        let time = phrase.time.start.min(stamped.start)..end;
        let count = phrase.words.iter().map(|(word, _)| letters(&word.text)).sum();
        if is_faster(count, time.end - time.start, FASTEST) {
            return Ok(false);
        }
        let is_whole = time.start <= self.time.start && time.end >= self.window.time().end;
        Ok(is_whole || self.has_speech(time).await?)
    }

    /// Whether `time`, encoded alone, surely has speech. Decoding a murmur would invent text.
    async fn has_clear_speech(&self, time: Range<f64>) -> Result<bool> {
        let Some(alone) = self.window.parts(time, &[]).pop() else {
            return Ok(false);
        };
        let encoding = self.cx.encode(&self.cx.features(&alone), 0, Padding::Full).await?;
        Ok(!SpeechSigns::of(self.cx, &encoding).await?.are_doubtful())
    }

    /// Whether `time` has speech when it is encoded alone.
    async fn has_speech(&self, time: Range<f64>) -> Result<bool> {
        let Some(alone) = self.window.parts(time, &[]).pop() else {
            return Ok(false);
        };
        Ok(Encoded::at(self.cx, &self.cx.features(&alone), 0, Padding::Full, false)
            .await?
            .is_some())
    }
}
