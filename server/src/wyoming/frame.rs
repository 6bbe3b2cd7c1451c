//! An event on the wire: a line of JSON, then as many bytes of further data and of payload as that
//! line says.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::bytes::{Bytes, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

use crate::refusal::{Cause, Refusal};

/// The most bytes in the line, and in the further data.
const MAX_TEXT: usize = 1 << 20;
/// Nine minutes of the usual audio.
const MAX_PAYLOAD: usize = 16 << 20;
/// That of the `wyoming` package whose protocol this is.
const VERSION: &str = "1.11.0";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Event {
    pub kind: String,
    pub data: Map<String, Value>,
    pub payload: Bytes,
}

#[derive(Deserialize)]
struct Header {
    #[serde(rename = "type")]
    kind: String,
    data: Option<Map<String, Value>>,
    data_length: Option<usize>,
    payload_length: Option<usize>,
}

#[derive(Default)]
pub(super) struct Frames {
    /// That of the event whose remainder is awaited.
    header: Option<Header>,
    /// How much of the buffer is known to have no line break.
    searched: usize,
}

impl Event {
    /// `data` is an object, or null.
    pub(super) fn new(kind: &str, data: Value) -> Self {
        let data = if let Value::Object(data) = data { data } else { Map::new() };
        Self { kind: kind.into(), data, payload: Bytes::new() }
    }

    /// The data follows the line, since Python's readers refuse lines of more than 64 kB.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut header = json!({ "type": self.kind, "version": VERSION });
        let data = if self.data.is_empty() { String::new() } else { json!(self.data).to_string() };
        for (key, length) in [("data_length", data.len()), ("payload_length", self.payload.len())] {
            if length > 0 {
                header[key] = length.into();
            }
        }
        [format!("{header}\n{data}").as_bytes(), &self.payload].concat()
    }
}

impl Frames {
    /// Whether part of an event has arrived.
    pub(super) fn is_midway(&self) -> bool {
        self.header.is_some() || self.searched > 0
    }

    fn read_header(&mut self, buffer: &mut BytesMut) -> Result<Option<Header>, Refusal> {
        let end = buffer[self.searched..].iter().position(|&byte| byte == b'\n');
        let length = end.map_or(buffer.len(), |end| self.searched + end);
        limit("header", length, MAX_TEXT)?;
        self.searched = if end.is_some() { 0 } else { length };
        if end.is_none() {
            return Ok(None);
        }
        let header: Header = parse("header", &buffer.split_to(length + 1))?;
        limit("data", header.data_length.unwrap_or(0), MAX_TEXT)?;
        limit("payload", header.payload_length.unwrap_or(0), MAX_PAYLOAD)?;
        Ok(Some(header))
    }
}

impl Decoder for Frames {
    type Item = Event;
    type Error = Refusal;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Event>, Refusal> {
        if self.header.is_none() {
            self.header = self.read_header(buffer)?;
        }
        let lengths = |header: &Header| {
            [header.data_length, header.payload_length].map(Option::unwrap_or_default)
        };
        let is_whole = |header: &mut Header| buffer.len() >= lengths(header).iter().sum();
        let Some(header) = self.header.take_if(is_whole) else { return Ok(None) };
        let [more, payload] = lengths(&header).map(|length| buffer.split_to(length));
        let mut data = header.data.unwrap_or_default();
        if !more.is_empty() {
            data.append(&mut parse("data", &more)?);
        }
        Ok(Some(Event { kind: header.kind, data, payload: payload.freeze() }))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<Event>, Refusal> {
        match self.decode(buffer)? {
            None if self.is_midway() => Err(Cause::Invalid.because("the last event is cut short")),
            event => Ok(event),
        }
    }
}

impl Encoder<Event> for Frames {
    type Error = std::io::Error;

