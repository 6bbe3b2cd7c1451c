//! Subtitles by broadcasters' rules. Dynamic programming finds the cues and lines whose costs, of
//! breaks, balance and reading time, are least over a stretch of speech.

use std::collections::BTreeMap;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cues::{Cue, Span, whole_words};
use super::{Voice, breaks, joining};
use crate::{Segment, edit};

/// A line's width in columns: 42 Latin letters, 16 Chinese or Korean characters, or 13 Japanese.
const COLUMNS: usize = 42;
const CHINESE_COLUMNS: usize = 32;
const JAPANESE_COLUMNS: usize = 26;
/// In seconds, as are the next three.
const SHORTEST: f64 = 0.8;
const LONGEST: f64 = 7.0;
/// No cue lasts through a longer pause.
const LONG_PAUSE: f64 = 2.0;
/// A cue that is held beyond its speech leaves this much before the next: two frames.
const GAP: f64 = 0.08;
const COLUMNS_PER_SECOND: f64 = 17.0;
/// The last cues are held back, since the words to come may move their breaks.
const UNSETTLED_CUES: usize = 4;
/// It bounds the search among words of no width and no duration.
const MAX_WORDS: usize = 2 * COLUMNS;

/// Lays each channel out by itself, and gives the cues of all in order of their starts.
#[derive(Debug, Default)]
pub(super) struct Broadcast {
    channels: BTreeMap<Option<usize>, Channel>,
    /// Cues that an earlier one of another channel may still precede.
    waiting: Vec<Cue>,
}

#[derive(Debug, Default)]
struct Channel {
    pending: Vec<Item>,
    /// That of the pending words.
    voice: Voice,
    /// The columns that its label takes from the first line.
    indent: usize,
    /// When the last cue ended.
    reached: f64,
}

/// A word, with what the search needs to know of it.
#[derive(Debug)]
struct Item {
    span: Span,
    /// With any space before it.
    columns: usize,
    space: usize,
    /// The width of a line in its segment's script.
    line: usize,
    /// The cost of a break after it. It is zero until the next word is known.
    cost: f64,
}

/// The best layout of the words up to some point, by its last cue.
#[derive(Clone, Copy)]
struct Choice {
    cost: f64,
    start: usize,
    /// Where the second line starts. With one line, that is the cue's end.
    middle: usize,
}

impl Broadcast {
    /// The cues that are settled once `segment` is known. Its label is `indent` columns wide.
    pub(super) fn add(&mut self, segment: &Segment, indent: usize) -> Vec<Cue> {
        let (voice, own) = (Voice::of(segment), self.channels.entry(segment.channel).or_default());
        if own.voice != voice {
            self.waiting.extend(own.settle(0, Some(segment.start)));
            (own.voice, own.indent) = (voice, indent);
        }
        self.waiting.extend(own.add(segment));

        let mut earliest = segment.start;
        for channel in self.channels.values_mut() {
            let has_paused = |last: &Item| last.span.time.end + LONG_PAUSE < segment.start;
            if channel.pending.last().is_some_and(has_paused) {
                self.waiting.extend(channel.settle(0, Some(segment.start)));
            }
            let first = channel.pending.first();
            earliest = first.map_or(earliest, |first| earliest.min(first.span.time.start));
        }
        self.take_until(earliest)
    }

    pub(super) fn finish(&mut self) -> Vec<Cue> {
        self.waiting.extend(self.channels.values_mut().flat_map(|channel| channel.settle(0, None)));
        self.take_until(f64::INFINITY)
    }

    fn take_until(&mut self, time: f64) -> Vec<Cue> {
        let start = |cue: &Cue| cue.time.as_ref().map_or(0.0, |shown| shown.start);
        self.waiting.sort_by(|a, b| start(a).total_cmp(&start(b)));
        self.waiting.drain(..self.waiting.partition_point(|cue| start(cue) <= time)).collect()
    }
}

