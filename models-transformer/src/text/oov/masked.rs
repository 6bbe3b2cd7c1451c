//! Hides what a model cannot spell behind placeholders such as `X1`, which it copies as it would a name.

use super::respelling::Respelling;
use super::{Kind, Span, spans};
use crate::text::Direction;

/// A placeholder is the first of these that the sentence does not use so, and a number from 1.
const LETTERS: [char; 6] = ['X', 'Y', 'Z', 'Q', 'K', 'W'];

/// A sentence as the model is to read it, and what has to go back into its translation.
#[derive(Default)]
pub(crate) struct Masked {
    pub(crate) text: String,
    /// Whether it has any word left to translate.
    pub(crate) has_words: bool,
    /// Whether it was too long, and lacks its end.
    pub(crate) is_cut: bool,
    /// Without one, what is hidden is just left out.
    letter: Option<char>,
    hidden: Vec<Hidden>,
    respellings: Vec<Respelling>,
}

/// Neighbouring spans, which one placeholder stands for.
struct Hidden {
    text: String,
    has_word: bool,
    has_tag: bool,
    /// Whether it starts, and whether it ends, with a tag or a symbol that touches its neighbour.
    glued: (bool, bool),
}

impl Masked {
    /// `sentence` with nothing hidden, cut at `most` bytes.
    pub(crate) fn plain(sentence: &str, most: usize) -> Self {
        let mut masked = Self { has_words: true, ..Self::default() };
        masked.keep(sentence, most);
        masked
    }

    /// What is hidden does not count towards the `most` bytes.
    pub(crate) fn new(sentence: &str, most: usize, direction: &Direction) -> Self {
        let mut spans = spans(sentence, direction).into_iter().peekable();
        if spans.peek().is_none() {
            return Self::plain(sentence, most);
        }
        let is_free = |&letter: &char| {
            placeholders(sentence, letter).next().is_none()
                && direction.can_encode(&format!("{letter}1"))
        };
        let mut masked = Self { letter: LETTERS.into_iter().find(is_free), ..Self::default() };
        let mut done = 0;
        while let Some(Span { mut range, kind }) = spans.next() {
            masked.keep(&sentence[done..range.start], most);
            if masked.is_cut {
                return masked;
            }
            if let Kind::Respelled(spelling) = kind {
                masked.respell(&sentence[range.clone()], &spelling);
            } else {
                let (mut has_word, mut has_tag) = (kind == Kind::Word, kind == Kind::Tag);
                let mut ends_in_word = has_word;
                while let Some(next) = spans.next_if(|next| {
                    !matches!(next.kind, Kind::Respelled(_))
                        && sentence[range.end..next.range.start].trim().is_empty()
                }) {
                    ends_in_word = next.kind == Kind::Word;
                    has_word |= ends_in_word;
                    has_tag |= next.kind == Kind::Tag;
                    range.end = next.range.end;
                }
                let padded = (
                    masked.text.ends_with(|c: char| c.is_alphanumeric() || ".,;:!?".contains(c)),
                    sentence[range.end..].starts_with(char::is_alphanumeric),
                );
                let glued = (padded.0 && kind != Kind::Word, padded.1 && !ends_in_word);
                let text = sentence[range.clone()].to_owned();
                masked.hide(Hidden { text, has_word, has_tag, glued }, padded);
            }
            done = range.end;
        }
        masked.keep(&sentence[done..], most);
        masked
    }

