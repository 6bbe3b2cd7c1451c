//! The recent speech of a live session. Times are in seconds from its first slice, with long pauses
//! left out, which is the clock of its windows.

use std::collections::VecDeque;

use super::voice::{Heard, Mark};
use crate::vad::{SLICE_SECONDS, Slice, slices};
use crate::{SAMPLE_RATE, TimedWord, TranscribeOptions, Window};

/// The least new speech for another pass.
const STEP: f64 = 0.5;
/// What precedes a longer pause is no context for what follows.
const LONG_PAUSE: f64 = 3.0;
/// So much speech without final text needs little context. Its share of a window is the second number.
const BACKLOG: f64 = 10.0;
const LEAST_CONTEXT: f64 = 0.1;
/// A shorter pause may lie inside a word.
const SHORTEST_PAUSE: f64 = 0.1;

pub(super) struct Buffer {
    slices: Vec<Slice>,
    /// Those that have not been reported, each with the number of slices before it.
    marks: VecDeque<(usize, Mark)>,
    /// The final words.
    pub known: Vec<TimedWord>,
    /// Those that the last pass found after them.
    pub provisional: Vec<TimedWord>,
    /// Where the speech without final text starts.
    pub start: f64,
    /// The number of slices at which the next pass is due.
    due: usize,
    padding: usize,
    longest: f64,
    threshold: f32,
    /// Whether each utterance needs passes of its own, since it may have another language.
    is_multilingual: bool,
}

/// What the next pass takes.
pub(super) struct Extent {
    /// There is none if all its speech has final text.
    pub window: Option<Window>,
    slices: usize,
    /// Whether it ends at a pause.
    pub is_closed: bool,
    /// Where its last pause is, or zero.
    pub closed: f64,
}

impl Buffer {
    pub(super) fn new(options: &TranscribeOptions) -> Self {
        Self {
            slices: Vec::new(),
            marks: VecDeque::new(),
            known: Vec::new(),
            provisional: Vec::new(),
            start: 0.0,
            due: slices(STEP),
            padding: if options.vad { slices(options.vad_speech_pad) } else { 0 },
            longest: options.chunk_length - SLICE_SECONDS,
            threshold: options.vad_threshold,
            is_multilingual: options.multilingual,
        }
    }

    pub(super) fn add(&mut self, heard: Heard) {
        match heard {
            Heard::Slice(slice) => self.slices.push(slice),
            // Unless the last pass took every slice.
            Heard::Lull if self.slices.len() + slices(STEP) > self.due => {
                self.due = self.slices.len()
            }
            Heard::Lull => {}
            Heard::Mark(mark) => {
                self.marks.push_back((self.slices.len(), mark));
                if !mark.is_closing() {
                    self.due = self.slices.len() + self.padding + slices(STEP);
                }
            }
        }
    }

    /// Whether there is enough for a pass.
    pub(super) fn is_due(&self) -> bool {
        self.slices.len() >= self.due || self.marks.iter().any(|(_, mark)| mark.is_closing())
    }

    /// Whether the next pass can take more.
    pub(super) fn has_room(&self) -> bool {
        let is_apart = match self.marks.back() {
            Some((_, Mark::Flush(_))) => true,
            Some((_, Mark::Pause(_))) => self.is_multilingual,
            _ => false,
        };
        !is_apart && self.waiting() + SLICE_SECONDS <= (1.0 - LEAST_CONTEXT) * self.longest
    }

    /// The next mark, if `is_reached` holds for it and its time.
    pub(super) fn pop_mark(&mut self, is_reached: impl Fn(Mark, f64) -> bool) -> Option<Mark> {
        let popped = self.marks.pop_front_if(|(index, mark)| is_reached(*mark, seconds(*index)));
        popped.map(|(_, mark)| mark)
    }

    /// The next pass, with up to `context` seconds of speech that has final text. It ends at the last
    /// pause, unless that would leave out much.
    pub(super) fn extent(&mut self, context: f64) -> Extent {
        self.trim(context);
        let (all, closed) = (self.slices.len(), self.last_pause());
        let end = closed.filter(|&end| seconds(all - end) < self.longest / 2.0).unwrap_or(all);
        self.up_to(end, closed.unwrap_or(0), closed == Some(end))
    }

