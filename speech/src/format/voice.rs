//! Whose words a segment has, as a reader is told.

use super::one_line;
use crate::Segment;

/// No subtitle or paragraph has two of these.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Voice {
    pub channel: Option<usize>,
    /// On one line.
    pub speaker: Option<String>,
}

impl Voice {
    pub(super) fn of(segment: &Segment) -> Self {
        let speaker = segment.speaker.as_deref().map(|name| one_line(name).trim().to_owned());
        Self { channel: segment.channel, speaker: speaker.filter(|name| !name.is_empty()) }
    }

    /// The speaker's, or else the channel's.
    pub(super) fn name(&self) -> Option<String> {
        self.speaker.clone().or(self.channel.map(|channel| format!("Channel {channel}")))
    }

    /// What goes before plain text.
    pub(super) fn label(&self) -> String {
        self.name().map(|name| format!("[{name}] ")).unwrap_or_default()
    }
}
