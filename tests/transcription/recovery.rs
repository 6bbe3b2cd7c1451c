//! Windows whose first text is not to be trusted, and texts that are unusually long.

use latimer::TranscribeOptions;

use crate::{SAMPLE, SENTENCE, greedy, samples, silence, text, transcribed};

/// Whisper's end of text. Without it the model has to go on, and soon repeats itself.
const END: u32 = 50_257;

fn endless() -> TranscribeOptions {
    greedy().language("en").timestamps(false).suppress_tokens([END]).log_prob_threshold(None)
}

/// The sample twice, in a window each.
fn twice(options: TranscribeOptions) -> [latimer::Segment; 2] {
    let speech = [samples(SAMPLE), silence(6)].concat();
    let window = &speech[..6 * 16_000];
    let options = options.clips([0.0..6.0, 6.0..12.0]).vad(false).batch_size(2);
    transcribed(&[window, window], &options).try_into().unwrap()
}

#[test]
fn a_loop_is_tried_again_and_is_not_passed_on() {
    // Where all is voice, there is no pause at which to divide the window instead.
    let options = endless().vad_threshold(0.0).max_new_tokens(120).best_of(1);
    let looping = &transcribed(&[&samples(SAMPLE)], &options)[0];
    assert!(looping.compression_ratio > 2.4, "{looping:?}");

    // So hot a sample is nonsense, which would be dropped.
    let retrying = options.temperatures([0.0, 1.5]).no_speech_threshold(None);
    let told = twice(retrying.clone().condition_on_previous_text(true));
    assert!(told[0].temperature == 1.5 && told[0].compression_ratio < 2.4, "{:?}", told[0]);
    assert_eq!(told, twice(retrying.condition_on_previous_text(false)));
}

#[test]
fn an_echo_is_decoded_again_without_its_context_and_stays_if_it_was_spoken() {
    let options = greedy().language("en").timestamps(false).condition_on_previous_text(true);
    let [first, told] = twice(options.clone());
    assert!(told.text == first.text && told.avg_logprob != first.avg_logprob, "{told:?}");

    let [first, untold] = twice(options.temperatures([0.0, 0.2]));
    assert_eq!((untold.text.trim(), untold.avg_logprob), (SENTENCE, first.avg_logprob));
}

#[test]
fn a_window_may_fill_the_context_unless_it_is_decoded_as_the_peer_does() {
    let tokens = |options: TranscribeOptions| {
        let options = options.compression_ratio_threshold(None).no_speech_threshold(None);
        transcribed(&[&samples(SAMPLE)], &options)[0].tokens.len()
    };
    assert_eq!((tokens(endless()), tokens(endless().vad(false).batch_size(1))), (443, 224));
}

#[test]
fn a_short_context_hears_a_command_with_a_fraction_of_the_work() {
    // In so short a window the first capital is a near-tie, which 8 bits can tip.
    let whisper = crate::load(latimer::ComputeType::Float32, 2);
    let options = greedy().short_context(true).word_timestamps(true);
    let transcript = whisper.transcribe(SAMPLE, &options).unwrap();
    assert_eq!((transcript.text().as_str(), transcript.language.as_str()), (SENTENCE, "en"));
    assert!(transcript.segments[0].words.iter().all(|word| word.end < transcript.duration + 0.1));

    let encoder = &whisper.profile().unwrap().stages[0];
    let stem = encoder.ops.iter().find(|op| op.name == "conv1d 240x384").unwrap();
    let frames = stem.gmac_per_s * stem.ms * 1e6 / (240.0 * 384.0);
    assert!(encoder.runs == 1 && frames < 1000.0, "{frames} frames");
}

#[test]
fn a_short_window_that_looks_wrong_gives_way_to_the_whole_one() {
    // Speech that repeats itself looks like the model's starting over.
    let speech = samples(SAMPLE);
    let parts = [&speech[..40_000], &silence(1), &speech[..40_000]];
    let options = greedy().language("en").compression_ratio_threshold(None);
    let whole = transcribed(&parts, &options);
    assert_eq!(transcribed(&parts, &options.short_context(true)), whole);
    assert!(text(&whole).to_lowercase().contains("morning train"));
}
