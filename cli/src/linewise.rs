//! What the commands that answer each line of a text have in common.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use latimer::ComputeType;

use crate::lines::Lines;
use crate::output::Output;
use crate::{pipeline, terminal};

#[derive(clap::Args)]
pub(crate) struct Files {
    /// The lines to read, in UTF-8 [default: standard input]
    #[arg(long, value_name = "FILE")]
    src: Option<PathBuf>,

    /// Where to write the results [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Files {
    /// Also checks where the results are to go, before a model is downloaded.
    pub(crate) fn lines(&self) -> Result<Lines> {
        Output::check(self.out.as_deref())?;
        Lines::open(self.src.as_deref())
    }

    /// Whether the input is a terminal.
    pub(crate) fn is_typed(&self) -> bool {
        self.src.is_none() && io::stdin().is_terminal()
    }

    /// Whether the input's name has one of these `extensions`.
    pub(crate) fn src_is(&self, extensions: &[&str]) -> bool {
        has_extension(self.src.as_deref(), extensions)
    }

    /// The same for the output.
    pub(crate) fn out_is(&self, extensions: &[&str]) -> bool {
        has_extension(self.out.as_deref(), extensions)
    }

    /// Also says where the model runs, now that nothing else can fail.
    pub(crate) fn output(&self, device: &str, compute_type: ComputeType) -> Result<Output> {
        let out = Output::open(self.out.as_deref(), &[self.src.as_deref()]);
        out.inspect(|_| announce(device, compute_type))
    }

    /// The same for results that can stand in for the text, and so may replace it.
    pub(crate) fn output_in_place(
        &self,
        device: &str,
        compute_type: ComputeType,
    ) -> Result<Output> {
        let out = Output::in_place(self.out.as_deref(), &[self.src.as_deref()]);
        out.inspect(|_| announce(device, compute_type))
    }
}

fn has_extension(path: Option<&Path>, extensions: &[&str]) -> bool {
    path.and_then(Path::extension)
        .is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

fn announce(device: &str, compute_type: ComputeType) {
    terminal::note(format_args!("Using {device} in {compute_type}"));
}

/// Calls `submit` with each line and its number, at most `window` lines ahead of `finish`. That is
/// given each request in order, and the words for its line's place.
pub(crate) fn answer<T: Send + 'static>(
    lines: Lines,
    window: usize,
    submit: impl Fn(&str, u64) -> latimer::Result<T> + Send + 'static,
    mut finish: impl FnMut(T, &str) -> Result<()>,
) -> Result<()> {
    let bar = lines.size().map(|size| terminal::bar(size, "{wide_bar} {percent}%, {eta} left"));
    let name = lines.name().to_owned();
    let requests = lines.map(move |line| {
        let line = line?;
        let place = format!("{name}, line {}", line.number);
        let request = line.text().and_then(|text| Ok(submit(text, line.number)?));
        Ok((request.with_context(|| place.clone())?, place, line.end))
    });
    pipeline::run(requests, Some(window), |(request, place, end)| {
        finish(request, &place)?;
        bar.iter().for_each(|bar| bar.set_position(end));
        Ok(())
    })
}
