//! Writes a cue as SubRip or WebVTT.

use std::ops::Range;

use super::cues::{Cue, Span};
use super::{Format, milliseconds};

/// Shows as nothing, and keeps a player from reading the characters around it as markup.
pub(crate) const WORD_JOINER: char = '\u{2060}';

/// The entries for `cue`, which are counted in `written`.
pub(super) fn write(cue: &Cue, format: Format, highlight: bool, written: &mut usize) -> String {
    let spans: Vec<&Span> = cue.lines.iter().flatten().collect();
    let (start, end) = (spans[0].time.start, spans[spans.len() - 1].time.end);
    let mut entry = |time: Range<f64>, underlined| {
        *written += 1;
        let number = if format == Format::Srt { format!("{written}\n") } else { String::new() };
        let (start, end) = (clock(time.start, format), clock(time.end, format));
        format!("{number}{start} --> {end}\n{}\n\n", text(cue, format, underlined))
    };
    if !(highlight && cue.has_words) {
        return entry(cue.time.clone().unwrap_or(start..end), None);
    }
    let (mut entries, mut reached) = (String::new(), start);
    for span in spans {
        if reached < span.time.start {
            entries += &entry(reached..span.time.start, None);
        }
        entries += &entry(span.time.clone(), Some(span));
        reached = span.time.end;
    }
    entries
}

pub(crate) fn clock(seconds: f64, format: Format) -> String {
    let total = milliseconds(seconds);
    let (hours, minutes, seconds, rest) =
        (total / 3_600_000, total / 60_000 % 60, total / 1000 % 60, total % 1000);
    match format {
        Format::Srt => format!("{hours:02}:{minutes:02}:{seconds:02},{rest:03}"),
        _ if hours == 0 => format!("{minutes:02}:{seconds:02}.{rest:03}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}.{rest:03}"),
    }
}

fn text(cue: &Cue, format: Format, underlined: Option<&Span>) -> String {
    let join =
        |spans: &[Span]| escape(&String::from_iter(spans.iter().map(|span| &*span.text)), format);
    let line = |line: &Vec<Span>| {
        let Some(index) =
            line.iter().position(|span| underlined.is_some_and(|word| std::ptr::eq(span, word)))
        else {
            return join(line);
        };
        let (before, word, after) =
            (join(&line[..index]), join(&line[index..=index]), join(&line[index + 1..]));
        let space = if word.starts_with(' ') { " " } else { "" };
        format!("{before}{space}<u>{}</u>{after}", word.trim_start())
    };
    let mut speaker = match cue.voice.name() {
        Some(name) if format == Format::Vtt => format!("<v {}>", escape(&name, format)),
        _ => escape(&cue.voice.label(), format),
    };
    if cue.lines[0].is_empty() {
        speaker.truncate(speaker.trim_end().len());
    }
    speaker + &cue.lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// WebVTT has entities. SubRip has no escapes at all, so what would start a tag, a style or a
/// command is broken up.
pub(crate) fn escape(text: &str, format: Format) -> String {
    let mut escaped = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '>' {
            // An arrow marks a line of times, so it keeps only one hyphen.
            let hyphens = escaped.len() - escaped.trim_end_matches('-').len();
            escaped.truncate(escaped.len() - hyphens.saturating_sub(1));
        }
        match (format, character) {
            (Format::Vtt, '&') => escaped += "&amp;",
            (Format::Vtt, '<') => escaped += "&lt;",
            (Format::Vtt, '>') => escaped += "&gt;",
            (Format::Srt, '<' | '{' | '\\') if characters.peek() != Some(&' ') => {
                escaped.extend([character, WORD_JOINER]);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
