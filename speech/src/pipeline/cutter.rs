//! Gathers a track's speech into windows, and cuts them at pauses.

use std::collections::VecDeque;
use std::sync::Arc;

use async_channel::Receiver;
use async_executor::Task;
use latimer_engine_core::Result;

use crate::audio::Progress;
use crate::mel::{FRAME_RATE, HOP};
use crate::pool::Spawner;
use crate::vad::{Block, Next, QuietWord, SLICE, Scores, Slice, SpeechFilter, slices};
use crate::{Clips, TranscribeOptions, Window};

/// A cut is judged by the scores within this many seconds of it.
const REACH: f64 = 0.3;
/// How much more voice a cut at the very end of a full window may have than one at its start.
/// A window costs Whisper's encoder the same however little it holds.
const LATE_BONUS: f32 = 1.0;

/// A track's windows, in order.
pub(super) struct Windows {
    cuts: Receiver<Cut>,
    options: Arc<TranscribeOptions>,
    cutter: Task<Result<Progress>>,
}

struct Cut {
    slices: Vec<Slice>,
    /// Whether it is certain that none follows.
    is_last: bool,
}

impl Windows {
    pub(super) fn new(clips: Clips, options: &Arc<TranscribeOptions>, pool: &Spawner) -> Self {
        let mut scores = Scores::parallel(clips, pool);
        let mut cutter = Cutter {
            filter: SpeechFilter::new(options),
            quiet_word: QuietWord::new(options),
            limit: window_slices(options).max(2),
            options: Arc::clone(options),
            kept: Vec::new(),
            ready: VecDeque::new(),
        };
        let (sender, cuts) = async_channel::bounded(1);
        let cutter = pool.spawn(async move {
            loop {
                cutter.options.cancellation.check()?;
                let next = cutter.add(scores.next().await?);
                while let Some(slices) = cutter.ready.pop_front() {
                    let is_last = cutter.ready.is_empty() && matches!(next, Ok(Next::End(_)));
                    _ = sender.send(Cut { slices, is_last }).await;
                }
                if let Next::End(progress) = next? {
                    return Ok(progress);
                }
            }
        });
        Self { cuts, options: Arc::clone(options), cutter }
    }

    /// The next window, and whether it is known to be the last.
    pub(super) async fn next(&mut self) -> Option<(Window, bool)> {
        let cut = self.cuts.recv().await.ok()?;
        Some((Window::new(cut.slices, self.options.vad_threshold), cut.is_last))
    }

    /// After the last window: how much was read, or why the rest could not be.
    pub(super) async fn finish(self) -> Result<Progress> {
        self.cutter.await
    }
}

/// The whole slices in the longest window.
fn window_slices(options: &TranscribeOptions) -> usize {
    (options.chunk_length * FRAME_RATE) as usize * HOP / SLICE
}

struct Cutter {
    options: Arc<TranscribeOptions>,
    filter: SpeechFilter,
    quiet_word: QuietWord,
    /// The most slices in a cut.
    limit: usize,
    kept: Vec<Slice>,
    ready: VecDeque<Vec<Slice>>,
}

impl Cutter {
    /// Takes the next block, and returns what follows it.
    fn add(&mut self, Block { slices, next }: Block) -> Result<Next> {
        self.quiet_word.add(&slices);
        for slice in slices {
            if self.options.vad {
                self.filter.push(slice, &mut self.kept);
            } else {
                self.kept.push(slice);
            }
            self.cut(false);
        }
        if let Ok(Next::OtherClip | Next::End(_)) = next {
            self.filter.close(&mut self.kept);
            self.filter = SpeechFilter::new(&self.options);
            self.cut(true);
        }
        if let Ok(Next::End(_)) = next {
            self.kept = self.quiet_word.find(&self.options);
            self.cut(true);
        }
        next
    }

    /// Makes windows of what is too long for one, and with `flush`, of the rest too.
    fn cut(&mut self, flush: bool) {
        while self.kept.len() > self.limit || (flush && !self.kept.is_empty()) {
            let cut = if self.kept.len() > self.limit { self.quietest() } else { self.kept.len() };
            let slices: Vec<Slice> = self.kept.drain(..cut).collect();
            // A cut can leave padding on its own.
            let TranscribeOptions { vad, vad_threshold, .. } = *self.options;
            if !vad || slices.iter().any(|slice| slice.score >= vad_threshold) {
                self.quiet_word.forget();
                self.ready.push_back(slices);
            }
        }
    }

    /// The best place for a cut in the second half of a full window.
    fn quietest(&self) -> usize {
        let (kept, reach) = (&self.kept, slices(REACH));
        let cost = |cut: usize| {
            let around = &kept[cut.saturating_sub(reach)..kept.len().min(cut + reach)];
            let mean = around.iter().map(|slice| slice.score).sum::<f32>() / around.len() as f32;
            let voice =
                if kept[cut].follows(&kept[cut - 1]) { mean + kept[cut].score / 4.0 } else { 0.0 };
            voice - LATE_BONUS * cut as f32 / self.limit as f32
        };
        let costs = (self.limit / 2..=self.limit).map(|cut| (cost(cut), cut));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(self.limit, |(_, cut)| cut)
    }
}
