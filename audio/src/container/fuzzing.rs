//! The containers without the codecs, for the fuzz target in `fuzz/`.

use std::fs::File;
use std::io::Read;

use super::Event;
use crate::ErrorKind;
use crate::input::Input;
use crate::tracks::TrackSelector;

/// How much a container has given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demuxed {
    /// Packets, timestamps and losses.
    pub events: usize,
    /// The bytes in the packets.
    pub bytes: usize,
}

/// Reads every packet of `file`, and panics if there are more than `most`.
pub fn demux_file(file: File, most: Demuxed) {
    let _ = demux(&mut Input::file(file), most);
}

/// Like [`demux_file`], for a source that cannot seek.
pub fn demux_pipe(pipe: impl Read + Send + 'static, most: Demuxed) {
    let _ = demux(&mut Input::pipe(pipe), most);
}

fn demux(input: &mut Input, most: Demuxed) -> Result<(), ErrorKind> {
    let (mut selector, mut total) = (TrackSelector::default(), Demuxed::default());
    let mut track = super::open(input, &mut selector)?;
    while let Some(event) = track.events.next(input)? {
        match event {
            Event::Packet { data, .. } => total.bytes += data.len(),
            Event::NextRecording => track = super::open(input, &mut selector)?,
            _ => {}
        }
        total.events += 1;
        assert!(total.events <= most.events && total.bytes <= most.bytes, "{total:?} so far");
    }
    Ok(())
}
