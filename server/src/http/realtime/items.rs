//! Turns a live session's events into the protocol's items, each of which is one turn of speech.

use std::collections::VecDeque;

use latimer::{LiveEvent, Segment};
use serde_json::{Value, json};

use super::config::Config;
use crate::http::replies;

const TRANSCRIPTION: &str = "conversation.item.input_audio_transcription";

/// What a client has asked to be done with its audio so far. Each is a flush of the live session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flush {
    Commit,
    Clear,
}

#[derive(Default)]
pub(super) struct Items {
    pub is_beta: bool,
    /// Those that the live session has yet to answer.
    pub flushes: VecDeque<Flush>,
    /// When the live session's audio starts, in the client's. An update starts another.
    pub offset: f64,
    /// The events to send.
    pub outbox: Vec<Value>,
    open: Option<Item>,
    previous: Option<String>,
    /// Where the last item ended.
    reached: f64,
}

struct Item {
    id: String,
    text: String,
    logprobs: Vec<Value>,
    /// How much of each has been sent as deltas.
    sent: (usize, usize),
}

impl Items {
    /// `language` is the live session's.
    pub(super) fn take(&mut self, event: LiveEvent, config: &Config, language: &str) {
        match event {
            LiveEvent::SpeechStarted(time) if config.detects_turns => {
                self.reached = self.offset + time;
                self.mark("input_audio_buffer.speech_started", "audio_start_ms", time);
            }
            LiveEvent::Partial(text) if config.wants_segments() => {
                self.timed("latimer.partial", text)
            }
            LiveEvent::Segment(text) if config.wants_segments() => {
                self.timed("latimer.segment", text)
            }
            LiveEvent::Final(words) => self.add(&words, config),
            LiveEvent::SpeechStopped(time) if config.detects_turns => {
                self.mark("input_audio_buffer.speech_stopped", "audio_end_ms", time);
                self.complete(time, config, language);
            }
            LiveEvent::Flushed(time) => match self.flushes.pop_front() {
                Some(Flush::Clear) => {
                    (self.open, self.reached) = (None, self.offset + time);
                    self.outbox.push(json!({ "type": "input_audio_buffer.cleared" }));
                }
                _ => self.complete(time, config, language),
            },
            _ => {}
        }
    }

    /// Completes the item that has begun, if one has. The client's audio ends at `time`.
    pub(super) fn finish(&mut self, time: f64, config: &Config, language: &str) {
        if self.open.is_some() {
            self.complete(time - self.offset, config, language);
        }
    }

    fn item(&mut self) -> &mut Item {
        self.open.get_or_insert_with(|| Item {
            id: format!("item_{:016x}", fastrand::u64(..)),
            text: String::new(),
            logprobs: Vec::new(),
            sent: (0, 0),
        })
    }

    fn mark(&mut self, kind: &str, key: &str, time: f64) {
        let milliseconds = ((self.offset + time) * 1e3).round() as u64;
        let event = json!({ "type": kind, "item_id": self.item().id, key: milliseconds });
        self.outbox.push(event);
    }

    fn timed(&mut self, kind: &str, mut text: Segment) {
        let words = text.words.iter_mut().flat_map(|word| [&mut word.start, &mut word.end]);
        words.chain([&mut text.start, &mut text.end]).for_each(|time| *time += self.offset);
        let event =
            json!({ "type": kind, "item_id": self.item().id, "segment": replies::timed(&text) });
        self.outbox.push(event);
    }

    fn add(&mut self, words: &Segment, config: &Config) {
        let item = self.item();
        for word in &words.words {
            let text = if item.text.is_empty() { word.text.trim_start() } else { &word.text };
            if config.wants_logprobs() {
                let logprob = word.probability.max(f32::MIN_POSITIVE).ln();
                item.logprobs
                    .push(json!({ "token": text, "bytes": text.as_bytes(), "logprob": logprob }));
            }
            item.text += text;
        }
        // These words may be about to be cleared.
        if self.flushes.front() != Some(&Flush::Clear) {
            self.send_delta(config);
        }
    }

    fn send_delta(&mut self, config: &Config) {
        let Item { id, text, logprobs, sent } = self.item();
        let (bytes, words) = std::mem::replace(sent, (text.len(), logprobs.len()));
        if bytes < text.len() {
            let event = json!({
                "type": format!("{TRANSCRIPTION}.delta"),
                "item_id": id,
                "content_index": 0,
                "delta": text[bytes..],
                "logprobs": config.wants_logprobs().then_some(&logprobs[words..]),
            });
            self.outbox.push(event);
        }
    }

    fn complete(&mut self, time: f64, config: &Config, language: &str) {
        self.send_delta(config);
        let Some(Item { id, text, logprobs, .. }) = self.open.take() else { return };
        let (previous, end) = (self.previous.replace(id.clone()), self.offset + time);
        let seconds = ((end - std::mem::replace(&mut self.reached, end)) * 1e3).round() / 1e3;
        let item = |transcript: Option<&str>| {
            json!({
                "id": id, "object": "realtime.item", "type": "message", "role": "user", "status": "completed",
                "content": [{ "type": "input_audio", "transcript": transcript }],
            })
        };
        let of_item = |kind: &str, transcript| json!({ "type": format!("conversation.item.{kind}"), "previous_item_id": previous, "item": item(transcript) });
        let languages = Vec::from_iter(
            (!text.is_empty() && language != "und").then(|| json!({ "code": language })),
        );
        self.outbox.extend([
            json!({ "type": "input_audio_buffer.committed", "item_id": id, "previous_item_id": previous }),
            of_item(if self.is_beta { "created" } else { "added" }, None),
            json!({
                "type": format!("{TRANSCRIPTION}.completed"),
                "item_id": id,
                "content_index": 0,
                "transcript": text,
                "languages": languages,
                "logprobs": config.wants_logprobs().then_some(logprobs),
                "usage": { "type": "duration", "seconds": seconds },
            }),
        ]);
        self.outbox.extend((!self.is_beta).then(|| of_item("done", Some(&text))));
    }
}
