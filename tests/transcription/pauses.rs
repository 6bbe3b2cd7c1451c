//! Voice detection, and recordings that are cut at their pauses.

use latimer::TranscribeOptions;

use crate::{GERMAN, INT8, LONG, SAMPLE, SENTENCE, greedy, samples, silence, text, transcribed};

#[test]
fn silence_and_noise_have_no_text() {
    let mut rng = fastrand::Rng::with_seed(3);
    for level in [0.0, 0.002, 0.5] {
        let noise: Vec<f32> = (0..16_000 * 20).map(|_| level * (rng.f32() - 0.5)).collect();
        assert_eq!(transcribed(&[&noise], &TranscribeOptions::default()), [], "at {level}");
    }
}

#[test]
fn quiet_speech_and_a_single_word_are_heard() {
    let speech = samples(SAMPLE);
    let quiet: Vec<f32> = speech.iter().map(|sample| sample / 100.0).collect();
    assert_eq!(text(&transcribed(&[&silence(3), &quiet], &greedy())), SENTENCE);
    let word = text(&transcribed(&[&speech[1600..9600]], &greedy().language("en")));
    assert!(word.to_lowercase().contains("morning"), "{word}");
}

#[test]
fn a_minute_of_silence_moves_later_times_by_a_minute_and_holds_no_word() {
    let speech = samples(SAMPLE);
    let (before, after) = speech.split_at(16_000 * 5 / 2);
    let options = greedy().word_timestamps(true);
    let words = |pause| {
        transcribed(&[before, &silence(pause), after], &options)
            .into_iter()
            .flat_map(|segment| segment.words)
    };
    let (near, far): (Vec<_>, Vec<_>) = (words(4).collect(), words(64).collect());
    assert_eq!(String::from_iter(far.iter().map(|word| word.text.as_str())).trim(), SENTENCE);
    for (near, far) in near.iter().zip(&far) {
        let shift = if near.start > 4.0 { 60.0 } else { 0.0 };
        assert!((far.start - near.start - shift).abs() < 0.05, "{near:?} and {far:?}");
        assert!(far.end < 3.0 || far.start > 66.0, "{far:?}");
    }

    let segments = transcribed(&[before, &silence(64), after], &greedy());
    assert!(
        segments.iter().all(|segment| segment.end < 3.0 || segment.start > 66.0),
        "{segments:?}"
    );
    assert!(text(&segments) == SENTENCE && segments.iter().all(|segment| segment.words.is_empty()));
}

#[test]
fn every_mode_keeps_each_sentence_in_short_segments_that_are_in_order() {
    // One word from each sentence that the voice was given.
    let marks = "island lamp weather winter potatoes fog captain kitchen electric market rope museum hills birds shore";
    let batched = greedy().language("en");
    let modes = [
        batched.clone(),
        batched.clone().vad(false),
        batched.clone().condition_on_previous_text(true),
    ];
    let transcripts = modes.map(|options| INT8.transcribe(LONG, &options).unwrap());
    for transcript in &transcripts {
        let (segments, text) = (&transcript.segments, transcript.text().to_lowercase());
        let mut rest = text.as_str();
        for mark in marks.split(' ') {
            rest = rest.split_once(mark).unwrap_or_else(|| panic!("no {mark} in {text}")).1;
        }
        assert!((190..215).contains(&text.split(' ').count()), "{text}");
        assert!(
            segments
                .iter()
                .enumerate()
                .all(|(id, segment)| segment.id == id && segment.end - segment.start < 12.0)
        );
        let times = segments.iter().flat_map(|segment| [segment.start, segment.end]);
        assert!(times.chain([transcript.duration + 0.01]).is_sorted(), "{segments:?}");
    }
    assert_eq!(INT8.transcribe(LONG, &batched.batch_size(1)).unwrap(), transcripts[0]);
}

#[test]
fn clips_keep_the_recordings_clock() {
    let (speech, german) = (samples(SAMPLE), samples(GERMAN));
    let start = 10.0 + german.len() as f64 / 16e3;
    for options in [greedy(), greedy().vad(false).batch_size(1)] {
        let clip = start..f64::INFINITY;
        let segments = transcribed(&[&german, &silence(10), &speech], &options.clips([clip]));
        assert_eq!(text(&segments), SENTENCE);
        assert!((segments[0].start - start).abs() < 0.5, "{segments:?}");
    }
}

#[test]
fn the_language_can_be_narrowed_or_detected_for_each_window() {
    let narrowed =
        INT8.transcribe(SAMPLE, &greedy().allowed_languages(["fr"]).max_new_tokens(4)).unwrap();
    assert_eq!((narrowed.language.as_str(), narrowed.language_probability), ("fr", 1.0));

    let options = greedy().multilingual(true).chunk_length(6.0);
    let segments = transcribed(&[&samples(SAMPLE), &silence(5), &samples(GERMAN)], &options);
    assert!(segments.iter().map(|segment| &segment.language).eq(["en", "de"]), "{segments:?}");
}

#[test]
fn overlong_prompts_leave_room_for_the_text() {
    let [prompt, hotwords] =
        ["LICENSE-APACHE", "LICENSE-MIT"].map(|file| std::fs::read_to_string(file).unwrap());
    let options = greedy().initial_prompt(&prompt[..3000]).hotwords(hotwords);
    let heard = text(&transcribed(&[&samples(SAMPLE)], &options));
    assert!(heard.contains("leaves the station early"), "{heard}");
}

#[test]
fn a_window_has_at_most_the_new_tokens_that_were_asked_for() {
    assert_eq!(transcribed(&[&samples(SAMPLE)], &greedy().max_new_tokens(6))[0].tokens.len(), 6);
}
