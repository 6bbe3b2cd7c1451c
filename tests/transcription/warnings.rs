//! What a transcription loses is part of its result.

use std::fs;
use std::io::{Cursor, Write};

use latimer::{Audio, Device, Format, Formatter, LoadOptions, SampleFormat, Wav2Vec2};
use serde_json::{Value, json};

use crate::{INT8, SAMPLE, greedy, samples};

/// The first half of the sample, in a file that has no path.
fn cut_short() -> Audio {
    let (bytes, mut file) = (fs::read(SAMPLE).unwrap(), tempfile::tempfile().unwrap());
    file.write_all(&bytes[..bytes.len() / 2]).unwrap();
    Audio::opened(file, "the half")
}

#[test]
fn each_recording_has_its_own_warnings_and_those_of_the_options() {
    let frames = samples(SAMPLE).into_iter().flat_map(|sample| [sample, -sample]);
    let opposed = Cursor::new(Vec::from_iter(frames.flat_map(f32::to_le_bytes)));
    let format: SampleFormat = "f32le".parse().unwrap();
    let opposed = Audio::stream(opposed, "the pair").raw(16_000, 2, format);
    let options = greedy().language("en").max_new_tokens(4).initial_prompt("word ".repeat(500));

    let all = INT8.start_all([cut_short(), SAMPLE.into(), opposed], &options).unwrap();
    let found = Vec::from_iter(all.map(Result::unwrap).map(|mut transcription| {
        transcription.by_ref().for_each(|segment| drop(segment.unwrap()));
        transcription.warnings()
    }));
    let prompt = "the initial prompt has";
    let expected = [&[prompt, "the half ends at"][..], &[prompt], &[prompt, "the channels of"]];
    assert!(found.iter().map(Vec::len).eq(expected.map(<[_]>::len)), "{found:?}");
    for (warning, start) in found.concat().iter().zip(expected.concat()) {
        assert!(warning.starts_with(start), "{warning}");
    }
}

#[test]
fn both_kinds_of_model_put_damage_in_the_transcript() {
    let whisper = INT8.transcribe(cut_short(), &greedy().language("en")).unwrap().warnings;
    assert!(matches!(&whisper[..], [one] if one.contains("cut short")), "{whisper:?}");

    let cpu = LoadOptions::default().device(Device::Cpu);
    let model = Wav2Vec2::load_with("tests/fixtures/stacks/wav2vec2-group-hf", &cpu).unwrap();
    assert_eq!(model.transcribe(cut_short(), &Default::default()).unwrap().warnings, whisper);
}

#[test]
fn json_has_warnings_only_if_there_are_any() {
    let file = |warnings: &[String]| {
        let formatter = Formatter::new(Format::Json, &Default::default());
        serde_json::from_str::<Value>(&formatter.finish_with_warnings("en", warnings)).unwrap()
    };
    assert_eq!(file(&[]), json!({ "segments": [], "text": "", "language": "en" }));
    assert_eq!(file(&["\"a\"\n.wav".into()])["warnings"], json!(["\"a\"\n.wav"]));
}
