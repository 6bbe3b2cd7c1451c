//! The public API, with whisper-tiny's real weights.

#![cfg(all(feature = "cpu", feature = "hub"))]

mod accuracy;
mod languages;
mod live;
mod no_speech;
mod parakeet;
mod parakeet_failures;
mod parity;
mod pauses;
mod recognizer;
mod recovery;
mod repeats;
mod sounds;
mod streams;
mod times;
mod tracks;
mod warnings;
mod whole;

use std::sync::LazyLock;
use std::thread;

use latimer::{
    Audio, ComputeType, Device, ErrorKind, LoadOptions, Segment, Task, TranscribeOptions, Whisper,
};

const SAMPLE: &str = "samples/speech.flac";
const LONG: &str = "tests/fixtures/speech/long.mp3";
const GERMAN: &str = "tests/fixtures/speech/german.flac";
const HOTWORDS: &str = "Roomba, Hue, conservatory";
const SENTENCE: &str = "The morning train leaves the station early, so please bring a warm coat.";

static FLOAT32: LazyLock<Whisper> = LazyLock::new(|| load(ComputeType::Float32, 2));
static INT8: LazyLock<Whisper> = LazyLock::new(|| load(ComputeType::Auto, 2));

fn greedy() -> TranscribeOptions {
    TranscribeOptions::default().beam_size(1).temperatures([0.0])
}

/// A recording as 16 kHz samples.
fn samples(file: &str) -> Vec<f32> {
    latimer_audio::Reader::open(file.as_ref()).unwrap().flat_map(Result::unwrap).collect()
}

fn silence(seconds: usize) -> Vec<f32> {
    vec![0.0; 16_000 * seconds]
}

fn transcribed(parts: &[&[f32]], options: &TranscribeOptions) -> Vec<Segment> {
    INT8.transcribe(Audio::samples(parts.concat(), 16_000), options).unwrap().segments
}

fn text(segments: &[Segment]) -> String {
    segments.iter().map(|segment| segment.text.as_str()).collect::<String>().trim().to_owned()
}

/// In lower case, without marks.
fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn load(compute_type: ComputeType, threads: usize) -> Whisper {
    let options =
        LoadOptions::default().device(Device::Cpu).compute_type(compute_type).threads(threads);
    Whisper::load_with("tiny", &options).unwrap()
}

#[test]
fn the_defaults_on_a_cpu_are_int8_and_hear_the_sample() {
    assert_eq!((INT8.device(), INT8.compute_type()), (Device::Cpu, ComputeType::Int8));
    assert_eq!(INT8.transcribe(SAMPLE, &TranscribeOptions::default()).unwrap().text(), SENTENCE);
}

#[test]
fn int4_and_int16_hear_it_too() {
    for compute_type in [ComputeType::Int4, ComputeType::Int16] {
        let transcript = load(compute_type, 2).transcribe(SAMPLE, &TranscribeOptions::default());
        assert_eq!(words(&transcript.unwrap().text()), words(SENTENCE), "{compute_type}");
    }
}

#[test]
fn a_result_depends_on_neither_its_neighbours_nor_the_number_of_threads() {
    let beam = TranscribeOptions::default();
    let jobs = [
        (SAMPLE, beam.clone()),
        ("tests/fixtures/speech/german.flac", beam.clone().beam_size(1)),
        ("tests/fixtures/speech/german.flac", beam.clone().task(Task::Translate).beam_size(8)),
        ("tests/fixtures/speech/stereo.mp3", beam.temperatures([0.8])),
    ];
    for shared in [&*INT8, &*FLOAT32] {
        let together = thread::scope(|scope| {
            let threads = jobs
                .each_ref()
                .map(|(file, options)| scope.spawn(move || shared.transcribe(file, options)));
            threads.map(|thread| thread.join().unwrap().unwrap())
        });
        let alone = load(shared.compute_type(), 1);
        assert_eq!(
            together,
            jobs.each_ref().map(|(file, options)| alone.transcribe(file, options).unwrap())
        );
    }
}

#[test]
fn a_recording_too_short_for_a_frame_has_an_empty_transcript() {
    for samples in [0, 1, 159] {
        let transcript = INT8
            .transcribe(Audio::samples(vec![0.1; samples], 16_000), &TranscribeOptions::default());
        assert_eq!(transcript.unwrap().segments, []);
    }
}

#[test]
fn options_out_of_range_are_refused_by_name_before_the_file_is_read() {
    let default = TranscribeOptions::default;
    let mistakes = [
        (default().beam_size(0), "beam size"),
        (default().beam_size(usize::MAX), "beam size"),
        (default().temperatures([]), "temperature"),
        (default().temperatures([0.0, -0.1]), "temperature"),
        (default().temperatures([f32::NAN]), "temperature"),
        (default().best_of(0), "best of"),
        (default().batch_size(0), "batch size"),
        (default().chunk_length(31.0), "chunk length"),
        (default().clips([5.0..9.0, 8.0..12.0]), "out of order"),
        (default().vad_neg_threshold(0.7), "voice stops"),
        (default().suppress_tokens([51_865]), "cannot be suppressed"),
        (default().allowed_languages(["en", "xx"]), "unknown language \"xx\""),
        (default().language("en").multilingual(true), "a language was given"),
        (default().language("klingon"), "unknown language \"klingon\""),
    ];
    for (options, cause) in mistakes {
        let error = INT8.transcribe("absent.wav", &options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(INT8.transcribe("absent.wav", &default()).unwrap_err().kind(), ErrorKind::Input);
}

#[test]
fn a_compute_type_that_the_named_device_lacks_is_an_error() {
    let options = LoadOptions::default().device(Device::Cpu).compute_type(ComputeType::Float16);
    assert_eq!(Whisper::load_with("tiny", &options).unwrap_err().kind(), ErrorKind::Device);
}
