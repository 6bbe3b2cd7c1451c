//! The commands `latimer` and `ct2-translator`. This library exists so that they can share code.

#![forbid(unsafe_code)]

mod align;
mod bench;
mod convert;
mod ct2_translator;
mod doctor;
mod embed;
mod generate;
mod interrupt;
mod layout;
mod lines;
mod linewise;
mod model;
mod options;
mod output;
mod paths;
mod pipeline;
mod render;
mod serve;
mod terminal;
mod transcribe;
mod translate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Fast inference for speech and Transformer models, on CPUs and GPUs.
#[derive(Parser)]
#[command(name = "latimer", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write down the speech in recordings
    Transcribe(Box<transcribe::Arguments>),
    /// Find when each word of a known text is spoken
    Align(Box<align::Arguments>),
    /// Write a saved JSON transcript in any format
    Render(render::Arguments),
    /// Translate plain text line by line, or a file of subtitles
    Translate(translate::Arguments),
    /// Continue text, or answer it, with a language model
    Generate(generate::Arguments),
    /// Turn each line of text into a vector
    Embed(embed::Arguments),
    /// Serve Home Assistant over Wyoming, and OpenAI's API over HTTP
    Serve(Box<serve::Arguments>),
    /// Write a model in CTranslate2's format
    Convert(convert::Arguments),
    /// Time a model on a fixed amount of work
    Bench(bench::Arguments),
    /// List the devices and libraries that Latimer finds, or test a device
    Doctor(doctor::Arguments),
}

#[doc(hidden)]
pub fn latimer() -> ExitCode {
    terminal::run(transcribe::respell(std::env::args_os()), |cli: Cli| match cli.command {
        Command::Transcribe(arguments) => transcribe::run(&arguments),
        Command::Align(arguments) => align::run(&arguments),
        Command::Render(arguments) => render::run(&arguments),
        Command::Translate(arguments) => translate::run(&arguments),
        Command::Generate(arguments) => generate::run(&arguments),
        Command::Embed(arguments) => embed::run(&arguments),
        Command::Serve(arguments) => serve::run(*arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
    })
}

#[doc(hidden)]
pub fn ct2_translator() -> ExitCode {
    terminal::run(std::env::args_os(), ct2_translator::run)
}
