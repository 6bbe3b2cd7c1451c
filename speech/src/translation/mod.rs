//! Translates a subtitle file by sentences, and spreads each over the cues that it came from.

mod file;
mod parts;
mod spreading;

use std::fmt::Write;
use std::str::FromStr;

use latimer_engine_core::{Error, Result, ensure_request};

use file::Block;
use parts::Part;

use crate::Format;
use crate::format::{clock, ends_sentence, is_unspaced};

/// No sentence lasts through a longer pause, in seconds.
const LONG_PAUSE: f64 = 3.0;
/// Captions may have no punctuation. A sentence of so many characters ends with a cue that so long a
/// pause follows.
const OVERLONG: [(usize, f64); 2] = [(150, 0.7), (300, f64::NEG_INFINITY)];

/// An SRT or WebVTT file, parsed from its text, whose [sentences](Self::sentences) can be replaced.
#[derive(Clone, Debug)]
pub struct Subtitles {
    format: Format,
    blocks: Vec<Block>,
    /// The texts of all cues, in order, each with the index of its block.
    parts: Vec<(usize, Part)>,
    sentences: Vec<Sentence>,
}

#[derive(Clone, Debug, Default)]
struct Sentence {
    text: String,
    /// The index of each part that has some of it, and how many characters.
    shares: Vec<(usize, usize)>,
}

impl FromStr for Subtitles {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (format, mut blocks) = file::read(text)?;
        parts::unroll(&mut blocks);
        let mut parts = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            if let Block::Cue(cue) = block {
                parts.extend(
                    parts::of_cue(&cue.lines, format).into_iter().map(|part| (index, part)),
                );
            }
        }
        let mut subtitles = Self { format, blocks, parts, sentences: Vec::new() };
        (0..subtitles.parts.len())
            .fold(false, |is_open, part| subtitles.add_sentences(part, is_open));
        Ok(subtitles)
    }
}

impl Subtitles {
    /// Whether a text that begins so is a subtitle file. Its first two lines that are not blank decide.
    pub fn begin_with(text: &str) -> bool {
        file::is_subtitles(text)
    }

    /// [`Format::Srt`] or [`Format::Vtt`].
    pub fn format(&self) -> Format {
        self.format
    }

    /// What is said, without tags, labels or line breaks.
    pub fn sentences(&self) -> impl ExactSizeIterator<Item = &str> {
        self.sentences.iter().map(|sentence| &*sentence.text)
    }

    /// The file with one of `translations` in place of each sentence. Cues keep their times, but one
    /// that is left without a word gives its time to the cue before.
    pub fn with_sentences(&self, translations: &[impl AsRef<str>]) -> Result<String> {
        let (count, given) = (self.sentences.len(), translations.len());
        ensure_request!(count == given, "the subtitles have {count} sentences, not {given}");
        let mut texts = vec![String::new(); self.parts.len()];
        for (sentence, translation) in self.sentences.iter().zip(translations) {
            let translation = Some(translation.as_ref()).filter(|text| !text.trim().is_empty());
            let shares = Vec::from_iter(sentence.shares.iter().map(|&(_, characters)| characters));
            let pieces = spreading::spread(translation.unwrap_or(&sentence.text), &shares);
            sentence
                .shares
                .iter()
                .zip(pieces)
                .for_each(|(&(part, _), piece)| append(&mut texts[part], &piece));
        }

        let (mut blocks, mut parts) =
            (Vec::<Block>::new(), self.parts.iter().zip(texts).peekable());
        for (index, block) in self.blocks.iter().enumerate() {
            let Block::Cue(cue) = block else {
                blocks.push(block.clone());
                continue;
            };
            let own =
                Vec::from_iter(std::iter::from_fn(|| parts.next_if(|((of, _), _)| *of == index)));
            let lines = own.iter().flat_map(|((_, part), text)| part.lines(text, self.format));
            let (mut lines, end) = (Vec::from_iter(lines), cue.time.end);
            if let (Some(((_, first), text)), Some(line)) = (own.first(), lines.first_mut())
                && first.lines(text, self.format).is_empty()
            {
                line.insert_str(0, &first.tags_alone(self.format));
            }
            let last = blocks.iter_mut().rev().find_map(Block::as_cue);
            match last.filter(|_| lines.is_empty() && !own.is_empty()) {
                Some(last) => last.time.end = last.time.end.max(end),
                None => blocks.push(Block::Cue(file::Cue { lines, ..cue.clone() })),
            }
        }
        Ok(self.write(&blocks))
    }

