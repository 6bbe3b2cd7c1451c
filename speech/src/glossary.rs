//! Corrections that are made in every transcript.

use std::collections::HashMap;
use std::str::FromStr;

use latimer_engine_core::{Error, Result};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::Segment;
use crate::edit::Edit;

/// The most characters in what an entry replaces. It bounds the work at each word.
const MAX_PHRASE: usize = 200;

/// Words and phrases, and what each is replaced with.
///
/// It is parsed from lines of `wrong => right`, or with a tab for the arrow. Lines that start with
/// `#` are comments. Matches are of whole words, in any case, and the longest wins.
#[derive(Clone, Debug, Default)]
pub struct Glossary {
    /// By folded phrase. Each phrase's beginnings are here too, with no entry.
    phrases: HashMap<String, Option<Entry>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    replacement: String,
    /// Whether it was written all in lower case, and so keeps a match's initial capital.
    follows_case: bool,
}

impl FromStr for Glossary {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut glossary = Self::default();
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1..).zip(lines.map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                let located = |reason| Error::Request(format!("line {number}: {reason}"));
                glossary.add(line).map_err(located)?;
            }
        }
        Ok(glossary)
    }
}

impl Glossary {
    /// Corrects the text and the words of `segment`. Replacements are not searched again.
    pub fn apply(&self, segment: &mut Segment) {
        if self.phrases.is_empty() {
            return;
        }
        let (tokens, mut edits, mut next) = (tokens(&segment.text), Vec::<Edit>::new(), 0);
        while let Some(&(start, first)) = tokens.get(next) {
            let Some((count, entry)) = self.longest(&tokens[next..]) else {
                next += 1;
                continue;
            };
            next += count;
            let end = tokens.get(next).map_or(segment.text.len(), |token| token.0);
            edits.push((start..end, entry.in_place_of(first)));
        }
        if !edits.is_empty() {
            segment.edit(&edits);
        }
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let sides = match line.split_once("=>") {
            Some((phrase, replacement)) => vec![phrase.trim().into(), replacement.trim().into()],
            None => line.split('\t').filter(|cell| !cell.is_empty()).map(unquoted).collect(),
        };
        let [phrase, replacement] = &sides[..] else {
            return Err(
                "write a phrase, then => or a tab, then its replacement, and no more".into()
            );
        };
        if phrase.is_empty() || replacement.is_empty() {
            return Err("neither the phrase nor its replacement may be empty".into());
        }
        if phrase.chars().count() > MAX_PHRASE {
            return Err(format!("the phrase is longer than the limit of {MAX_PHRASE} characters"));
        }
        let mut key = String::new();
        for (_, token) in tokens(phrase) {
            fold(token, &mut key);
            self.phrases.entry(key.clone()).or_default();
        }
        let follows_case = !line.contains(char::is_uppercase);
        let entry = Entry { replacement: replacement.into(), follows_case };
        match self.phrases.insert(key, Some(entry)).flatten() {
            Some(earlier) if earlier.replacement != *replacement => {
                Err(format!("{phrase:?} is already replaced with {:?}", earlier.replacement))
            }
            _ => Ok(()),
        }
    }

    /// The entry that matches most of the first `tokens`, and how many.
    fn longest(&self, tokens: &[(usize, &str)]) -> Option<(usize, &Entry)> {
        let mut key = String::new();
        let known = tokens.iter().map_while(|(_, token)| {
            fold(token, &mut key);
            self.phrases.get(&key)
        });
        (1..).zip(known).filter_map(|(count, entry)| Some((count, entry.as_ref()?))).last()
    }
}

impl Entry {
    fn in_place_of(&self, matched: &str) -> String {
        let mut characters = self.replacement.chars();
        match characters.next() {
            Some(first) if self.follows_case && matched.starts_with(char::is_uppercase) => {
                first.to_uppercase().chain(characters).collect()
            }
            _ => self.replacement.clone(),
        }
    }
}

/// A cell, without the quotes that a spreadsheet may have put around it.
fn unquoted(cell: &str) -> String {
    let inner = cell.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(cell.trim().into(), |inner| inner.trim().replace("\"\"", "\""))
}

/// Unicode's words, spaces and signs, with their offsets. A name is parted from a possessive `'s`,
/// and from an article such as `l'`.
fn tokens(text: &str) -> Vec<(usize, &str)> {
    let mut tokens = Vec::new();
    for (offset, word) in text.split_word_bound_indices() {
        let cut = word.match_indices(['\'', '’']).find_map(|(at, mark)| {
            let after = at + mark.len();
            let is_article = ["l", "d", "qu"].iter().any(|it| word[..at].eq_ignore_ascii_case(it));
            let is_possessive = word[after..].eq_ignore_ascii_case("s");
            is_possessive.then_some(at).or(is_article.then_some(after))
        });
        let (head, tail) = word.split_at(cut.unwrap_or(word.len()));
        let parts = [(offset, head), (offset + head.len(), tail)];
        tokens.extend(parts.into_iter().filter(|(_, part)| !part.is_empty()));
    }
    tokens
}

/// Adds `token` to `key`, without its differences of case, spacing and encoding.
fn fold(token: &str, key: &mut String) {
    if !token.trim().is_empty() {
        key.extend(token.to_lowercase().nfc().map(|c| if c == '’' { '\'' } else { c }));
    } else if !key.ends_with(' ') {
        key.push(' ');
    }
}
