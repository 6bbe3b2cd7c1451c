//! The word error rate of the default path, against the text that the voice was given.

use latimer::TranscribeOptions;

use crate::sounds::{music, over};
use crate::{LONG, samples, text, transcribed, words};

/// The fewest words to substitute, delete or insert that make `heard` into `said`.
fn errors(said: &[String], heard: &[String]) -> usize {
    let mut row = Vec::from_iter(0..=heard.len());
    for (index, word) in said.iter().enumerate() {
        let mut next = vec![index + 1];
        for (column, other) in heard.iter().enumerate() {
            let substituted = row[column] + usize::from(word != other);
            next.push(substituted.min(row[column + 1] + 1).min(next[column] + 1));
        }
        row = next;
    }
    row[heard.len()]
}

#[test]
fn the_defaults_make_no_more_errors_than_they_did() {
    let said = words(&std::fs::read_to_string("tests/fixtures/speech/long.txt").unwrap());
    let speech = samples(LONG);
    let quiet = Vec::from_iter(speech.iter().map(|sample| sample / 100.0));
    let accompanied = over(&speech, &music(20, 8), 10.0);
    let counts = [speech, quiet, accompanied].map(|recording| {
        errors(&said, &words(&text(&transcribed(&[&recording], &TranscribeOptions::default()))))
    });
    // whisper-tiny makes 2 in all. Another instruction set may tip a word or two.
    assert!(counts.iter().sum::<usize>() <= 4, "{counts:?} errors in {} words", said.len());
}
