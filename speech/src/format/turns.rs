//! Speakers' turns as RTTM, which diarisation scorers and editors read.

use std::collections::BTreeMap;

use crate::Segment;

/// A turn lasts through a pause of up to this many seconds.
const LONGEST_PAUSE: f64 = 1.0;

/// Each channel's unfinished turn.
#[derive(Debug, Default)]
pub(super) struct Turns(BTreeMap<usize, Turn>);

#[derive(Debug)]
struct Turn {
    speaker: String,
    start: f64,
    end: f64,
}

impl Turns {
    /// The lines of the turns that `segment` ends.
    pub(super) fn add(&mut self, segment: &Segment, recording: &str) -> String {
        let speaker = field(segment.speaker.as_deref().unwrap_or_default());
        let (channel, mut lines) = (segment.channel.unwrap_or(1), String::new());
        let is_untimed = segment.words.is_empty() && !segment.text.trim().is_empty();
        let words = segment.words.iter().map(|word| (word.start, word.end));
        for (start, end) in words.chain(is_untimed.then_some((segment.start, segment.end))) {
            match self.0.get_mut(&channel) {
                Some(open) if open.speaker == speaker && start - open.end <= LONGEST_PAUSE => {
                    open.end = open.end.max(end);
                }
                _ => {
                    let ended =
                        self.0.insert(channel, Turn { speaker: speaker.clone(), start, end });
                    lines.extend(ended.map(|turn| turn.line(recording, channel)));
                }
            }
        }
        lines
    }

    pub(super) fn finish(&self, recording: &str) -> String {
        self.0.iter().map(|(&channel, turn)| turn.line(recording, channel)).collect()
    }
}

impl Turn {
    fn line(&self, recording: &str, channel: usize) -> String {
        let (Self { speaker, start, end }, recording) = (self, field(recording));
        let length = end - start;
        format!(
            "SPEAKER {recording} {channel} {start:.3} {length:.3} <NA> <NA> {speaker} <NA> <NA>\n"
        )
    }
}

/// Spaces separate the fields, and a quotation mark or a semicolon means more to some readers.
fn field(text: &str) -> String {
    match text.trim() {
        "" => "unknown".into(),
        text => {
            text.replace(|c: char| c.is_whitespace() || c.is_control() || "\";".contains(c), "_")
        }
    }
}
