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
    let count = |recording: &[f32]| {
        let heard = transcribed(&[recording], &TranscribeOptions::default());
        errors(&said, &words(&text(&heard))) as f64
    };
    // From one level to the next, the count varies by three, in `float32` too. So this is a mean.
    let divisors = (50..=160u8).step_by(10).map(f32::from);
    let quietened = |divisor| Vec::from_iter(speech.iter().map(|sample| sample / divisor));
    let quiet = Vec::from_iter(divisors.map(|divisor| count(&quietened(divisor))));
    let mean = quiet.iter().sum::<f64>() / quiet.len() as f64;
    let counts = [count(&speech), mean, count(&over(&speech, &music(20, 8), 10.0))];
    // whisper-tiny makes about 3 in all in `float32`.
    assert!(counts.iter().sum::<f64>() <= 4.0, "{counts:?} errors in {} words", said.len());
}
