//! Wyoming's frames, which must read the same however their bytes are divided.

#![no_main]

// Included by its path, so that the server and the engine need not be built.
#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../server/src/wyoming/frame.rs"]
mod frame;

use latimer_fuzz as _;
use tokio_util::bytes::BytesMut;
use tokio_util::codec::Decoder;

use frame::{Event, Frames};
use refusal::Refusal;

/// As much of the server's error type as `frame` uses.
mod refusal {
    #[derive(Debug, PartialEq)]
    pub struct Refusal(Cause, String);

    #[derive(Debug, PartialEq)]
    pub enum Cause {
        Invalid,
        TooLarge,
    }

    impl Cause {
        pub fn because(self, message: impl ToString) -> Refusal {
            Refusal(self, message.to_string())
        }
    }

    impl From<std::io::Error> for Refusal {
        fn from(error: std::io::Error) -> Self {
            Cause::Invalid.because(error)
        }
    }
}

/// Adds the events of `bytes`, which arrive `step` at a time, to `events`.
fn read(bytes: &[u8], step: usize, events: &mut Vec<Event>) -> Result<(), Refusal> {
    let (mut frames, mut buffer) = (Frames::default(), BytesMut::new());
    for piece in bytes.chunks(step) {
        buffer.extend_from_slice(piece);
        while let Some(event) = frames.decode(&mut buffer)? {
            events.push(event);
        }
    }
    assert_eq!(frames.decode_eof(&mut buffer)?, None);
    assert!(buffer.is_empty(), "bytes were dropped without an error");
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut whole, mut divided) = (Vec::new(), Vec::new());
    let outcome = read(bytes, usize::MAX, &mut whole);
    assert_eq!(read(bytes, 1 + bytes.len() % 13, &mut divided), outcome);
    assert_eq!(divided, whole);

    for event in whole {
        let mut again = Vec::new();
        read(&event.to_bytes(), usize::MAX, &mut again).unwrap();
        // Values are not compared, since a float may come back rounded.
        let [again] = &again[..] else { panic!("one event was written as {again:?}") };
        assert_eq!((&again.kind, &again.payload), (&event.kind, &event.payload));
        assert!(again.data.keys().eq(event.data.keys()));
    }
});