    /// `translation` with everything put back, and a warning for each thing that had no place in it.
    pub(crate) fn restore(&self, translation: &str) -> (String, Vec<String>) {
        let mut warnings = Vec::new();
        let translation = self.restore_spellings(translation, &mut warnings);
        let (mut text, mut placed) = (String::new(), vec![false; self.hidden.len()]);
        // Tags go back in their own order, so that they still nest if the model swaps two.
        let mut tags = (0..self.hidden.len()).filter(|&index| self.hidden[index].is_markup());
        let (mut done, mut last_tag) = (0, None::<&str>);
        let found = self.letter.into_iter().flat_map(|letter| placeholders(&translation, letter));
        for (start, end, number) in
            found.filter(|(.., number)| (1..=self.hidden.len()).contains(number))
        {
            let between = &translation[done.min(start)..start];
            text.push_str(between);
            done = end;
            let index =
                if self.hidden[number - 1].is_markup() { tags.next() } else { Some(number - 1) };
            let Some(index) = index else { continue };
            let Hidden { text: original, glued: (before, after), .. } = &self.hidden[index];
            // In the source, neighbouring tags have one placeholder.
            let is_markup = self.hidden[index].is_markup();
            if let Some(last) = last_tag.filter(|_| is_markup && between.trim().is_empty()) {
                let tags = format!("{last:.40}{original:.40}");
                warnings.push(format!("the model put no words between {tags:?}"));
            }
            last_tag = is_markup.then_some(original.as_str());
            if *before {
                text.truncate(text.trim_end().len());
            }
            text.push_str(original);
            if *after {
                done = translation.len() - translation[end..].trim_start().len();
            }
            placed[index] = true;
        }
        text.push_str(&translation[done..]);

        for (hidden, _) in self.hidden.iter().zip(placed).filter(|(_, placed)| !placed) {
            if !text.is_empty() && !hidden.is_markup() {
                text.push(' ');
            }
            text.push_str(&hidden.text);
            warnings.push(format!(
                "the model gave no place to {:?}, so it follows its sentence",
                format!("{:.40}", hidden.text)
            ));
        }
        (text, warnings)
    }

    fn restore_spellings(&self, translation: &str, warnings: &mut Vec<String>) -> String {
        let (mut text, mut seen) = (String::new(), Vec::new());
        for part in translation.split_inclusive(|c: char| !c.is_alphanumeric()) {
            let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
            match self.respellings.iter().find_map(|own| Some((own, own.restore(word)?))) {
                Some((own, original)) => {
                    seen.push(&own.original);
                    text.extend([&original, &part[word.len()..]]);
                }
                None => text.push_str(part),
            }
        }
        let missing = self
            .respellings
            .iter()
            .filter(|own| own.is_expected() && !seen.contains(&&own.original));
        warnings.extend(missing.map(|Respelling { original, .. }| {
            format!("the model cannot spell {original:?}, and the translation does not have it")
        }));
        text
    }

    fn keep(&mut self, text: &str, most: usize) {
        self.has_words |= text.contains(char::is_alphabetic);
        self.is_cut = self.text.len() + text.len() > most;
        let room = most.saturating_sub(self.text.len());
        self.text.push_str(&text[..text.floor_char_boundary(room)]);
    }

    fn respell(&mut self, original: &str, spelling: &str) {
        if original.contains(char::is_alphabetic) {
            self.respellings.push(Respelling {
                original: original.to_owned(),
                spelling: spelling.to_lowercase(),
                is_name: self.has_words && original.starts_with(char::is_uppercase),
            });
        }
        self.keep(spelling, usize::MAX);
    }

    /// `padded` says whether the placeholder needs a space before it, and after it.
    fn hide(&mut self, hidden: Hidden, padded: (bool, bool)) {
        let space = |is_added| if is_added { " " } else { "" };
        let placeholder = self.letter.map(|letter| format!("{letter}{}", self.hidden.len() + 1));
        self.text.extend([space(padded.0), &placeholder.unwrap_or_default(), space(padded.1)]);
        self.hidden.push(hidden);
    }
}

impl Hidden {
    fn is_markup(&self) -> bool {
        self.has_tag && !self.has_word
    }
}

/// The start, the end and the number of each `letter` in `text` that has digits after it.
fn placeholders(text: &str, letter: char) -> impl Iterator<Item = (usize, usize, usize)> {
    text.match_indices(letter).filter_map(|(start, _)| {
        let end =
            text.len() - text[start + 1..].trim_start_matches(|c: char| c.is_ascii_digit()).len();
        Some((start, end, text[start + 1..end].parse().ok()?))
    })
}
