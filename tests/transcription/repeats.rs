//! Text is written as often as it is said.

use latimer::TranscribeOptions;

use crate::{SAMPLE, SENTENCE, greedy, samples, silence, text, transcribed, words};

/// The sample's first clause.
const CLAUSE: &str = "The morning train leaves the station early. ";
const CLAUSE_SAMPLES: usize = 40_000;

#[test]
fn a_sentence_that_is_said_six_times_is_written_six_times_at_any_temperatures() {
    let clause = &samples(SAMPLE)[..CLAUSE_SAMPLES];
    for (pause, options) in [(3, TranscribeOptions::default()), (1, greedy())] {
        let heard = text(&transcribed(&[&[clause, &silence(pause)].concat().repeat(6)], &options));
        assert_eq!(words(&heard), words(&CLAUSE.repeat(6)), "{heard}");
    }
}

#[test]
fn a_word_that_is_said_eight_times_is_written_eight_times() {
    let word = [&samples(SAMPLE)[1600..9600], &silence(1)].concat();
    let heard = text(&transcribed(&[&word.repeat(8)], &greedy().language("en")));
    assert_eq!(words(&heard).iter().filter(|word| *word == "morning").count(), 8, "{heard}");
}

#[test]
fn a_loop_inside_a_segment_keeps_what_was_spoken() {
    // Without its end of text the model has to go on, and starts over.
    let options = greedy().language("en").timestamps(false).suppress_tokens([50_257]);
    let options = options.max_new_tokens(100).vad_threshold(0.0);
    let segments = transcribed(&[&samples(SAMPLE)], &options);
    assert!(segments[0].compression_ratio > 2.4, "{segments:?}");
    let heard = text(&segments);
    assert!(
        heard.starts_with(SENTENCE) && words(&heard).len() < 2 * words(SENTENCE).len(),
        "{heard}"
    );
}

#[test]
fn a_recording_that_is_cut_off_gains_no_copies_of_its_last_sentence() {
    let clause = &samples(SAMPLE)[..CLAUSE_SAMPLES];
    for (times, rest) in [(1, 4800), (3, 14_400), (4, 8000)] {
        let segments =
            transcribed(&[&clause.repeat(times), &clause[..rest]], &greedy().beam_size(5));
        assert_eq!(text(&segments).matches("station").count(), times, "{segments:?}");
        assert!(segments.iter().all(|segment| segment.start < segment.end), "{segments:?}");
    }
}
