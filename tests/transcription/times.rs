//! The times of segments and words.

use latimer::{Audio, Device, LoadOptions, TranscribeOptions, Transcript, Whisper};

use crate::sounds::music;
use crate::{GERMAN, HOTWORDS, INT8, LONG, SAMPLE, greedy, samples, silence, transcribed};

/// A few pieces of speech, music and silence, which are cut anywhere.
fn recording(random: &mut fastrand::Rng, sources: &[Vec<f32>]) -> Vec<f32> {
    let mut all = Vec::new();
    for nth in 0..random.usize(1..=4) {
        let source = &sources[if nth == 0 { 0 } else { random.usize(..sources.len()) }];
        let length = random.usize(3000..=source.len().min(80_000));
        all.extend(&source[random.usize(..=source.len() - length)..][..length]);
    }
    all
}

fn assert_sound(Transcript { segments, duration, .. }: &Transcript, case: &str) {
    let mut reached = 0.0;
    for segment in segments {
        assert!(reached <= segment.start && segment.start < segment.end, "{case}: {segments:?}");
        reached = segment.start;
        for word in &segment.words {
            assert!(reached <= word.start && word.start < word.end, "{case}: {segment:?}");
            reached = word.end;
        }
        assert!(reached <= segment.end && segment.end <= *duration, "{case}: {segment:?}");
        reached = segment.end;
    }
}

#[test]
fn in_every_mode_segments_and_words_are_in_order_have_a_length_and_lie_in_the_recording() {
    // Random weights give times that a trained model seldom does.
    let loading = LoadOptions::default().device(Device::Cpu).threads(1);
    let toy = Whisper::load_with("tests/fixtures/whisper/hf-80", &loading).unwrap();
    let sources = [samples(LONG), samples(GERMAN), music(6, 6), silence(5)];
    let modes: [fn(TranscribeOptions) -> TranscribeOptions; 9] = [
        |options| options,
        |options| options.vad(false),
        |options| options.vad(false).batch_size(1),
        |options| options.condition_on_previous_text(true).chunk_length(4.0),
        |options| options.live(true),
        |options| options.short_context(true),
        |options| options.multilingual(true),
        |options| options.timestamps(false),
        |options| options.clips([0.1..1.234, 1.5..f64::INFINITY]),
    ];
    let (mut random, mut count) = (fastrand::Rng::with_seed(7), 0);
    for (mode, set) in modes.iter().enumerate() {
        for (model, words) in [(&*INT8, true), (&*INT8, false), (&toy, true), (&toy, false)] {
            let audio = Audio::samples(recording(&mut random, &sources), 16_000);
            let options = set(greedy().word_timestamps(words).max_new_tokens(40));
            let transcript = model.transcribe(audio, &options).unwrap();
            assert_sound(&transcript, &format!("mode {mode}"));
            count += transcript.segments.len();
        }
    }
    assert!(count > 2 * modes.len(), "only {count} segments were checked");
}

#[test]
fn the_first_word_after_a_dropped_pause_stays_with_its_sentence() {
    let (first, second) = (samples(SAMPLE), &samples(LONG)[..16_000 * 9]);
    let resumes = 9.0 + first.len() as f64 / 16e3;
    let segments = transcribed(&[&first, &silence(9), second], &greedy().word_timestamps(true));
    let later = segments.iter().find(|segment| segment.end > resumes).unwrap();
    assert!(later.text.starts_with(" The old") && later.start > resumes - 0.5, "{segments:?}");
}

#[test]
fn a_window_that_is_written_as_one_segment_is_divided_into_sentences() {
    // Without the timestamps before 28 s, the model cannot end a segment sooner.
    let options = greedy().hotwords(HOTWORDS).suppress_tokens(50_365..50_364 + 28 * 50);
    let segments = transcribed(&[&samples(LONG)[..16_000 * 29]], &options);
    assert!(segments.len() >= 5, "{segments:?}");
    assert!(segments.iter().all(|segment| segment.end - segment.start < 9.0), "{segments:?}");
    assert!(segments[0].text.ends_with("river."), "{segments:?}");
}
