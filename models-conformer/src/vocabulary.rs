//! The text of each token, and the words that tokens make.

use std::collections::HashMap;
use std::path::Path;

use latimer_engine_core::formats::read_json;
use latimer_engine_core::graph::Emission;
use latimer_engine_core::{Error, Result, TokenId};
use latimer_speech::TimedWord;
use serde::Deserialize;

pub(crate) const FILE: &str = "tokenizer.json";
/// A script without spaces has its words end at a pause of this many seconds.
const LONGEST_PAUSE: f64 = 2.0;

/// SentencePiece's pieces, with a space for its mark. A control token such as `<unk>` is empty.
#[derive(Debug)]
pub(crate) struct Vocabulary(Vec<String>);

#[derive(Deserialize)]
struct Tokenizer {
    model: Model,
}

#[derive(Deserialize)]
struct Model {
    vocab: Pieces,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Pieces {
    Bpe(HashMap<String, usize>),
    Unigram(Vec<(String, f64)>),
}

impl Vocabulary {
    /// That of a model with `size` tokens, of which `blank` has no text.
    pub(crate) fn read(directory: &Path, size: usize, blank: usize) -> Result<Self> {
        let (path, mut texts) = (directory.join(FILE), vec![None; size]);
        let pieces = match read_json::<Tokenizer>(&path)?.model.vocab {
            Pieces::Bpe(pieces) => Vec::from_iter(pieces),
            Pieces::Unigram(pieces) => pieces.into_iter().map(|it| it.0).zip(0..).collect(),
        };
        let misfit =
            || Error::model(&path, format!("this is not the model's vocabulary of {size}"));
        for (piece, id) in pieces {
            let is_control = piece.starts_with('<') && piece.ends_with('>');
            let text = if is_control { String::new() } else { piece.replace('▁', " ") };
            *texts.get_mut(id).ok_or_else(misfit)? = Some(text);
        }
        texts[blank] = Some(String::new());
        texts.into_iter().collect::<Option<_>>().map(Self).ok_or_else(misfit)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = (TokenId, &str)> {
        (0..).map(TokenId).zip(self.0.iter().map(String::as_str))
    }

    pub(crate) fn has_sentences(&self) -> bool {
        self.0.iter().any(|piece| piece == ".")
    }

    /// The words of `emissions`, whose frames last `frame` seconds. Marks are emitted late, in the
    /// pause that follows their word, so they do not lengthen it.
    pub(crate) fn words(&self, emissions: &[Emission], frame: f64) -> Vec<TimedWord> {
        let mut words = Vec::<TimedWord>::new();
        for emission in emissions {
            let piece = &self.0[emission.token.index()];
            if piece.is_empty() {
                continue;
            }
            let [start, end] =
                [0, emission.duration.max(1)].map(|after| (emission.frame + after) as f64 * frame);
            let is_spoken = piece.contains(char::is_alphanumeric);
            let continues = |word: &TimedWord| {
                word.text.trim().is_empty()
                    || !(piece.starts_with(' ') || (is_spoken && start - word.end > LONGEST_PAUSE))
            };
            if !words.last().is_some_and(continues) {
                let text = if words.is_empty() && !piece.starts_with(' ') { " " } else { "" };
                words.last_mut().into_iter().for_each(|last| last.end = last.end.min(start));
                words.push(TimedWord { text: text.into(), tokens: Vec::new(), start, end });
            }
            let Some(word) = words.last_mut() else { continue };
            word.text += if word.text == " " { piece.trim_start() } else { piece };
            word.tokens.push((emission.token.0, emission.log_prob.exp()));
            if is_spoken {
                word.end = end;
            }
        }
        words.retain(|word| !word.text.trim().is_empty());
        words
    }
}

#[cfg(test)]
impl Vocabulary {
    pub(crate) fn of(pieces: &[&str]) -> Self {
        Self(pieces.iter().map(|&piece| piece.into()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_make_words_that_marks_do_not_lengthen_and_that_do_not_overlap() {
        let vocabulary = Vocabulary::of(&["No", " ", "7", ".", "", " go", "ne"]);
        let steps = [
            (0, 0, 3),
            (1, 2, 0),
            (2, 3, 2),
            (3, 9, 1),
            (4, 10, 1),
            (5, 12, 1),
            (6, 13, 0),
            (1, 15, 1),
        ];
        let emissions = steps.map(|(token, frame, duration)| Emission {
            token: TokenId(token),
            frame,
            duration,
            log_prob: 0.0,
        });
        let words = vocabulary.words(&emissions, 0.25);
        let words = Vec::from_iter(words.iter().map(|word| (&*word.text, word.start, word.end)));
        assert_eq!(words, [(" No", 0.0, 0.5), (" 7.", 0.5, 1.25), (" gone", 3.0, 3.5)]);
    }
}
