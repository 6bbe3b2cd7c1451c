//! Reads SRT and WebVTT as editors save them: with any line ending, and with numbers, blank lines or
//! digits of times missing or to spare.

use std::ops::Range;

use latimer_engine_core::{Error, Result, ensure_request};

use crate::Format;

/// Far more than a screen holds.
const MAX_CUE_BYTES: usize = 10_000;

#[derive(Clone, Debug)]
pub(super) enum Block {
    Cue(Cue),
    /// The lines of WebVTT's header, or of a comment, a style or a region.
    Other(Vec<String>),
}

#[derive(Clone, Debug)]
pub(super) struct Cue {
    pub id: Option<String>,
    pub time: Range<f64>,
    /// What follows the times, with the space before it.
    pub settings: String,
    pub lines: Vec<String>,
}

impl Block {
    pub(super) fn as_cue(&mut self) -> Option<&mut Cue> {
        if let Self::Cue(cue) = self { Some(cue) } else { None }
    }

    pub(super) fn time(&self) -> Range<f64> {
        if let Self::Cue(cue) = self { cue.time.clone() } else { 0.0..0.0 }
    }
}

/// Without what files that were joined or padded have at their ends.
fn trimmed(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}')
}

fn is_number(line: &str) -> bool {
    !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_digit())
}

fn starts_with_word(line: &str, word: &str) -> bool {
    line.split_whitespace().next() == Some(word)
}

pub(super) fn is_subtitles(text: &str) -> bool {
    let mut lines = text.split(['\n', '\r']).map(trimmed).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let times = if is_number(first) { lines.next().unwrap_or_default() } else { first };
    starts_with_word(first, "WEBVTT")
        || timing(times).is_some() && has_fraction(split_time(times).0)
}

pub(super) fn read(text: &str) -> Result<(Format, Vec<Block>)> {
    // A file whose line endings were converted twice has two carriage returns.
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
    let lines = Vec::from_iter(text.split(['\n', '\r']).map(trimmed));
    let is_vtt =
        lines.iter().find(|line| !line.is_empty()).is_some_and(|it| starts_with_word(it, "WEBVTT"));
    let (mut blocks, mut id, mut bytes) = (Vec::new(), None, 0);
    for (index, &line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
        let refusal = |why: &str| Error::Request(format!("line {}: {why}", index + 1));
        let follows_blank = index == 0 || lines[index - 1].is_empty();
        let is_last_of_cue = matches!(blocks.last(), Some(Block::Cue(cue)) if cue.lines.is_empty())
            && !follows_blank;
        let next = lines[index + 1..].iter().position(|next| !next.is_empty());
        let precedes_times = |gap: usize| timing(lines[index + 1 + gap]).is_some();
        let is_id = match is_vtt {
            true => follows_blank && !blocks.is_empty() && next == Some(0),
            false => is_number(line) && (follows_blank || next == Some(0) && !is_last_of_cue),
        };
        if let Some((time, settings)) = timing(line) {
            if time.end < time.start {
                return Err(refusal("the cue ends before it starts"));
            }
            blocks.push(Block::Cue(Cue { id: id.take(), time, settings, lines: Vec::new() }));
            bytes = 0;
        } else if is_mistimed(line) {
            return Err(refusal("its times are not of the form 00:01:02,345 --> 00:01:04,000"));
        } else if is_id && next.is_some_and(precedes_times) {
            id = Some(line.to_owned());
        } else if is_vtt
            && follows_blank
            && ["WEBVTT", "NOTE", "STYLE", "REGION"].iter().any(|it| starts_with_word(line, it))
        {
            blocks.push(Block::Other(vec![line.into()]));
        } else {
            match blocks.last_mut() {
                Some(Block::Other(lines)) => lines.push(line.into()),
                Some(Block::Cue(cue)) => {
                    bytes += line.len();
                    ensure_request!(
                        bytes <= MAX_CUE_BYTES,
                        "line {}: the cue is longer than the limit of {MAX_CUE_BYTES} bytes",
                        index + 1
                    );
                    cue.lines.push(line.into());
                }
                None if is_number(line) => {}
                None => {
                    return Err(refusal(
                        "a subtitle file starts with WEBVTT, or with a cue's number and times",
                    ));
                }
            }
        }
    }
    Ok((if is_vtt { Format::Vtt } else { Format::Srt }, blocks))
}

/// A cue's times, and what follows them. The arrow may be mistyped if both times have fractions.
fn timing(line: &str) -> Option<(Range<f64>, String)> {
    let (start, rest) = split_time(line);
    let after_arrow = rest.trim_start_matches([' ', '\t', '-', '–', '—', '>', '→']);
    let (arrow, (end, settings)) =
        (rest[..rest.len() - after_arrow.len()].trim(), split_time(after_arrow));
    let is_arrow = arrow == "-->" || !arrow.is_empty() && has_fraction(start) && has_fraction(end);
    let is_whole = settings.chars().next().is_none_or(char::is_whitespace) && !rest.contains("> -");
    (is_arrow && is_whole).then_some((seconds(start)?..seconds(end)?, settings.into()))
}

/// Whether a line that has no [`timing`] is meant to.
fn is_mistimed(line: &str) -> bool {
    let (start, _) = split_time(line.trim_start_matches('-'));
    start.contains(':')
        && (line.contains("-->") || start.matches(':').count() == 2 && has_fraction(start))
}

/// What may be a time at the start of `text`, and the rest.
fn split_time(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && !":,.".contains(c)).unwrap_or(text.len()),
    )
}

fn has_fraction(time: &str) -> bool {
    time.contains([',', '.']) && seconds(time).is_some()
}

/// The hours and the fraction may be missing, and the fraction may follow a comma, a stop or a colon.
fn seconds(time: &str) -> Option<f64> {
    let by_colon = || time.rsplit_once(':').filter(|_| time.matches(':').count() == 3);
    let (whole, fraction) = time.split_once([',', '.']).or_else(by_colon).unwrap_or((time, "0"));
    let fields = Vec::from_iter(whole.split(':'));
    let is_short_number = |field: &&str| is_number(field) && field.len() <= 9;
    if !(2..=3).contains(&fields.len()) || !fields.iter().chain([&fraction]).all(is_short_number) {
        return None;
    }
    let whole =
        fields.iter().try_fold(0.0, |sum, field| Some(60.0 * sum + field.parse::<f64>().ok()?))?;
    // Some programs round milliseconds up without carrying.
    Some(whole + if fraction == "1000" { 1.0 } else { format!("0.{fraction}").parse().ok()? })
}
