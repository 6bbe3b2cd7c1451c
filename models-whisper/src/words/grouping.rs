//! Which tokens make a word.

use latimer_speech::{TranscribeOptions, Word};

/// In these, every run of tokens that completes a character is a word.
const UNSPACED: [&str; 6] = ["ja", "lo", "my", "th", "yue", "zh"];

/// Each word of the tokens with these `bytes`, and the number of tokens in it. A mark that has a
/// token of its own starts a word.
pub(crate) fn words<'a>(
    bytes: impl Iterator<Item = &'a [u8]>,
    language: &str,
) -> Vec<(String, usize)> {
    let unspaced = UNSPACED.contains(&language);
    let mut words: Vec<(Vec<u8>, usize)> = Vec::new();
    for token in bytes {
        let starts_word = match token {
            [0x80..0xC0, ..] => false,
            [mark] if mark.is_ascii_punctuation() => true,
            _ => unspaced || token.starts_with(b" "),
        };
        match words.last_mut() {
            Some((word, count)) if !starts_word => {
                word.extend(token);
                *count += 1;
            }
            _ => words.push((token.to_vec(), 1)),
        }
    }
    let text =
        |(word, count): (Vec<u8>, usize)| (String::from_utf8_lossy(&word).into_owned(), count);
    words.into_iter().map(text).collect()
}

/// Joins marks to the words that they belong to, which keep their own times and probabilities.
pub(super) fn attach_marks(
    words: Vec<(Word, usize)>,
    options: &TranscribeOptions,
) -> Vec<(Word, usize)> {
    let is_among = |text: &str, marks: &str| text.chars().count() == 1 && marks.contains(text);
    let (mut joined, mut opening) = (Vec::<(Word, usize)>::new(), false);
    for (mut word, count) in words {
        let opens =
            word.text.starts_with(' ') && is_among(word.text.trim(), &options.prepend_punctuations);
        match joined.last_mut() {
            Some((marks, total)) if opening => {
                word.text.insert_str(0, &marks.text);
                (*marks, *total) = (word, *total + count);
            }
            Some((last, total)) if is_among(&word.text, &options.append_punctuations) => {
                last.text += &word.text;
                *total += count;
            }
            _ => joined.push((word, count)),
        }
        opening = opens;
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(tokens: &[&[u8]], language: &str) -> Vec<(String, usize)> {
        let word = |(text, count)| (Word::new(0.0..0.0, text, 0.0), count);
        let words = words(tokens.iter().copied(), language).into_iter().map(word).collect();
        let words = attach_marks(words, &TranscribeOptions::default());
        words.into_iter().map(|(word, count)| (word.text, count)).collect()
    }

    #[test]
    fn marks_go_with_their_words() {
        let tokens =
            [" He", " said", ",", " \"", "Un", "til", " now", ".", "\""].map(str::as_bytes);
        let expected = [(" He", 1), (" said,", 2), (" \"Until", 3), (" now.\"", 3)];
        assert_eq!(grouped(&tokens, "en"), expected.map(|(text, count)| (text.into(), count)));
    }

    #[test]
    fn without_spaces_a_word_is_whole_characters() {
        let (day, book) = ("日".as_bytes(), "本".as_bytes());
        let tokens = [day, &book[..2], &book[2..], "。".as_bytes()];
        assert_eq!(grouped(&tokens, "ja"), [("日".into(), 1), ("本。".into(), 3)]);
    }
}
