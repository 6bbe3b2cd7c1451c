//! Music has no text and no language, and the speech beside it or over it stays.

use latimer::{Audio, TranscribeOptions};

use crate::sounds::{music, over};
use crate::{
    GERMAN, HOTWORDS, INT8, SAMPLE, SENTENCE, greedy, samples, silence, text, transcribed, words,
};

#[test]
fn music_has_no_text_whatever_the_model_is_told() {
    let default = TranscribeOptions::default;
    for (seconds, seed) in [(3, 1), (20, 2)] {
        let tune = music(seconds, seed);
        let unchecked =
            transcribed(&[&tune], &greedy().no_speech_threshold(None).max_new_tokens(8));
        assert!(!unchecked.is_empty(), "the tune must get past voice detection");
        for options in [
            default(),
            default().hotwords(HOTWORDS).language("en"),
            default().hotwords(HOTWORDS).short_context(true),
            default().initial_prompt("Turn on the lights.").vad(false),
        ] {
            assert_eq!(transcribed(&[&tune], &options), [], "{seconds} s with {options:?}");
        }
    }
}

#[test]
fn a_musical_intro_does_not_choose_the_language() {
    let transcribe = |samples: Vec<f32>| {
        INT8.transcribe(Audio::samples(samples, 16_000), &TranscribeOptions::default()).unwrap()
    };
    assert_eq!(transcribe(music(5, 3)).language_probability, 0.0);
    let transcript = transcribe([music(29, 3), silence(3), samples(GERMAN)].concat());
    assert_eq!(transcript.language, "de");
    assert!(transcript.text().starts_with("Ich "), "{transcript:?}");
    assert!(transcript.segments[0].start > 31.0, "{transcript:?}");
}

#[test]
fn speech_stays_over_music_and_amid_it_and_gains_no_words() {
    let (speech, tune) = (samples(SAMPLE), music(10, 4));
    for recording in [over(&speech, &tune, 5.0), [&tune[..], &speech, &tune].concat()] {
        let heard = text(&transcribed(&[&recording], &TranscribeOptions::default()));
        assert_eq!(words(&heard), words(SENTENCE));
    }
}

#[test]
fn a_hotword_that_is_spoken_stays() {
    let word = &samples(SAMPLE)[1600..9600];
    let options = TranscribeOptions::default().hotwords("Roomba, morning, conservatory");
    let quiet = Vec::from_iter(word.iter().map(|sample| sample / 100.0));
    for recording in [word.to_vec(), quiet, over(word, &music(1, 5), 10.0)] {
        let heard = text(&transcribed(&[&recording], &options));
        assert!(words(&heard).contains(&"morning".into()), "{heard}");
    }
}

#[test]
fn a_lone_word_that_the_detector_misses_is_heard_and_a_hum_is_not() {
    let (word, strict) =
        (&samples(SAMPLE)[1600..9600], greedy().language("en").vad_threshold(0.99));
    assert_eq!(transcribed(&[word, &silence(7)], &strict), [], "the detector must miss it");
    let heard = text(&transcribed(&[word, &silence(1)], &strict));
    assert!(words(&heard).contains(&"morning".into()), "{heard}");

    let hum = (0..32_000).map(|at| 0.1 * (at % 160) as f32 / 160.0 - 0.05);
    assert_eq!(transcribed(&[&Vec::from_iter(hum)], &greedy().hotwords(HOTWORDS)), []);
}
