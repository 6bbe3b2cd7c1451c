//! `Wav2Vec2`.

use std::io::Cursor;

use latimer::{Audio, Channels, SampleFormat, TranscribeOptions, Wav2Vec2};

use crate::{exact, expected, fixture};

fn load(name: &str) -> Wav2Vec2 {
    Wav2Vec2::load_with(fixture(name), &exact()).unwrap()
}

fn sequential() -> TranscribeOptions {
    TranscribeOptions::default().vad(false).batch_size(1)
}

#[test]
fn chunks_are_joined_as_transformers_pipeline_joins_them() {
    for (name, index) in
        [("wav2vec2-group-hf", 0), ("wav2vec2-layer-hf", 1), ("wav2vec2-layer-ct2", 1)]
    {
        let transcript =
            load(name).transcribe("samples/speech.flac", &sequential().chunk_length(1.2)).unwrap();
        assert_eq!(
            transcript.text(),
            expected::<String>("expected.json", &format!("/speech/{index}/text"))
        );
        let words = transcript.segments.iter().flat_map(|segment| &segment.words);
        assert!(
            words.flat_map(|word| [word.start, word.end]).chain([transcript.duration]).is_sorted()
        );
    }
}

#[test]
fn wav2vec2_bert_has_the_text_of_transformers_pipeline() {
    for (name, index) in
        [("wav2vec2-bert-hf", 2), ("wav2vec2-bert-ct2", 2), ("wav2vec2-bert-plain-hf", 3)]
    {
        let reader = latimer_audio::Reader::open("samples/speech.flac".as_ref()).unwrap();
        let samples = Vec::from_iter(reader.flat_map(Result::unwrap));
        let start = Audio::samples(samples[..48_000].to_vec(), 16_000);
        assert_eq!(
            load(name).transcribe(start, &sequential()).unwrap().text(),
            expected::<String>("expected.json", &format!("/speech/{index}/text"))
        );
        for len in [0, 559, 560, 900] {
            load(name).transcribe(Audio::samples(vec![0.5; len], 16_000), &sequential()).unwrap();
        }
    }
}

#[test]
fn a_recording_shorter_than_a_frame_has_no_text() {
    let model = load("wav2vec2-group-hf");
    for len in [0, 399] {
        let transcript = model.transcribe(Audio::samples(vec![0.5; len], 16_000), &sequential());
        assert_eq!(transcript.unwrap().segments, []);
    }
    assert_eq!(model.submit_logits([0.5; 400]).unwrap().wait().unwrap().nrows(), 1);
}

#[test]
fn split_channels_have_their_own_segments_in_order_of_time() {
    let (model, mut rng) = (load("wav2vec2-layer-hf"), fastrand::Rng::with_seed(1));
    let bytes = Vec::from_iter((0..40 * 16_000 * 4).map(|_| rng.u8(..)));
    let transcribed = |channels| {
        let audio = Audio::stream(Cursor::new(bytes.clone()), "noise").raw(
            16_000,
            2,
            SampleFormat::default(),
        );
        model.transcribe(audio.channels(channels), &sequential().chunk_length(3.0)).unwrap()
    };
    let both = transcribed(Channels::Split).segments;
    assert!(both.len() > 3 && both.is_sorted_by_key(|segment| (segment.start, segment.id)));
    let right = both.iter().filter(|segment| segment.channel == Some(2));
    assert_eq!(
        String::from_iter(right.map(|segment| &*segment.text)).trim(),
        transcribed(Channels::One(2)).text()
    );
}
