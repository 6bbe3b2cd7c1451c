//! The ways in which Parakeet is known to fail, with its real weights. They take 2.5 GB, so these
//! tests are ignored, and `cargo xtask parakeet failures` runs them.

use std::sync::LazyLock;

use latimer::{
    Audio, ComputeType, Device, LoadOptions, TranscribeOptions, Transcriber, Transcript,
};

use crate::{GERMAN, LONG, SAMPLE, SENTENCE, samples, silence, words};

static INT8: LazyLock<Transcriber> = LazyLock::new(|| load(ComputeType::Auto));

fn load(compute_type: ComputeType) -> Transcriber {
    let options = LoadOptions::default().device(Device::Cpu).compute_type(compute_type);
    Transcriber::load_with("parakeet", &options).unwrap()
}

fn heard(parts: &[&[f32]], options: &TranscribeOptions) -> Transcript {
    INT8.transcribe(Audio::samples(parts.concat(), 16_000), options).unwrap()
}

fn noise(seed: u64, len: usize, level: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| level * (2.0 * random.f32() - 1.0)).collect()
}

/// The sample up to the end of its last word's voice.
fn cut_off() -> Vec<f32> {
    let mut speech = samples(SAMPLE);
    let loudest = speech.iter().copied().fold(0.0, f32::max);
    speech.truncate(speech.iter().rposition(|&x| x > loudest / 4.0).unwrap());
    speech
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn no_span_goes_missing_in_minutes_of_unbroken_speech() {
    let expected = words(&std::fs::read_to_string("tests/fixtures/speech/long.txt").unwrap());
    let speech = samples(LONG);
    for options in [TranscribeOptions::default(), TranscribeOptions::default().vad(false)] {
        let found = words(&heard(&[&speech, &speech, &speech], &options).text());
        for run in expected.chunks(8) {
            let is_there =
                |at: &&[String]| at.iter().zip(run).filter(|(a, b)| a == b).count() * 2 > run.len();
            assert!(found.windows(run.len()).filter(is_there).count() >= 3, "{run:?}");
        }
    }
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn the_last_word_is_kept_when_audio_ends_abruptly() {
    assert_eq!(words(&heard(&[&cut_off()], &Default::default()).text()), words(SENTENCE));
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn a_few_words_are_found_alone_and_after_a_long_silence() {
    let start = &samples(SAMPLE)[..20_000];
    assert_eq!(words(&heard(&[start], &Default::default()).text())[..2], ["the", "morning"]);
    for lead in [silence(27), noise(1, 27 * 16_000, 0.003)] {
        for vad in [true, false] {
            let transcript = heard(&[&lead, start], &TranscribeOptions::default().vad(vad));
            assert_eq!(words(&transcript.text())[..2], ["the", "morning"]);
            assert!((26.5..27.5).contains(&transcript.segments[0].start));
        }
    }
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn int8_hears_what_float32_does() {
    let [int8, float32] = [&*INT8, &load(ComputeType::Float32)]
        .map(|model| words(&model.transcribe(LONG, &Default::default()).unwrap().text()));
    assert_eq!(INT8.compute_type(), ComputeType::Int8);
    let differing = int8.iter().zip(&float32).filter(|(a, b)| a != b).count();
    assert!(int8.len() == float32.len() && differing * 100 <= int8.len(), "{int8:?}\n{float32:?}");
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn short_unclear_clips_do_not_drift_to_another_script_when_the_language_is_given() {
    let backwards = Vec::from_iter(samples(LONG).into_iter().rev());
    let clips = Vec::from_iter(backwards.windows(24_000).step_by(8_000));
    let drifts = |options: TranscribeOptions| {
        let options = options.vad(false);
        let is_foreign = |letter| ('\u{370}'..='\u{52f}').contains(&letter);
        clips.iter().filter(|clip| heard(&[clip], &options).text().contains(is_foreign)).count()
    };
    assert!(drifts(TranscribeOptions::default()) > 0);
    assert_eq!(drifts(TranscribeOptions::default().language("de")), 0);
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn its_languages_are_detected_or_taken_as_labels_and_others_are_refused() {
    let language = |file, options| INT8.transcribe(file, &options).unwrap().language;
    assert_eq!([SAMPLE, GERMAN].map(|file| language(file, Default::default())), ["en", "de"]);
    assert_eq!(language(GERMAN, TranscribeOptions::default().language("de-AT")), "de");
    let error = INT8.check(&TranscribeOptions::default().language("ja")).unwrap_err();
    assert!(error.to_string().contains("\"ja\""), "{error}");
}

#[test]
#[ignore = "needs Parakeet's weights"]
fn speech_that_it_cannot_understand_gets_one_warning_that_suggests_whisper() {
    assert!(INT8.transcribe(LONG, &Default::default()).unwrap().warnings.is_empty());
    let backwards = Vec::from_iter(samples(LONG).into_iter().rev());
    let warnings = heard(&[&backwards], &Default::default()).warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("Whisper")), "{warnings:?}");
}
