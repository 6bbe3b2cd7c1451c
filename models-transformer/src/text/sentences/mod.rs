//! Splits a paragraph into the sentences that models are trained on, and joins their translations.
//!
//! The rules need no language. In doubt they do not split, since a model copes better with two
//! sentences than with half of one.

mod boundary;
mod marks;
mod run_on;
mod words;

use self::boundary::Candidate;
pub(super) use self::marks::lacks_spaces;
pub use self::run_on::clauses;

/// A bracket is taken to be unmatched unless it closes within this many characters.
const LONGEST_ASIDE: usize = 200;

/// The sentences of one paragraph, in order. Only the spaces between and around them are left out.
pub fn sentences(line: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let (mut start, mut position) = (0, 0);
    while let Some(offset) = line[position..].find(marks::is_stop) {
        let (before, rest) = line[start..].split_at(position + offset - start);
        let (stops, rest) = split_run(rest, marks::is_stop);
        let (closers, after) = rest.split_at(closers_length(rest));
        position = line.len() - after.len();
        let candidate = Candidate { before, stops, closers, after };
        if candidate.ends_sentence() && !is_in_brackets(&line[start..position], after) {
            found.push(line[start..position].trim());
            start = position;
        }
    }
    found.extend(Some(line[start..].trim()).filter(|last| !last.is_empty()));
    found
}

/// Joins sentences with a space, or with none where Chinese or Japanese meet.
pub fn join(sentences: &[String]) -> String {
    let mut text = String::new();
    sentences.iter().for_each(|sentence| append(&mut text, sentence));
    text
}

/// Adds one more sentence to `text` in the same way.
pub(crate) fn append(text: &mut String, sentence: &str) {
    let sentence = sentence.trim();
    let end = text.trim_end_matches(|c| marks::is_quote(c) || matches!(c, '.' | '!' | '?'));
    let start = sentence.trim_start_matches(marks::is_quote);
    let is_unspaced = end.ends_with(marks::is_wide_stop)
        || end.ends_with(marks::is_unspaced) && start.starts_with(marks::is_unspaced);
    if !text.is_empty() && !sentence.is_empty() && !is_unspaced {
        text.push(' ');
    }
    text.push_str(sentence);
}

fn split_run(text: &str, is_part: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches(is_part).len())
}

/// The length of the closing quotes and brackets that `text` starts with.
fn closers_length(text: &str) -> usize {
    let (_, mut rest) = split_run(text, |c| marks::is_quote(c) || marks::closes_bracket(c));
    // French puts a space before its closing quote.
    if let Some(after) = rest.trim_start().strip_prefix('»')
        && !after.starts_with(char::is_alphanumeric)
    {
        rest = after;
    }
    let closers = &text[..text.len() - rest.len()];
    // Chinese opens the next quotation with no space before it.
    match rest.starts_with(marks::is_unspaced) {
        true => closers.trim_end_matches(['“', '‘']).len(),
        false => closers.len(),
    }
}

fn is_in_brackets(before: &str, after: &str) -> bool {
    let is_bracket = |c: &char| marks::opens_bracket(*c) || marks::closes_bracket(*c);
    let behind = before.chars().rev().take(LONGEST_ASIDE).find(is_bracket);
    let ahead = || after.chars().take(LONGEST_ASIDE).find(is_bracket);
    behind.is_some_and(marks::opens_bracket) && ahead().is_some_and(marks::closes_bracket)
}