    fn encode(&mut self, event: Event, buffer: &mut BytesMut) -> std::io::Result<()> {
        buffer.extend_from_slice(&event.to_bytes());
        Ok(())
    }
}

fn parse<'a, T: Deserialize<'a>>(part: &str, json: &'a [u8]) -> Result<T, Refusal> {
    serde_json::from_slice(json).map_err(|error| {
        Cause::Invalid
            .because(format!("an event's {part} is malformed: {:.200}", error.to_string()))
    })
}

fn limit(part: &str, length: usize, most: usize) -> Result<(), Refusal> {
    let refusal = || Cause::TooLarge.because(format!("an event's {part} is over {most} bytes"));
    (length <= most).then_some(()).ok_or_else(refusal)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The events in `bytes`, which arrive in pieces of up to `most`, and the error that ends them.
    fn read(bytes: &[u8], rng: &mut Rng, most: usize) -> (Vec<Event>, Option<Cause>) {
        let (mut frames, mut buffer, mut events) = (Frames::default(), BytesMut::new(), Vec::new());
        let mut rest = bytes;
        loop {
            let ended = rest.is_empty();
            let next = if ended { Frames::decode_eof } else { Frames::decode };
            match next(&mut frames, &mut buffer) {
                Ok(Some(event)) => events.push(event),
                Ok(None) if ended => return (events, None),
                Ok(None) => {
                    let length = rng.usize(1..=most).min(rest.len());
                    buffer.extend_from_slice(rest.split_off(..length).unwrap());
                }
                Err(refusal) => return (events, Some(refusal.cause)),
            }
        }
    }

    fn random_events(rng: &mut Rng) -> Vec<Event> {
        let mut random = || {
            let mut text = || {
                let letters = ['a', '\n', '"', '\\', '{', 'é', '日', '🎙'];
                String::from_iter((0..rng.usize(..8)).map(|_| letters[rng.usize(..8)]))
            };
            let (kind, data) = (text(), json!({ text(): text(), "rate": 16_000 }));
            let event = Event::new(&kind, if rng.bool() { data } else { Value::Null });
            let payload = (0..rng.usize(..3) * 20).map(|_| rng.u8(..16)).collect();
            Event { payload, ..event }
        };
        (0..5).map(|_| random()).collect()
    }

    #[test]
    fn data_in_the_line_and_after_it_is_merged_as_by_the_python_package() {
        let bytes = b"{\"type\": \"audio-chunk\", \"data\": {\"rate\": 1, \"width\": 2}, \
            \"data_length\": 11, \"payload_length\": 2, \"version\": \"1.5.0\"}\r\n{\"rate\": 8}\n\0\
            {\"type\": \"describe\", \"data\": null, \"payload_length\": null}\n";
        let chunk = Event::new("audio-chunk", json!({ "rate": 8, "width": 2 }));
        let events =
            vec![Event { payload: "\n\0".into(), ..chunk }, Event::new("describe", Value::Null)];
        assert_eq!(read(bytes, &mut Rng::with_seed(0), 7), (events, None));
    }

    #[test]
    fn events_survive_any_division_of_their_bytes() {
        for mut rng in (0..200).map(Rng::with_seed) {
            let events = random_events(&mut rng);
            let bytes = Vec::from_iter(events.iter().flat_map(Event::to_bytes));
            let most = rng.usize(1..100);
            assert_eq!(read(&bytes, &mut rng, most), (events, None));
        }
    }

    #[test]
    fn damage_spares_earlier_events_and_has_one_outcome_however_it_arrives() {
        for mut rng in (0..1000).map(Rng::with_seed) {
            let events = random_events(&mut rng);
            let mut bytes = Vec::from_iter(events.iter().flat_map(Event::to_bytes));
            let intact = events[0].to_bytes().len();
            let at = rng.usize(intact..bytes.len());
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] = rng.u8(..),
                2 => bytes.insert(at, rng.u8(b'0'..=b'9')),
                _ => drop(bytes.drain(at..rng.usize(at..bytes.len()))),
            }
            let outcome = read(&bytes, &mut rng, 1);
            assert_eq!(outcome.0[0], events[0]);
            assert_eq!(read(&bytes, &mut rng, 1000), outcome);
        }
    }

    #[test]
    fn what_is_too_large_or_malformed_is_refused_without_waiting_for_more() {
        let deep = format!("{{\"type\":\"x\",\"data\":{{\"x\":{}\n", "[".repeat(100_000));
        for (bytes, cause) in [
            (&*"x".repeat(MAX_TEXT + 1), Cause::TooLarge),
            ("{\"type\":\"x\",\"data_length\":1048577}\n", Cause::TooLarge),
            ("{\"type\":\"x\",\"payload_length\":18446744073709551615}\n", Cause::TooLarge),
            ("{\"type\":\"x\",\"payload_length\":-1}\n", Cause::Invalid),
            ("{\"type\":\"x\",\"data_length\":2}\n[]", Cause::Invalid),
            ("GET / HTTP/1.1\r\n", Cause::Invalid),
            (&deep, Cause::Invalid),
        ] {
            let refusal = Frames::default().decode(&mut bytes.into()).unwrap_err();
            assert_eq!(refusal.cause, cause, "{bytes:.60}");
        }
    }
}