    /// Whether the last sentence `is_open` says if the part may continue it. Returns the same for the next.
    fn add_sentences(&mut self, index: usize, is_open: bool) -> bool {
        let (block, part) = &self.parts[index];
        if !part.text.contains(char::is_alphanumeric) {
            return false;
        }
        let mut is_open = is_open && !part.starts_turn && {
            let ((last_block, last), length) = (
                &self.parts[index - 1],
                self.sentences.last().map_or(0, |it| it.text.chars().count()),
            );
            let pause = self.blocks[*block].time().start - self.blocks[*last_block].time().end;
            let is_overlong =
                OVERLONG.iter().any(|&(least, seconds)| length >= least && pause >= seconds);
            let is_same_voice = part.voice.is_empty() || part.voice == last.voice;
            pause.abs() <= LONG_PAUSE && !is_overlong && is_same_voice
        };
        for (at, word) in spreading::words(&part.text).into_iter().enumerate() {
            let word = match self.sentences.last_mut().filter(|_| is_open) {
                // An ellipsis on each side only says that the sentence goes on in the next cue.
                Some(last) if at == 0 && has_ellipses(&last.text, word) => {
                    let ellipsis =
                        last.text.split_off(last.text.trim_end_matches(['…', '.', ' ']).len());
                    if let Some((_, characters)) = last.shares.last_mut() {
                        *characters = characters.saturating_sub(ellipsis.chars().count());
                    }
                    word.trim_start_matches(['…', '.'])
                }
                Some(last) if !is_finished(spreading::last_word(&last.text), word, at == 0) => word,
                _ => {
                    self.sentences.push(Sentence::default());
                    word.trim_start()
                }
            };
            let Sentence { text, shares } = self.sentences.last_mut().expect("one is open");
            match shares.last_mut().filter(|(last, _)| *last == index) {
                Some((_, characters)) => {
                    *characters += word.chars().count();
                    *text += word;
                }
                None => {
                    shares.push((index, word.chars().count()));
                    append(text, word);
                }
            }
            is_open = true;
        }
        !part.stands_alone
    }

    fn write(&self, blocks: &[Block]) -> String {
        let (mut text, mut number) = (String::new(), 0);
        for block in blocks {
            let lines = match block {
                Block::Other(lines) => lines,
                Block::Cue(cue) => {
                    number += 1;
                    let id = if self.format == Format::Srt {
                        Some(number.to_string())
                    } else {
                        cue.id.clone()
                    };
                    id.inspect(|id| _ = writeln!(text, "{id}"));
                    let [start, end] =
                        [cue.time.start, cue.time.end].map(|time| clock(time, self.format));
                    _ = writeln!(text, "{start} --> {end}{}", cue.settings);
                    &cue.lines
                }
            };
            lines.iter().for_each(|line| _ = writeln!(text, "{line}"));
            text.push('\n');
        }
        text
    }
}

fn has_ellipses(text: &str, next: &str) -> bool {
    (text.ends_with('…') || text.ends_with(".."))
        && (next.starts_with('…') || next.starts_with(".."))
}

/// At the end of a cue, a dash is an interruption, and a letter with a stop is no initial.
fn is_finished(word: &str, next: &str, ends_cue: bool) -> bool {
    let is_letter = word.ends_with('.') && word.chars().count() == 2;
    let is_cut_off = word.ends_with("--") || word.ends_with('—');
    ends_sentence(word, next)
        || ends_cue && (is_letter || is_cut_off) && next.starts_with(char::is_uppercase)
}

/// With a space between, unless the script has none.
fn append(text: &mut String, more: &str) {
    let is_joined = text.is_empty() || text.ends_with(is_unspaced) && more.starts_with(is_unspaced);
    text.extend([if is_joined || more.is_empty() { "" } else { " " }, more]);
}
