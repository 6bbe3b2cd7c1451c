//! What a live session reports, and how its words become that.

use std::ops::Range;

use super::pass::letters;
use super::voice::Mark;
use crate::format::is_unspaced;
use crate::recognizer::Update;
use crate::segmenter::{ends_sentence, segment_of};
use crate::{Output, Segment, Segmenter, TimedWord, Window};

/// The least length of a word, in seconds.
const SHORTEST: f64 = 0.01;

/// News of a live session. Times are in seconds from the start of its audio.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LiveEvent {
    /// Speech has begun.
    SpeechStarted(f64),
    /// Provisional text for the speech after the final text. The next `Partial` or `Final` replaces
    /// it. One without text takes the last back.
    Partial(Segment),
    /// The next few words, which will not change. Their texts add up to the transcript.
    Final(Segment),
    /// The `Final`s since the last `Segment`, together: a sentence, or as much as suits a subtitle.
    Segment(Segment),
    /// The speaker has paused, or the audio has ended. All text is final, and is in a segment.
    SpeechStopped(f64),
    /// The same in answer to a [flush](crate::LiveInput::flush), or at the end of a clip.
    Flushed(f64),
}

/// Takes a session's words and marks in order, and sends its events.
pub(super) struct Reporter {
    output: Output,
    segmenter: Segmenter,
    /// The final words that have not been sent.
    unsent: Vec<TimedWord>,
    /// The text of the last final word, and where it ends.
    last: String,
    reached: f64,
    /// The provisional text that the caller has.
    partial: String,
    segments: usize,
    pub language: String,
}

impl Reporter {
    pub(super) fn new(output: Output) -> Self {
        let (unsent, last, partial, language) = Default::default();
        let segmenter = Segmenter::for_live_text();
        Self { output, segmenter, unsent, last, reached: 0.0, partial, segments: 0, language }
    }

    pub(super) fn output(&self) -> &Output {
        &self.output
    }

    /// Makes a pass's first `words` fit the final text. A model that has heard more may take that to
    /// go on, though it ended with its segment or with a full stop.
    pub(super) fn join(&self, words: &mut Vec<TimedWord>) {
        let is_closed = self.segmenter.is_empty();
        if is_closed || !self.last.ends_with(char::is_alphanumeric) {
            let is_mark = |word: &&TimedWord| {
                !word.text.starts_with(' ') && letters(&word.text).next().is_none()
            };
            words.drain(..words.iter().take_while(is_mark).count());
        }
        let Some(first) = words.first_mut() else { return };
        let is_spaced = |c: char| c != ' ' && !is_unspaced(c);
        if is_closed && first.text.starts_with(is_spaced) && self.last.ends_with(is_spaced) {
            first.text.insert(0, ' ');
        }
        let is_lower = !first.text.contains(char::is_uppercase);
        if let Some(letter) = first.text.strip_prefix(' ').and_then(|text| text.chars().next())
            && is_closed
            && is_lower
            && !self.last.ends_with("..")
            && ends_sentence(&self.last, "")
        {
            first.text = first.text.replacen(letter, &letter.to_uppercase().to_string(), 1);
        }
    }

    /// Takes the next final word of `window`. There are `more` after it, which need time too.
    pub(super) fn add(&mut self, word: &TimedWord, window: &Window, more: usize) {
        let word = place(word, window, self.reached, more);
        self.end_segment_before(&word);
        (self.last, self.reached) = (word.text.clone(), word.end);
        self.segmenter.add(word.clone());
        self.unsent.push(word);
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        if mark.is_closing() {
            self.end_segment();
            self.show(Vec::new());
        }
        self.send(match mark {
            Mark::Start(time) => LiveEvent::SpeechStarted(time),
            Mark::Pause(time) => LiveEvent::SpeechStopped(time),
            Mark::Flush(time) => LiveEvent::Flushed(time),
        });
    }

    /// Ends a pass, whose `provisional` words are of `window`. `is_idle` says that the last final
    /// word was long ago.
    pub(super) fn finish_pass(
        &mut self,
        provisional: &[TimedWord],
        window: &Window,
        is_idle: bool,
    ) {
        let (mut words, mut reached) = (Vec::new(), self.reached);
        for (word, more) in provisional.iter().zip((0..provisional.len()).rev()) {
            reached = words.push_mut(place(word, window, reached, more)).end;
        }
        match words.first() {
            Some(next) => self.end_segment_before(next),
            None if is_idle => self.end_segment(),
            None => {}
        }
        self.send_finals();
        self.show(words);
    }

    fn end_segment_before(&mut self, next: &TimedWord) {
        if self.segmenter.breaks_before(next) {
            self.end_segment();
        }
    }

    fn end_segment(&mut self) {
        self.send_finals();
        if let Some(segment) = self.segmenter.close() {
            self.send(LiveEvent::Segment(self.labelled(segment)));
            self.segments += 1;
        }
    }

    fn send_finals(&mut self) {
        if let Some(segment) = segment_of(std::mem::take(&mut self.unsent)) {
            self.partial.clear();
            self.send(LiveEvent::Final(self.labelled(segment)));
        }
    }

    fn show(&mut self, words: Vec<TimedWord>) {
        let segment =
            segment_of(words).unwrap_or_else(|| Segment::new(self.reached..self.reached, ""));
        if segment.text != self.partial {
            self.partial.clone_from(&segment.text);
            self.send(LiveEvent::Partial(self.labelled(segment)));
        }
    }

    fn labelled(&self, segment: Segment) -> Segment {
        Segment { id: self.segments, language: self.language.clone(), ..segment }
    }

    fn send(&self, event: LiveEvent) {
        self.output.send(Update::Live(event));
    }
}

/// `word` on the recording's clock: after `reached`, and with room in `window` for `more` words.
fn place(word: &TimedWord, window: &Window, reached: f64, more: usize) -> TimedWord {
    let timeline = window.timeline();
    let Range { start, end } = timeline.place(word.start..word.end);
    let latest = timeline.span(window.time()).end - SHORTEST * (1 + more) as f64;
    let start = start.min(latest - SHORTEST).max(reached);
    let end = end.min(latest).max(start + SHORTEST);
    let [start, end] = [start, end].map(|time| (time * 100.0).round() / 100.0);
    TimedWord { start, end, ..word.clone() }
}
