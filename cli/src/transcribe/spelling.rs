//! openai-whisper's way of writing flags: `--word_timestamps True`, `--logprob_threshold None`.

use std::ffi::OsString;
use std::str::FromStr;

use clap::{Arg, Args, Command};

/// The value of a flag that is on or off.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Switch(pub bool);

impl FromStr for Switch {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_lowercase().as_str() {
            "on" | "true" => Ok(Self(true)),
            "off" | "false" => Ok(Self(false)),
            _ => Err("choose on or off"),
        }
    }
}

/// `arguments` with underscores in the names of `transcribe`'s flags changed to hyphens, and each
/// switch joined to the value after it, if it has one.
pub(crate) fn respell(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let command = super::Arguments::augment_args(Command::new("transcribe"));
    let find = |name: &str| {
        let is_named = |flag: &&Arg| {
            flag.get_long()
                .into_iter()
                .chain(flag.get_all_aliases().unwrap_or_default())
                .any(|own| own == name)
        };
        command.get_arguments().find(is_named)
    };
    let mut arguments = arguments.peekable();
    let mut respelt: Vec<OsString> = arguments.by_ref().take(2).collect();
    let transcribing = respelt.get(1).is_some_and(|word| word == "transcribe");
    while let Some(argument) = arguments.next_if(|argument| transcribing && argument != "--") {
        let long = argument.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let (name, value) = long.split_at(long.find('=').unwrap_or(long.len()));
        let name = name.replace('_', "-");
        let Some(flag) = find(&name) else {
            respelt.push(argument);
            continue;
        };
        let is_switch =
            |next: &OsString| next.to_str().is_some_and(|word| word.parse::<Switch>().is_ok());
        let joined = arguments
            .next_if(|next| flag.is_require_equals_set() && value.is_empty() && is_switch(next));
        respelt.push(match joined {
            Some(value) => format!("--{name}={}", value.display()).into(),
            None => format!("--{name}{value}").into(),
        });
    }
    respelt.into_iter().chain(arguments)
}
