//! The commands `latimer` and `ct2-translator`. The Python package runs the first from this library too.

#![forbid(unsafe_code)]

mod align;
mod bench;
mod convert;
mod ct2_translator;
mod doctor;
mod embed;
mod generate;
mod help;
mod interrupt;
mod layout;
mod lines;
mod linewise;
mod model;
mod models;
mod options;
mod output;
mod paths;
mod pipeline;
mod render;
mod rerank;
mod serve;
mod terminal;
mod transcribe;
mod translate;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Fast inference for speech and Transformer models, on CPUs and GPUs.
#[derive(Parser)]
#[command(name = "latimer", version, mut_subcommands = help::shorten)]
struct Cli {
    /// Print only results, warnings and errors
    #[arg(long, short, global = true)]
    quiet: bool,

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
    /// Order lines of text by how well they answer a query
    Rerank(rerank::Arguments),
    /// Serve Home Assistant over Wyoming, and OpenAI's API over HTTP
    Serve(Box<serve::Arguments>),
    /// Write a model in CTranslate2's format
    Convert(convert::Arguments),
    /// Time a model on a fixed amount of work
    Bench(bench::Arguments),
    /// List the devices and libraries that Latimer finds, or test a device
    Doctor(doctor::Arguments),
    /// List, download or remove models
    Models(models::Arguments),
    /// Print a shell's completions
    Completions(help::Completions),
    /// Write the manual pages
    Man(help::Pages),
}

#[doc(hidden)]
pub fn latimer(command_line: impl Iterator<Item = OsString>) -> ExitCode {
    terminal::run(transcribe::respell(command_line), |cli: Cli| {
        if cli.quiet {
            terminal::be_quiet();
        }
        run(cli.command)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Transcribe(arguments) => transcribe::run(&arguments),
        Command::Align(arguments) => align::run(&arguments),
        Command::Render(arguments) => render::run(&arguments),
        Command::Translate(arguments) => translate::run(&arguments),
        Command::Generate(arguments) => generate::run(&arguments),
        Command::Embed(arguments) => embed::run(&arguments),
        Command::Rerank(arguments) => rerank::run(&arguments),
        Command::Serve(arguments) => serve::run(*arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Models(arguments) => models::run(&arguments),
        Command::Completions(arguments) => help::completions(&arguments, Cli::command()),
        Command::Man(arguments) => help::pages(&arguments, Cli::command()),
    }
}

#[doc(hidden)]
pub fn ct2_translator(command_line: impl Iterator<Item = OsString>) -> ExitCode {
    terminal::run(command_line, ct2_translator::run)
}
