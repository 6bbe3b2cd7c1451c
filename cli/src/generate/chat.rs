//! A conversation with someone at a terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use latimer::{GenerateOptions, Generation, Generator, Message};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::Arguments;
use crate::lines::Lines;
use crate::output::Output;
use crate::terminal;

/// Answers each line as the next turn of one conversation.
pub(super) fn converse(
    arguments: &Arguments,
    generator: &Generator,
    lines: Lines,
    out: &mut Output,
) -> Result<()> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    // The editor draws on standard output, and would spoil a file or a pipe.
    let turns: Box<dyn Iterator<Item = Result<String>>> = if io::stdout().is_terminal() {
        // The first Ctrl-C in an answer stops it, and a second ends the process.
        flag::register_conditional_default(SIGINT, Arc::clone(&is_stopped))?;
        flag::register(SIGINT, Arc::clone(&is_stopped))?;
        terminal::note(
            "Type a message, and press Enter. Ctrl-C stops an answer, and Ctrl-D leaves.",
        );
        Box::new(edited_lines()?)
    } else {
        terminal::note("Type a message, and press Enter. End the input to leave.");
        Box::new(lines.map(|line| Ok(line?.text()?.to_owned())))
    };
    let mut messages =
        Vec::from_iter(arguments.system.iter().map(|text| Message::new("system", text)));
    let first = messages.len();
    for (text, number) in turns.zip(1..) {
        let text = text?;
        if text.trim().is_empty() {
            continue;
        }
        messages.push(Message::user(text));
        match start(generator, &messages, first, &arguments.options().nth(number)) {
            Ok((generation, forgotten)) => {
                if forgotten > 0 {
                    terminal::warn(
                        "the conversation is too long for the model, which forgets its start",
                    );
                    messages.drain(first..first + forgotten);
                }
                let is_stopped_now = || is_stopped.load(Ordering::SeqCst);
                let answer =
                    arguments.write(Some(generation), "the answer", out, is_stopped_now)?;
                messages.push(Message::new("assistant", answer));
            }
            Err(refusal) => {
                terminal::warn(format_args!("that message is left out: {refusal}"));
                messages.pop();
            }
        }
        is_stopped.store(false, Ordering::SeqCst);
    }
    Ok(())
}

/// Starts the answer, and says how many of the messages from `first` on were left out to fit the context.
fn start(
    generator: &Generator,
    messages: &[Message],
    first: usize,
    options: &GenerateOptions,
) -> latimer::Result<(Generation, usize)> {
    let (system, mut turns) = messages.split_at(first);
    loop {
        match generator.start_chat(&[system, turns].concat(), options) {
            // Half at a time, which leaves room for the answer.
            Err(_) if turns.len() > 1 => turns = &turns[2 * (turns.len() / 2).div_ceil(2)..],
            outcome => return Ok((outcome?, messages.len() - first - turns.len())),
        }
    }
}

/// Reads messages with a line editor. A paste of several lines is one message, and Ctrl-C discards the line.
fn edited_lines() -> Result<impl Iterator<Item = Result<String>>> {
    let mut editor = DefaultEditor::with_config(Config::builder().auto_add_history(true).build())?;
    Ok(std::iter::from_fn(move || match editor.readline("> ") {
        Err(ReadlineError::Eof) => None,
        Err(ReadlineError::Interrupted) => Some(Ok(String::new())),
        outcome => Some(outcome.map_err(Into::into)),
    }))
}