    /// The same for text that is final only at a pause. Long speech without one is cut at its best.
    pub(super) fn whole_extent(&mut self) -> Extent {
        self.trim(0.0);
        let all = self.slices.len();
        let end = match self.last_pause() {
            Some(end) => end,
            None if self.has_room() && self.waiting() < BACKLOG => {
                return self.up_to(all, 0, false);
            }
            None => self.best_cut(seconds(all / 2), seconds(all)).max(1),
        };
        self.up_to(end, end, true)
    }

    /// Notes a pass's results: `finals` now account for the speech up to `start`.
    pub(super) fn advance(&mut self, extent: &Extent, finals: Vec<TimedWord>, start: f64) {
        self.known.extend(finals);
        self.start = if extent.is_closed { extent.end() } else { start.max(self.start) };
        self.due = self.due.max(extent.slices + slices(STEP));
    }

    /// Drops all the speech that has final text.
    pub(super) fn forget(&mut self) {
        self.cut(slices(self.start));
        self.known.clear();
    }

    fn waiting(&self) -> f64 {
        seconds(self.slices.len()) - self.start
    }

    fn last_pause(&self) -> Option<usize> {
        self.marks.iter().rfind(|(_, mark)| mark.is_closing()).map(|&(index, _)| index)
    }

    fn up_to(&self, end: usize, closed: usize, is_closed: bool) -> Extent {
        let window = (end > slices(self.start)).then(|| self.window(end));
        Extent { window, slices: end, is_closed, closed: seconds(closed) }
    }

    fn window(&self, end: usize) -> Window {
        Window::new(self.slices[..end].to_vec(), self.threshold)
    }

    /// Cuts seldom and deep, at the best pause, since a cut inside a word misleads the model.
    fn trim(&mut self, context: f64) {
        let is_long =
            |pair: &[Slice]| (pair[1].position - pair[0].end()) as f64 >= LONG_PAUSE * SAMPLE_RATE;
        let known = &self.slices[..self.slices.len().min(slices(self.start) + 1)];
        if let Some(index) = known.windows(2).rposition(is_long) {
            self.cut(index + 1);
        }
        let room = if self.waiting() < BACKLOG { context } else { LEAST_CONTEXT * self.longest };
        let room = room.min(context).min(self.longest - self.waiting());
        if self.start > room {
            self.cut(self.best_cut(self.start - 0.75 * room, self.start - 0.3 * room));
        }
    }

    /// The slice after the longest pause between two times, or else the first of a word.
    fn best_cut(&self, from: f64, to: f64) -> usize {
        let pauses = self.window(self.slices.len()).longest_pauses(from..to, SHORTEST_PAUSE, 0.0);
        let pause = pauses.into_iter().max_by(|a, b| a.length.total_cmp(&b.length));
        let mut starts = self.known.iter().chain(&self.provisional).map(|word| word.start);
        let word = starts.rfind(|start| (from..to).contains(start));
        pause.map_or(slices(word.unwrap_or(to)), |pause| pause.cut)
    }

    fn cut(&mut self, count: usize) {
        let count = count.min(self.slices.len());
        let time = seconds(count);
        self.slices.drain(..count);
        self.known.retain(|word| word.start.midpoint(word.end) > time);
        for word in self.known.iter_mut().chain(&mut self.provisional) {
            (word.start, word.end) = ((word.start - time).max(0.0), word.end - time);
        }
        self.marks.iter_mut().for_each(|(index, _)| *index = index.saturating_sub(count));
        self.start = if slices(self.start) <= count { 0.0 } else { self.start - time };
        self.due = self.due.saturating_sub(count);
    }
}

impl Extent {
    pub(super) fn end(&self) -> f64 {
        seconds(self.slices)
    }
}

fn seconds(slices: usize) -> f64 {
    slices as f64 * SLICE_SECONDS
}