impl Channel {
    fn add(&mut self, segment: &Segment) -> Vec<Cue> {
        let (line, mut cues) = (line_width(&segment.text), Vec::new());
        for span in spans(segment, line) {
            let last_start = self.pending.last().map_or(0.0, |last| last.span.time.start);
            if span.time.start + LONG_PAUSE < last_start {
                // Speech that is given out of order keeps its time.
                cues.extend(self.settle(0, None));
                self.reached = 0.0;
            }
            if let Some(last) = self.pending.last_mut() {
                let pause = span.time.start - last.span.time.end;
                last.cost = breaks::cost(&last.span.text, &span.text, pause);
            }
            let columns = span.text.width();
            let space = columns.saturating_sub(span.text.trim_start().width());
            self.pending.push(Item { span, columns, space, line, cost: 0.0 });
        }
        cues.extend(self.settle(UNSETTLED_CUES, None));
        cues
    }

    /// Takes out all but the last `kept` cues. Other speech starts at `following`.
    fn settle(&mut self, kept: usize, following: Option<f64>) -> Vec<Cue> {
        let mut chosen = self.search();
        chosen.truncate(chosen.len().saturating_sub(kept));
        let mut items = std::mem::take(&mut self.pending).into_iter();
        let mut cues = Vec::new();
        for (words, middle) in chosen {
            let next = items.as_slice().get(words.len()).map(|next| next.span.time.start);
            let time = self.time(&items.as_slice()[..words.len()], next, following);
            self.reached = time.end;
            let mut line = |count: usize| {
                let mut spans = Vec::from_iter(items.by_ref().take(count).map(|item| item.span));
                if let Some(first) = spans.first_mut() {
                    first.text = first.text.trim_start().into();
                }
                spans
            };
            let mut lines = vec![line(middle - words.start), line(words.end - middle)];
            lines.pop_if(|second| second.is_empty());
            cues.push(Cue { lines, voice: self.voice.clone(), has_words: true, time: Some(time) });
        }
        self.pending = items.collect();
        cues
    }

    /// When `words` are shown: while they are spoken, and as much longer as reading them takes and
    /// the `next` word allows. Only a cue that would be too short delays the next.
    fn time(&self, words: &[Item], next: Option<f64>, following: Option<f64>) -> Range<f64> {
        let spoken = spoken(words);
        let start = spoken.start.max(self.reached);
        let free = next.or(following).map_or(f64::INFINITY, |next| next - GAP);
        let read = (start + reading_time(words)).min(free);
        let end = spoken.end.min(next.unwrap_or(f64::INFINITY)).max(read);
        start..end.clamp(start + SHORTEST, start + LONGEST)
    }

    /// The words of each cue, and where its second line starts.
    fn search(&self) -> Vec<(Range<usize>, usize)> {
        let items = &self.pending;
        let mut best = vec![Choice { cost: 0.0, start: 0, middle: 0 }];
        for end in 1..=items.len() {
            let candidates = (end.saturating_sub(MAX_WORDS)..end).rev().map_while(|start| {
                let (lines, first_line) = self.lines(&items[start..end])?;
                let cost = best[start].cost + lines + self.cue_cost(start..end)?;
                Some(Choice { cost, start, middle: start + first_line })
            });
            let choice = candidates.min_by(|a, b| a.cost.total_cmp(&b.cost));
            best.push(choice.expect("one word is always a cue"));
        }
        let (mut chosen, mut end) = (Vec::new(), items.len());
        while end > 0 {
            let Choice { start, middle, .. } = best[end];
            chosen.push((start..end, middle));
            end = start;
        }
        chosen.reverse();
        chosen
    }

