//! Short help with examples, completions for shells, and manual pages.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Arg, Command};
use clap_complete::Shell;

use crate::output::Output;

/// A command, the flags that `-h` shows, and its examples. The other commands show all their flags.
const SHORT: [(&str, &str, &[&str]); 8] = [
    (
        "transcribe",
        "model language task output-format output-dir skip-existing microphone speakers hotwords device",
        &[
            "interview.m4a",
            "-m parakeet -f srt,txt -o out --skip-existing archive/",
            "--speakers auto -f md meeting.mp4",
            "--microphone",
        ],
    ),
    (
        "align",
        "text model language output-format output-dir device",
        &["--text script.txt -f srt interview.m4a"],
    ),
    ("render", "output-format out speaker-names replace", &["interview.json --out interview.srt"]),
    (
        "translate",
        "model source-lang target-lang src out device",
        &["-m google-t5/t5-small --source-lang en --target-lang de --src notes.txt"],
    ),
    (
        "generate",
        "model prompt chat system max-length temperature src out device",
        &["-m HuggingFaceTB/SmolLM2-135M-Instruct --chat"],
    ),
    (
        "embed",
        "model src out device",
        &["-m sentence-transformers/all-MiniLM-L6-v2 --src sentences.txt"],
    ),
    (
        "rerank",
        "model query top src out device",
        &["-m cross-encoder/ms-marco-MiniLM-L6-v2 --query ferries --src sentences.txt"],
    ),
    (
        "serve",
        "model other-models language http uri api-key translation-model generation-model embedding-model reranking-model device",
        &["-m base", "-m parakeet -l en --uri tcp://0.0.0.0:10300 --zeroconf"],
    ),
];

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell to print completions for
    shell: Shell,
}

#[derive(clap::Args)]
pub(crate) struct Pages {
    /// The folder to write them to, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

/// Gives `command` the short flags that all share, and a short help.
pub(crate) fn shorten(command: Command) -> Command {
    let command = command.mut_args(|flag| match flag.get_long() {
        Some("model") => flag.short('m'),
        Some("language") => flag.short('l'),
        _ => flag,
    });
    let Some(&(name, shown, examples)) =
        SHORT.iter().find(|(name, ..)| *name == command.get_name())
    else {
        return command;
    };
    let is_rare =
        |flag: &Arg| flag.get_long().is_some_and(|long| !shown.split(' ').any(|one| one == long));
    let examples =
        String::from_iter(examples.iter().map(|flags| format!("\n  latimer {name} {flags}")));
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    command
        .mut_args(|flag| if is_rare(&flag) { flag.hide_short_help(true) } else { flag })
        .after_help(format!("Examples:{examples}\n\n`latimer {name} --help` lists every flag."))
        .after_long_help(format!("{notes}Examples:{examples}"))
}

pub(crate) fn completions(
    Completions { shell }: &Completions,
    mut root: Command,
) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut root, "latimer", &mut script);
    Output::Stdout.write(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}

pub(crate) fn pages(Pages { directory }: &Pages, root: Command) -> Result<ExitCode> {
    // clap_mangen does not describe a flag that the short help hides.
    let root = root.mut_subcommands(|command| command.mut_args(|flag| flag.hide_short_help(false)));
    let written =
        std::fs::create_dir_all(directory).and_then(|()| clap_mangen::generate_to(root, directory));
    written
        .with_context(|| format!("cannot write to {}", directory.display()))
        .map(|()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::Cli;

    #[test]
    fn short_helps_name_real_flags_and_their_examples_parse() {
        Cli::command().debug_assert();
        for (name, shown, examples) in SHORT {
            let help = Cli::command().find_subcommand_mut(name).unwrap().render_help().to_string();
            assert!(help.lines().count() < 40, "{help}");
            for flag in shown.split(' ') {
                assert!(help.contains(&format!(" --{flag}")), "{name} lacks --{flag}");
            }
            for example in examples {
                let words = ["latimer", name].into_iter().chain(example.split(' '));
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
