//! Writes a live session's text, and shows its provisional text on a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use latimer::{Format, Glossary, LiveEvent, LiveSession, Microphone, Segment};
use same_file::Handle;

use super::Writer;
use super::report::Written;
use super::transcripts::{Planned, Transcripts};
use crate::output::Output;
use crate::terminal;

/// The line that is being spoken.
struct Caption<'a> {
    transcripts: &'a mut Transcripts,
    glossary: &'a Glossary,
    /// It draws the line in place.
    bar: Option<ProgressBar>,
    /// Whether final words wait for the end of their segment: a glossary's phrase may span several,
    /// and a terminal has them in the bar.
    holds_words: bool,
    /// Whether each finished line is also shown, since the transcript goes to a file.
    repeats_lines: bool,
    /// The line's final words.
    words: Vec<Segment>,
}

pub(super) fn list_microphones() -> Result<()> {
    let microphones = Microphone::list()?;
    anyhow::ensure!(!microphones.is_empty(), "no microphone was found");
    let lines = microphones.iter().map(|device| format!("{}\t{}\n", device.id, device.description));
    Output::Stdout.write(&String::from_iter(lines))
}

/// What was said before a failure is written whole, unless it is in a file that can be read again.
pub(super) fn write(
    writer: &Writer<'_>,
    plan: Planned,
    mut session: LiveSession,
) -> Result<Written> {
    let (Writer { arguments, glossary, .. }, input) = (writer, plan.input.to_string());
    let is_file = plan.input.is_file();
    let (mut transcripts, printed) = (writer.open(plan)?, arguments.output.printed());
    let bar = has_room_for_bar(printed).then(|| terminal::bar(0, "{prefix}{msg:.dim}"));
    let is_in_bar = bar.is_some() && printed == Some(Format::Txt) && io::stdout().is_terminal();
    #[cfg(unix)]
    let _echo = bar.as_ref().and_then(|_| crate::interrupt::hide_echo());
    let repeats_lines = bar.is_some() && !(printed.is_some() && io::stdout().is_terminal());
    let holds_words = is_in_bar || arguments.output.layout.replace.is_some();
    let mut caption = Caption {
        transcripts: &mut transcripts,
        glossary,
        bar,
        holds_words,
        repeats_lines,
        words: Vec::new(),
    };
    let (mut failure, mut language) = (None, None);
    while let Some(event) = session.next() {
        match event {
            Ok(event) => {
                if matches!(event, LiveEvent::Final(_))
                    && language.as_deref() != Some(session.language())
                {
                    let code = language.insert(session.language().to_owned());
                    terminal::note(format_args!("{input}: language {code}"));
                }
                caption.take(event)?;
            }
            Err(error) => failure = Some(error),
        }
    }
    caption.finish()?;
    let mut warnings = session.warnings();
    warnings.extend(failure.iter().map(|error| format!("the transcript ends early: {error}")));
    let finish = || transcripts.finish(session.language(), session.duration(), warnings);
    let Some(failure) = failure else { return finish() };
    language.filter(|_| !is_file || printed.is_some()).map(|_| finish()).transpose()?;
    Err(failure).with_context(|| format!("cannot transcribe {input}"))
}

/// The program at the end of a pipe may write to the same terminal, and JSON ends no line.
fn has_room_for_bar(printed: Option<Format>) -> bool {
    let is_file =
        || Handle::stdout().and_then(|out| out.as_file().metadata()).is_ok_and(|it| it.is_file());
    let is_apart = match printed {
        Some(format) if io::stdout().is_terminal() => ![Format::Json, Format::Md].contains(&format),
        Some(_) => is_file(),
        None => true,
    };
    is_apart && terminal::shows_bars()
}

impl Caption<'_> {
    fn take(&mut self, event: LiveEvent) -> Result<()> {
        match event {
            LiveEvent::Partial(partial) => {
                self.show(&partial.text);
                let held = if self.holds_words { &self.words[..] } else { &[] };
                let text = joined(held.iter().chain([&partial]));
                self.transcripts.write_events(&[LiveEvent::Partial(text)])
            }
            LiveEvent::Final(words) => {
                self.words.push(words.clone());
                self.show("");
                if self.holds_words {
                    Ok(())
                } else {
                    self.transcripts.write_events(&[LiveEvent::Final(words)])
                }
            }
            LiveEvent::Segment(mut segment) => {
                self.words.clear();
                self.show("");
                self.glossary.apply(&mut segment);
                if self.repeats_lines {
                    terminal::note(segment.text.trim());
                }
                // In one write, since the bar would erase an unfinished line.
                let events = [LiveEvent::Final(segment.clone()), LiveEvent::Segment(segment)];
                self.transcripts.write_events(&events[usize::from(!self.holds_words)..])
            }
            _ => Ok(()),
        }
    }

    /// Writes the final words that a failure has left without a segment.
    fn finish(mut self) -> Result<()> {
        match &self.words[..] {
            [] => Ok(()),
            words => self.take(LiveEvent::Segment(joined(words))),
        }
    }

    fn show(&self, provisional: &str) {
        let Some(bar) = &self.bar else { return };
        let settled = String::from_iter(self.words.iter().map(|words| &*words.text));
        let provisional = if settled.is_empty() { provisional.trim_start() } else { provisional };
        bar.set_message(provisional.replace(char::is_control, " "));
        bar.set_prefix(settled.trim_start().replace(char::is_control, " "));
    }
}

/// One segment for all of `parts`.
fn joined<'a>(parts: impl IntoIterator<Item = &'a Segment>) -> Segment {
    let append = |mut whole: Segment, part: Segment| {
        whole.end = part.end;
        whole.text += &part.text;
        whole.tokens.extend(part.tokens);
        whole.words.extend(part.words);
        whole
    };
    parts.into_iter().cloned().reduce(append).unwrap_or_default()
}