    /// The cost of the best lines for `words`, and how many the first has, if they fit.
    fn lines(&self, words: &[Item]) -> Option<(f64, usize)> {
        let limit = words.iter().map(|word| word.line).min()?;
        let total = self.indent + columns(words);
        if total <= limit || words.len() == 1 && self.indent == 0 {
            return Some((0.0, words.len()));
        }
        let mut upper = self.indent + words[0].columns - words[0].space;
        let splits = (1..words.len()).filter_map(|count| {
            let (last, next) = (&words[count - 1], &words[count]);
            let (above, below) = (upper, total - upper - next.space);
            upper += next.columns;
            let imbalance = above.abs_diff(below) as f64 / limit as f64;
            let cost = 0.4 * last.cost + 4.0 * imbalance * imbalance;
            (above.max(below) <= limit).then_some((cost, count))
        });
        // A long name may have the first line to itself.
        let fits_below = self.indent > 0 && (columns(words) <= limit || words.len() == 1);
        splits.chain(fits_below.then_some((8.0, 0))).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The cost of a cue apart from its lines, if its timing is allowed.
    fn cue_cost(&self, range: Range<usize>) -> Option<f64> {
        let words = &self.pending[range.clone()];
        let (spoken, (last, inner)) = (spoken(words), words.split_last()?);
        if !inner.is_empty() && spoken.end - spoken.start > LONGEST {
            return None;
        }
        let starts_sentence = range.start == 0 || self.pending[range.start - 1].cost == 0.0;
        let is_whole = starts_sentence && last.cost == 0.0;
        // Each cue costs a little, or there would be one for every clause.
        let mut cost = 1.5 + last.cost;
        for (word, next) in inner.iter().zip(&words[1..]) {
            let pause = next.span.time.start - word.span.time.end;
            if pause > LONG_PAUSE {
                return None;
            }
            cost += 5.0 * (pause - 0.5).max(0.0);
            if word.cost == 0.0 {
                cost += if is_whole { 1.0 } else { 3.5 };
            }
        }
        if !is_whole && columns(words) < 12 {
            cost += 3.0;
        }
        let next = self.pending.get(range.end).map_or(f64::INFINITY, |next| next.span.time.start);
        let available = next - spoken.start;
        if available < SHORTEST {
            cost += 10.0 + 20.0 * (SHORTEST - available);
        }
        Some(cost + 2.0 * (reading_time(words) - available).max(0.0))
    }
}

fn spoken(words: &[Item]) -> Range<f64> {
    words[0].span.time.start..words[words.len() - 1].span.time.end
}

fn columns(words: &[Item]) -> usize {
    words.iter().map(|word| word.columns).sum::<usize>() - words[0].space
}

fn reading_time(words: &[Item]) -> f64 {
    columns(words) as f64 / COLUMNS_PER_SECOND
}

/// The script decides, since a translation is not in the spoken language.
pub(crate) fn line_width(text: &str) -> usize {
    let is_wide_letter = |c: &char| c.is_alphabetic() && c.width() == Some(2);
    let is_kana = |c: char| ('\u{3041}'..='\u{30FF}').contains(&c);
    match 4 * text.chars().filter(is_wide_letter).count() > text.width() {
        true if text.contains(is_kana) => JAPANESE_COLUMNS,
        true => CHINESE_COLUMNS,
        false => COLUMNS,
    }
}

/// What a line may break between. None is wider than `line`. Without words, times are estimated.
fn spans(segment: &Segment, line: usize) -> Vec<Span> {
    let words = match &segment.words[..] {
        [] => whole_words(&edit::spread(&segment.text, segment.start..segment.end, 1.0)),
        words => whole_words(words),
    };
    let mut spans: Vec<Span> = Vec::new();
    for word in words.into_iter().filter(|word| !word.text.trim().is_empty()) {
        match spans.last_mut() {
            Some(last) if breaks::is_forbidden(&last.text, &word.text) => {
                last.text += &word.text;
                last.time.end = last.time.end.max(word.time.end);
            }
            _ => spans.push(word),
        }
    }
    // Segments that were made by hand may lack the space between them.
    if let Some(first) = spans.first_mut()
        && first.text.starts_with(|c: char| !c.is_whitespace() && !joining::is_unspaced(c))
    {
        first.text.insert(0, ' ');
    }
    spans.into_iter().flat_map(|span| divide(span, line)).collect()
}

fn divide(span: Span, line: usize) -> Vec<Span> {
    if span.text.trim_start().width() <= line {
        return vec![span];
    }
    let (mut pieces, mut columns) = (vec![String::new()], 0);
    for character in span.text.graphemes(true) {
        if columns + character.width() > line {
            pieces.push(String::new());
            columns = 0;
        }
        columns += character.width();
        *pieces.last_mut().expect("there is a piece") += character;
    }
    pieces.retain(|piece| !piece.trim().is_empty());
    let words = edit::share(pieces, span.time, 1.0).into_iter();
    words.map(|word| Span { text: word.text, time: word.start..word.end }).collect()
}
