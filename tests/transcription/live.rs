//! Live sessions. No test waits for a clock: each pushes some audio, and then awaits what it must give.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use latimer::speech::{self, Capabilities, Recognizer, Request, Window};
use latimer::{
    Audio, LiveEvent, LiveSession, SampleFormat, Segment, Task, TranscribeOptions, Transcriber,
};

use crate::sounds::music;
use crate::{GERMAN, INT8, LONG, SAMPLE, SENTENCE, greedy, samples, silence, text, words};

/// The events up to the first that `is_last`.
fn until(session: &mut LiveSession, is_last: impl Fn(&LiveEvent) -> bool) -> Vec<LiveEvent> {
    let mut events = Vec::new();
    while !events.last().is_some_and(&is_last) {
        events.push(session.next().expect("the session goes on").unwrap());
    }
    events
}

/// The final pieces of `events`, after checking that their segments say the same.
fn finals(events: &[LiveEvent]) -> Vec<Segment> {
    let (mut pieces, mut segments) = (Vec::new(), Vec::new());
    for event in events {
        match event {
            LiveEvent::Final(piece) => pieces.push(piece.clone()),
            LiveEvent::Segment(segment) => {
                segments.push(segment.clone());
                assert_eq!(text(&segments), text(&pieces));
            }
            _ => {}
        }
    }
    assert_eq!(text(&segments), text(&pieces));
    assert!(pieces.iter().flat_map(|it| [it.start, it.end]).is_sorted(), "{pieces:?}");
    pieces
}

/// Pushes each of `parts` once the one before has had a pass, which a change of the text shows.
fn in_steps<'a>(
    model: &Transcriber,
    parts: impl Iterator<Item = &'a [f32]>,
    options: &TranscribeOptions,
) -> (Vec<LiveEvent>, LiveSession) {
    let ((mut input, mut session), mut events) = (model.live(options).unwrap(), Vec::new());
    let mut reached = 0.0;
    for part in parts {
        input.push(part).unwrap();
        let before = reached;
        reached += part.len() as f64 / 16e3;
        events.extend(until(&mut session, |event| match event {
            LiveEvent::Partial(text) | LiveEvent::Final(text) => text.end > before,
            _ => false,
        }));
    }
    drop(input);
    events.extend(session.by_ref().map(Result::unwrap));
    (events, session)
}

#[test]
fn text_shows_and_becomes_final_while_the_speaker_goes_on() {
    let speech = samples(SAMPLE);
    let (events, session) = in_steps(&INT8, speech[..72_000].chunks(24_000), &Default::default());
    let is_final = |event: &LiveEvent| matches!(event, LiveEvent::Final(_));
    let (early, late) = events.split_at(events.iter().position(is_final).unwrap());
    assert!(
        matches!(early, [LiveEvent::SpeechStarted(_), LiveEvent::Partial(_), ..]),
        "{events:?}"
    );
    assert!(late.iter().any(|event| matches!(event, LiveEvent::Partial(_))), "{events:?}");
    assert!(matches!(late.last(), Some(LiveEvent::SpeechStopped(4.5))), "{events:?}");
    assert_eq!(words(&text(&finals(&events)))[..9], words(SENTENCE)[..9]);
    assert_eq!(session.language(), "en");
}

#[test]
fn a_minute_in_steps_or_at_once_has_the_words_of_its_script() {
    let (speech, options) = (samples(LONG), greedy().language("en"));
    let script = words(&std::fs::read_to_string("tests/fixtures/speech/long.txt").unwrap());
    let whole = INT8.live_from(LONG, &options).unwrap().map(Result::unwrap).collect();
    for events in [whole, in_steps(&INT8, speech.chunks(speech.len().div_ceil(20)), &options).0] {
        let heard = words(&text(&finals(&events)));
        // Pairs of words show a loss, a double and a cut alike.
        let kept = script.windows(2).filter(|pair| heard.windows(2).any(|other| other == *pair));
        assert!(kept.count() * 10 >= script.len() * 9, "{heard:?}");
        assert!(heard.len().abs_diff(script.len()) <= 4, "{heard:?}");
    }
}

#[test]
fn a_flush_finishes_the_text_and_is_answered_even_without_speech() {
    let (mut input, mut session) = INT8.live(&greedy().language("en")).unwrap();
    let is_flushed = |event: &LiveEvent| matches!(event, LiveEvent::Flushed(_));
    input.flush().unwrap();
    assert_eq!(until(&mut session, is_flushed), [LiveEvent::Flushed(0.0)]);
    let doubled = samples(SAMPLE).into_iter().flat_map(|sample| [sample; 2]);
    let stereo = Vec::from_iter(doubled.flat_map(f32::to_le_bytes));
    for _ in 0..2 {
        let format: SampleFormat = "f32le".parse().unwrap();
        stereo.chunks(100_001).for_each(|bytes| input.push_pcm(bytes, 16_000, 2, format).unwrap());
        input.flush().unwrap();
    }
    for _ in 0..2 {
        assert_eq!(words(&text(&finals(&until(&mut session, is_flushed)))), words(SENTENCE));
    }
    drop(session);
    assert!(input.push(&silence(1801)).unwrap_err().to_string().contains("1800 s"));
}

