//! Keeps the speech of live audio, and marks where each utterance starts and ends.

use async_channel::Sender;
use futures_lite::future::yield_now;
use latimer_engine_core::Result;

use super::Source;
use crate::audio::Progress;
use crate::vad::{self, Block, Next, QuietWord, Slice, SpeechFilter};
use crate::{SAMPLE_RATE, TranscribeOptions};

/// The seconds of silence after which the last words should not wait for more.
const LULL: f64 = 0.5;

/// The next thing that was found in the audio.
pub(super) enum Heard {
    Slice(Slice),
    Mark(Mark),
    /// No speech has come for a while, though the utterance has not ended.
    Lull,
}

/// Each has its time in the recording.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mark {
    Start(f64),
    Pause(f64),
    Flush(f64),
}

impl Mark {
    /// Whether the text before it is final.
    pub(super) fn is_closing(self) -> bool {
        !matches!(self, Self::Start(_))
    }
}

/// Reads `source` to its end. The last slices are followed by a closing mark, even after an error.
pub(super) async fn detect(
    mut source: Source,
    options: &TranscribeOptions,
    heard: Sender<Heard>,
) -> Result<Progress> {
    let (mut filter, mut quiet_word) = (SpeechFilter::new(options), QuietWord::new(options));
    let (mut found, mut silent) = (Found::default(), 0);
    loop {
        options.cancellation.check()?;
        let Block { slices, next } = source.next().await?;
        quiet_word.add(&slices);
        let mut kept = Vec::new();
        for slice in slices {
            found.time = slice.end() as f64 / SAMPLE_RATE;
            let has_paused = if options.vad {
                filter.push(slice, &mut kept)
            } else {
                kept.push(slice);
                false
            };
            if !kept.is_empty() {
                quiet_word.forget();
            }
            silent = if kept.is_empty() { silent + 1 } else { 0 };
            found.add(&mut kept);
            if has_paused {
                found.pause();
            } else if found.is_in_utterance && silent == vad::slices(LULL) {
                found.items.push(Heard::Lull);
            }
        }
        if !matches!(next, Ok(Next::SameClip)) {
            filter.close(&mut kept);
            kept.extend(quiet_word.find(options));
            (filter, quiet_word) = (SpeechFilter::new(options), QuietWord::new(options));
            found.add(&mut kept);
            if let Ok(Next::OtherClip) = next { found.flush() } else { found.pause() }
        }
        for item in found.items.drain(..) {
            _ = heard.send(item).await;
        }
        if let Next::End(progress) = next? {
            return Ok(progress);
        }
        yield_now().await;
    }
}

/// What has yet to be passed on.
#[derive(Default)]
struct Found {
    items: Vec<Heard>,
    is_in_utterance: bool,
    /// How far the audio has been scored.
    time: f64,
}

impl Found {
    fn add(&mut self, kept: &mut Vec<Slice>) {
        if let Some(first) = kept.first()
            && !std::mem::replace(&mut self.is_in_utterance, true)
        {
            self.items.push(Heard::Mark(Mark::Start(first.position as f64 / SAMPLE_RATE)));
        }
        self.items.extend(kept.drain(..).map(Heard::Slice));
    }

    fn pause(&mut self) {
        if std::mem::take(&mut self.is_in_utterance) {
            self.items.push(Heard::Mark(Mark::Pause(self.time)));
        }
    }

    fn flush(&mut self) {
        self.is_in_utterance = false;
        self.items.push(Heard::Mark(Mark::Flush(self.time)));
    }
}
