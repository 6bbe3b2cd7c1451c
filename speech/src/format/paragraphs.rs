//! Markdown to read: paragraphs, each with its time.

use super::{Voice, breaks, marked};
use crate::Segment;

/// After a sentence, a paragraph of at least so many characters ends at a pause of so many seconds.
const AFTER_A_SENTENCE: [(usize, f64); 4] = [(0, 2.5), (200, 1.0), (400, 0.5), (600, 0.0)];
/// The same anywhere, since some models write no punctuation.
const ANYWHERE: [(usize, f64); 3] = [(0, 5.0), (600, 1.0), (1000, 0.0)];

#[derive(Debug, Default)]
pub(super) struct Paragraphs {
    open: Option<Paragraph>,
}

#[derive(Debug)]
struct Paragraph {
    voice: Voice,
    unspoken: bool,
    characters: usize,
    end: f64,
    last_word: String,
}

impl Paragraphs {
    pub(super) fn add(&mut self, segment: &Segment) -> String {
        let line = marked(segment);
        let (text, mut written) = (line.trim(), String::new());
        let Some(last_word) = text.split_whitespace().next_back() else { return written };
        let continued = self.open.as_ref().filter(|open| !open.ends_before(segment, text));
        let characters = continued.map_or(0, |open| open.characters) + text.chars().count();
        match continued {
            Some(_) if line.starts_with(' ') || text.starts_with(|c: char| c.is_ascii()) => {
                written.push(' ');
            }
            Some(_) => {}
            None if self.open.is_some() => written = format!("\n\n{}", heading(segment)),
            None => written = heading(segment),
        }
        let (voice, end, last_word) = (Voice::of(segment), segment.end, last_word.into());
        self.open =
            Some(Paragraph { voice, unspoken: segment.unspoken, characters, end, last_word });
        written + &escape(text)
    }

    pub(super) fn finish(&self) -> &'static str {
        if self.open.is_some() { "\n" } else { "" }
    }
}

impl Paragraph {
    fn ends_before(&self, next: &Segment, text: &str) -> bool {
        let pause = (next.start - self.end).max(0.0);
        let is_met =
            |&(least, seconds): &(usize, f64)| self.characters >= least && pause >= seconds;
        self.voice != Voice::of(next)
            || self.unspoken != next.unspoken
            || ANYWHERE.iter().any(is_met)
            || breaks::ends_sentence(&self.last_word, text) && AFTER_A_SENTENCE.iter().any(is_met)
    }
}

/// With this first on every line, spoken text cannot start a heading, a list or a quotation.
fn heading(segment: &Segment) -> String {
    let whole = segment.start as u64;
    let time = match (whole / 3600, whole / 60 % 60, whole % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    };
    match Voice::of(segment).name() {
        Some(name) => format!("**{time}, {}** ", escape(&name)),
        None => format!("**{time}** "),
    }
}

fn escape(text: &str) -> String {
    let backslash = |c: char| "\\`*_[]<&~$".contains(c).then_some('\\');
    text.chars().flat_map(|c| backslash(c).into_iter().chain([c])).collect()
}
