//! What needs the whole recording: speakers, here with a random model, and a script.

use std::fs::File;
use std::io::{self, Read};

use latimer::{
    Audio, Channels, Device, ErrorKind, LoadOptions, Speakers, TranscribeOptions, Transcriber,
};
use serde::Deserialize;

use crate::{INT8, SAMPLE, SENTENCE, greedy, text};

const CONVERSATION: &str = "tests/fixtures/speakers/conversation.opus";

#[derive(Deserialize)]
struct Turn {
    text: String,
    start: f64,
}

fn with_speaker_model(model: &str) -> latimer::Result<Transcriber> {
    Transcriber::load_with("tiny", &LoadOptions::default().device(Device::Cpu).speaker_model(model))
}

#[test]
fn a_script_is_timed_to_its_speech_with_a_turn_added_and_one_left_out() {
    let turns = include_str!("../fixtures/speakers/conversation.json");
    let mut turns: Vec<Turn> = serde_json::from_str(turns).unwrap();
    turns.remove(3);
    let mut lines = Vec::from_iter(turns.iter().map(|turn| &*turn.text));
    lines.insert(1, SENTENCE);
    let transcript = INT8.transcribe(CONVERSATION, &greedy().script(lines.join("\n"))).unwrap();
    assert_eq!(transcript.text(), lines.join(" "));
    let unspoken = transcript.segments.iter().filter(|it| it.unspoken);
    assert_eq!(Vec::from_iter(unspoken.map(|it| it.text.trim())), [SENTENCE]);
    for Turn { text, start } in turns {
        let first = transcript.segments.iter().find(|it| text.starts_with(it.text.trim())).unwrap();
        assert!((first.start - start).abs() < 0.15, "{text}: {} for {start}", first.start);
    }
    assert_eq!(transcript.warnings.len(), 2, "{:?}", transcript.warnings);
}

#[test]
fn speakers_change_no_text_and_label_every_segment_of_every_channel() {
    let model = with_speaker_model("tests/fixtures/speakers/model").unwrap();
    let plain = model.transcribe(CONVERSATION, &greedy().word_timestamps(true)).unwrap();
    let labelled =
        model.transcribe(CONVERSATION, &greedy().speakers(2).speaker_names(["Ada"])).unwrap();
    assert_eq!((labelled.text(), labelled.duration), (plain.text(), plain.duration));
    let mut names =
        Vec::from_iter(labelled.segments.iter().map(|it| it.speaker.as_deref().unwrap()));
    names.dedup();
    assert_eq!(names[..2], ["Ada", "Speaker 2"]);
    assert!(
        labelled.segments.iter().enumerate().all(|(id, it)| it.id == id && !it.words.is_empty())
    );

    let stereo = Audio::file("tests/fixtures/speech/stereo.mp3").channels(Channels::Split);
    let both = model.transcribe(stereo, &greedy().speakers(1).vad(false).batch_size(1)).unwrap();
    assert_eq!(text(&both.segments), [SENTENCE; 2].join(" "));
    assert!(both.segments.iter().all(|it| it.speaker.as_deref() == Some("Speaker 1")));
    let silence = Audio::samples(crate::silence(3), 16_000);
    assert_eq!(model.transcribe(silence, &greedy().speakers(Speakers::AUTO)).unwrap().segments, []);
}

#[test]
fn what_precedes_a_failure_is_labelled_and_given_first() {
    let model = with_speaker_model("tests/fixtures/speakers/model").unwrap();
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    let broken =
        Audio::stream(File::open(crate::LONG).unwrap().take(200_000).chain(Broken), "long");
    let options = greedy().speakers(1).language("en");
    let mut results = Vec::from_iter(model.start(broken, &options).unwrap());
    assert_eq!(results.pop().unwrap().unwrap_err().kind(), ErrorKind::Input);
    assert!(!results.is_empty() && results.into_iter().all(|it| it.unwrap().speaker.is_some()));
}

#[test]
fn mistakes_are_refused_by_name() {
    let default = TranscribeOptions::default;
    let mistakes = [
        (default().speakers(0), "number of speakers"),
        (default().speakers(51), "number of speakers"),
        (default().speaker_names([""]), "name"),
        (default().speakers(2).live(true), "live audio"),
        (default().script("a").live(true), "live audio"),
    ];
    for (options, cause) in mistakes {
        let error = INT8.transcribe(SAMPLE, &options).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidOption && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert!(["", "two", "3-2", "1-2-3", "-1"].iter().all(|it| it.parse::<Speakers>().is_err()));
    let error = with_speaker_model("tests/fixtures/whisper/hf-80").unwrap_err();
    assert!(error.to_string().contains("is not a CAM++"), "{error}");
    let error = Transcriber::load("tests/fixtures/speakers/model").unwrap_err();
    assert!(error.to_string().contains("--speaker-model"), "{error}");
}
