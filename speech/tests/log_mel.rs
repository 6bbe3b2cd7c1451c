//! Whisper's features, against faster-whisper's.

use latimer_speech::mel::Spectrogram;
use serde_json::Value;

fn sample() -> Vec<f32> {
    latimer_audio::Reader::open("../samples/speech.flac".as_ref())
        .unwrap()
        .flat_map(Result::unwrap)
        .collect()
}

fn spectrogram(samples: &[f32], mels: usize, chunk: usize) -> Spectrogram {
    let mut features = Spectrogram::new(mels);
    samples.chunks(chunk).for_each(|chunk| features.push(chunk));
    features.finish();
    features
}

#[test]
fn both_sizes_agree_with_faster_whisper() {
    let cases = std::fs::read_to_string("../tests/fixtures/speech/log-mel.json").unwrap();
    for case in serde_json::from_str::<Vec<Value>>(&cases).unwrap() {
        let number = |value: &Value| value.as_u64().unwrap() as usize;
        let actual = spectrogram(&sample(), number(&case["mels"]), usize::MAX);
        // The peer computes one frame more than it transcribes.
        assert_eq!(actual.frames(), number(&case["frame_count"]) - 1);
        let frames = case["frames"].as_array().unwrap();
        for frame in frames.iter().filter(|frame| number(&frame["index"]) < actual.frames()) {
            let expected: Vec<f32> = serde_json::from_value(frame["values"].clone()).unwrap();
            let actual = actual.window(number(&frame["index"])..usize::MAX, 1);
            let error =
                actual.iter().zip(&expected).map(|(a, e)| (a - e).abs()).fold(0.0, f32::max);
            assert!(
                actual.len() == expected.len() && error < 2e-4,
                "frame {}: off by {error}",
                frame["index"]
            );
        }
    }
}

#[test]
fn the_size_of_the_chunks_changes_nothing() {
    let samples = &sample()[..20_000];
    let whole = spectrogram(samples, 80, usize::MAX).window(0..200, 200);
    for chunk in [1, 159, 200, 201, 4096] {
        assert_eq!(spectrogram(samples, 80, chunk).window(0..200, 200), whole);
    }
}

#[test]
fn forgetting_frames_leaves_the_later_ones() {
    let mut features = spectrogram(&sample(), 80, 4096);
    let (frames, later) = (features.frames(), features.window(130..200, 100));
    features.forget(50);
    features.forget(130);
    assert_eq!((features.frames(), features.window(130..200, 100)), (frames, later));
}
