//! Sound from a microphone, as a stream of raw samples.
//!
//! Windows and macOS are reached through `cpal`. On Linux that crate needs ALSA's headers to build,
//! so ALSA's library is loaded at run time instead. It also leads to PipeWire and PulseAudio.

#[cfg_attr(any(windows, target_os = "macos"), path = "cpal.rs")]
#[cfg_attr(not(any(windows, target_os = "macos")), path = "alsa/mod.rs")]
mod system;

use std::collections::VecDeque;
use std::io::{self, Read};

/// A device that can record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MicrophoneInfo {
    /// What the system calls it.
    pub id: String,
    /// What people call it.
    pub description: String,
}

/// An open microphone. It records from the first read on, as interleaved 16-bit little-endian samples.
pub struct Capture {
    stream: system::Stream,
    unread: VecDeque<u8>,
    has_warned: bool,
    /// The samples so far, for as long as all are zero.
    zeros: Option<usize>,
}

/// A device that gives only zeros for this many seconds is muted, or has been denied.
const MUTED: usize = 5;

/// The devices that can record.
pub fn list() -> io::Result<Vec<MicrophoneInfo>> {
    system::list()
}

impl Capture {
    /// Opens the device whose id is `name`, or else the only one that has `name` in its id or its
    /// description. Without a name, it is the system's default.
    pub fn open(name: Option<&str>) -> io::Result<Self> {
        let stream = match name {
            None => system::Stream::open(None).map_err(|error| {
                io::Error::other(format!("cannot open the default microphone: {error}"))
            }),
            Some(name) => open_named(name),
        };
        Ok(Self { stream: stream?, unread: VecDeque::new(), has_warned: false, zeros: Some(0) })
    }

    /// Its samples to the second.
    pub fn rate(&self) -> u32 {
        self.stream.rate
    }

    /// The number of its channels.
    pub fn channels(&self) -> u16 {
        self.stream.channels
    }

    fn fill(&mut self) -> io::Result<()> {
        let (samples, has_lost) = self.stream.next()?;
        if has_lost && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "some of the microphone's sound was lost; the machine may be too slow for this model"
            );
        }
        let is_zero = samples.iter().all(|&sample| sample == 0);
        let most = MUTED * self.rate() as usize * usize::from(self.channels());
        self.zeros = self.zeros.filter(|_| is_zero).map(|zeros| zeros + samples.len());
        if self.zeros.take_if(|zeros| *zeros >= most).is_some() {
            tracing::warn!(
                "the microphone is silent; check that it is not muted, and that this program may use it"
            );
        }
        self.unread.extend(samples.into_iter().flat_map(i16::to_le_bytes));
        Ok(())
    }
}

impl Read for Capture {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            self.fill()?;
        }
        self.unread.read(bytes)
    }
}

fn open_named(name: &str) -> io::Result<system::Stream> {
    let all = list()?;
    let describe = |devices: &[&MicrophoneInfo]| {
        Vec::from_iter(devices.iter().map(|device| format!("{:?}", device.description))).join(", ")
    };
    let reason = match matching(name, &all)[..] {
        // ALSA has many more names than it lists, such as hw:1.
        [] => match system::Stream::open(Some(name)) {
            Ok(stream) => return Ok(stream),
            Err(error) if all.is_empty() => format!("{error}; no microphone was found"),
            Err(error) => format!("{error}; choose from {}", describe(&Vec::from_iter(&all))),
        },
        [device] => match system::Stream::open(Some(&device.id)) {
            Ok(stream) => return Ok(stream),
            Err(error) => error.to_string(),
        },
        ref several => format!("it could be any of {}; give its id", describe(several)),
    };
    Err(io::Error::other(format!("cannot open the microphone {name:?}: {reason}")))
}

fn matching<'a>(name: &str, all: &'a [MicrophoneInfo]) -> Vec<&'a MicrophoneInfo> {
    let name = name.to_lowercase();
    let those = |fits: &dyn Fn(&str) -> bool| {
        let has = |device: &&MicrophoneInfo| {
            [&device.id, &device.description].iter().any(|text| fits(&text.to_lowercase()))
        };
        Vec::from_iter(all.iter().filter(has))
    };
    let exact = those(&|text| text == name);
    if exact.is_empty() { those(&|text| text.contains(&name)) } else { exact }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_name_goes_before_a_part_of_others() {
        let all = [
            ("default", "Default"),
            ("sysdefault:CARD=Go", "Yeti Go"),
            ("sysdefault:CARD=Y", "Yeti"),
        ]
        .map(|(id, description)| MicrophoneInfo { id: id.into(), description: description.into() });
        let found =
            |name| Vec::from_iter(matching(name, &all).into_iter().map(|it| &*it.description));
        assert_eq!(found("default"), ["Default"]);
        assert_eq!(found("yeti"), ["Yeti"]);
        assert_eq!(found("go"), ["Yeti Go"]);
        assert_eq!(found("ye"), ["Yeti Go", "Yeti"]);
    }
}