#[test]
fn music_after_speech_gets_no_text_from_its_context() {
    let (mut input, mut session) = INT8.live(&greedy().language("en")).unwrap();
    input.push(&[samples(SAMPLE), silence(1)].concat()).unwrap();
    let mut events = until(&mut session, |event| matches!(event, LiveEvent::SpeechStopped(_)));
    input.push(&[music(5, 1), silence(1), music(12, 2)].concat()).unwrap();
    drop(input);
    events.extend(session.map(Result::unwrap));
    assert_eq!(words(&text(&finals(&events))), words(SENTENCE));
}

#[test]
fn another_language_is_detected_and_can_be_translated() {
    let speech = samples(GERMAN);
    for task in [Task::Transcribe, Task::Translate] {
        let options = greedy().task(task);
        let (events, session) = in_steps(&INT8, speech.chunks(speech.len().div_ceil(2)), &options);
        let [live, file] =
            [text(&finals(&events)), INT8.transcribe(GERMAN, &options).unwrap().text()]
                .map(|text| words(&text));
        assert_eq!(session.language(), "de");
        assert!(
            2 * file.iter().filter(|word| live.contains(word)).count() > file.len(),
            "{live:?} {file:?}"
        );
    }
}

#[test]
fn with_multilingual_each_utterance_of_a_backlog_has_its_own_language() {
    let speech =
        [samples(SAMPLE), silence(1), samples(GERMAN), silence(1), samples(SAMPLE)].concat();
    let session = INT8.live_from(Audio::samples(speech, 16_000), &greedy().multilingual(true));
    let pieces = finals(&Vec::from_iter(session.unwrap().map(Result::unwrap)));
    let mut languages = Vec::from_iter(pieces.iter().map(|piece| &*piece.language));
    languages.dedup();
    assert_eq!(languages, ["en", "de", "en"], "{pieces:?}");
}

#[test]
fn a_stopped_session_does_not_wait_for_its_pipe() {
    let (reader, _writer) = std::io::pipe().unwrap();
    let mut session = INT8.live_from(Audio::stream(reader, "a silent pipe"), &greedy()).unwrap();
    session.stopper().stop();
    assert!(session.next().is_none());
}

/// Reads each run of equal samples as a number, and gets one that is cut short wrong.
struct Counter {
    longest: Arc<AtomicUsize>,
}

/// The samples of a word.
const WORD: usize = 5000;

impl Recognizer for Counter {
    type State = ();

    fn capabilities(&self) -> Capabilities {
        Capabilities { max_window: 20.0, ..Capabilities::default() }
    }

    fn prepare(&self, _: &TranscribeOptions, _: &mut Vec<String>) -> speech::Result<()> {
        Ok(())
    }

    async fn recognize(
        &self,
        window: &Window,
        _: &Request,
        _: &mut (),
    ) -> speech::Result<Vec<Segment>> {
        let (samples, mut end) = (window.samples(), 0.0);
        self.longest.fetch_max(samples.len(), Ordering::Relaxed);
        let segments = samples.chunk_by(|a, b| a == b).map(|run| {
            let start = end;
            end += run.len() as f64 / 16e3;
            let text = if run.len() == WORD {
                format!(" w{}", (run[0] * 4096.0) as u32)
            } else {
                " cut".into()
            };
            window.segment(start..end, text)
        });
        Ok(segments.collect())
    }
}

#[test]
fn however_the_audio_comes_each_word_is_final_once_and_windows_stay_bounded() {
    let (longest, mut random) = (Arc::<AtomicUsize>::default(), fastrand::Rng::with_seed(3));
    let model = Transcriber::new(Counter { longest: Arc::clone(&longest) }).unwrap();
    let count = 600;
    let speech = Vec::from_iter((0..count).flat_map(|word| [word as f32 / 4096.0; WORD]));
    let script = Vec::from_iter((0..count).map(|word| format!("w{word}")));
    for (seconds, most_words) in [(20.0, 6), (20.0, 200), (3.0, 40)] {
        let mut rest = &speech[..];
        let parts = std::iter::from_fn(|| {
            let size = random.usize(3 * WORD..most_words * WORD);
            let size = if size + 3 * WORD > rest.len() { rest.len() } else { size };
            rest.split_off(..size).filter(|part| !part.is_empty())
        });
        let options = TranscribeOptions::default().vad(false).chunk_length(seconds);
        let (events, _) = in_steps(&model, parts, &options);
        assert_eq!(words(&text(&finals(&events))), script);
        assert!(longest.swap(0, Ordering::Relaxed) as f64 <= seconds * 16e3);
    }
}
