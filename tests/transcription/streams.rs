//! Pipes, channels, and many recordings at once.

use std::io::{Cursor, Write, pipe};
use std::thread;

use latimer::{Audio, Channels, ErrorKind, SampleFormat};

use crate::{INT8, SAMPLE, SENTENCE, greedy, samples};

fn raw(samples: impl IntoIterator<Item = f32>) -> Vec<u8> {
    samples.into_iter().flat_map(|sample| ((sample * 32767.0) as i16).to_le_bytes()).collect()
}

#[test]
fn live_text_comes_while_the_pipe_is_open_and_dropping_does_not_wait_for_it() {
    let (reader, mut writer) = pipe().unwrap();
    let speech = raw(samples(SAMPLE).into_iter().chain([0.0; 16_000]));
    let speaker = thread::spawn(move || writer.write_all(&speech).map(|()| writer));
    let audio = Audio::stream(reader, "the pipe").raw(16_000, 1, SampleFormat::default());
    let mut transcription = INT8.start(audio, &greedy().live(true)).unwrap();
    assert_eq!(transcription.next().unwrap().unwrap().text.trim(), SENTENCE);
    drop(transcription);
    speaker.join().unwrap().unwrap();
}

#[test]
fn live_speech_that_has_piled_up_shares_a_window() {
    let whisper = crate::load(latimer::ComputeType::Int8, 2);
    let speech = [samples(SAMPLE), vec![0.0; 16_000]].concat().repeat(4);
    let audio = Audio::stream(Cursor::new(raw(speech)), "a backlog");
    let audio = audio.raw(16_000, 1, SampleFormat::default());
    // A window that repeats itself would be divided again.
    let options = greedy().language("en").live(true).compression_ratio_threshold(None);
    let transcript = whisper.transcribe(audio, &options).unwrap();
    assert_eq!(transcript.text().matches("warm coat").count(), 4, "{}", transcript.text());
    assert!(whisper.profile().unwrap().stages[0].sequences < 4);
}

#[test]
fn channels_are_chosen_or_labelled_in_order_of_time() {
    let (speech, pause) = (samples(SAMPLE), [0.0; 16_000 * 6]);
    let (left, right) = ([&pause[..], &speech].concat(), [&speech[..], &pause].concat());
    let bytes = raw(left.into_iter().zip(right).flat_map(|(left, right)| [left, right]));
    let transcribed = |channels| {
        let audio = Audio::stream(Cursor::new(bytes.clone()), "stereo");
        let transcript = INT8.transcribe(
            audio.raw(16_000, 2, SampleFormat::default()).channels(channels),
            &greedy(),
        )?;
        assert!(transcript.segments.iter().all(|segment| segment.text.trim() == SENTENCE));
        let found = transcript
            .segments
            .iter()
            .map(|segment| (segment.id, segment.channel, segment.start > 5.0));
        Ok::<_, latimer::Error>(Vec::from_iter(found))
    };
    assert_eq!(transcribed(Channels::Split).unwrap(), [(0, Some(2), false), (1, Some(1), true)]);
    assert_eq!(transcribed(Channels::One(1)).unwrap(), [(0, Some(1), true)]);
    assert_eq!(transcribed(Channels::One(3)).unwrap_err().kind(), ErrorKind::Input);
}

#[test]
fn many_recordings_keep_their_order_their_results_and_their_own_errors() {
    let files = [SAMPLE, "absent.wav", "tests/fixtures/speech/german.flac", "Cargo.toml", SAMPLE];
    for options in [greedy().batch_size(2), greedy().condition_on_previous_text(true)] {
        let results = INT8.start_all(files, &options).unwrap().map(|transcription| {
            transcription
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .map_err(|error| error.kind())
        });
        let alone = |file| {
            INT8.transcribe(file, &options).map(|all| all.segments).map_err(|error| error.kind())
        };
        assert_eq!(results.collect::<Vec<_>>(), files.map(alone));
    }
}

#[test]
fn a_cancelled_transcription_is_an_error_and_not_a_short_text() {
    let error = INT8.transcribe(SAMPLE, &greedy().cancel_when(|| true)).unwrap_err();
    assert!(error.to_string().contains("cancelled"), "{error}");
}

#[test]
fn a_recording_past_its_limit_is_refused_whether_or_not_it_declares_its_length() {
    let piped = Audio::stream(Cursor::new(raw(samples(SAMPLE))), "the pipe");
    for audio in [Audio::file(SAMPLE), piped.raw(16_000, 1, SampleFormat::default())] {
        let error = INT8.transcribe(audio.max_duration(4.0), &greedy()).unwrap_err();
        assert_eq!(error.to_string(), "the recording is longer than the limit of 4 s");
    }
    let text = INT8.transcribe(Audio::file(SAMPLE).max_duration(6.0), &greedy()).unwrap().text();
    assert_eq!(text, SENTENCE);
}
