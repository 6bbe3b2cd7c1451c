//! `latimer bench`.

use std::path::PathBuf;
use std::process::ExitCode;

use latimer::{BenchOptions, Benchmark};
use serde::Serialize;

use crate::model::LoadArguments;
use crate::output::Output;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// A Whisper, Parakeet, translation or decoder-only model: a directory, a hub id, or a name such as base
    #[arg(long)]
    model: PathBuf,

    /// Inputs that run together: 30 seconds of speech each, or 32 tokens of text
    #[arg(long, value_name = "B", default_value_t = 1)]
    batch_size: usize,

    /// Hypotheses for each input
    #[arg(long, value_name = "K", default_value_t = 5)]
    beam_size: usize,

    /// Tokens to decode, whatever the model says
    #[arg(long, value_name = "N", default_value_t = 100)]
    tokens: usize,

    /// Timed runs, after one that warms up
    #[arg(long, value_name = "N", default_value_t = 3)]
    runs: usize,

    /// Also print the time of each op
    #[arg(long)]
    profile: bool,

    /// Print JSON, which always has the profile
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    load: LoadArguments,
}

#[derive(Serialize)]
struct Report {
    batch_size: usize,
    beam_size: usize,
    tokens: usize,
    peak_memory_mb: Option<f64>,
    #[serde(flatten)]
    times: Benchmark,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let &Arguments { batch_size, beam_size, tokens, runs, .. } = arguments;
    let options = BenchOptions::default().batch_size(batch_size).beam_size(beam_size);
    let options = options.tokens(tokens).runs(runs);
    let times = latimer::bench(&arguments.model, &arguments.load.options(), &options)?;
    let peak_memory_mb = peak_memory().map(|bytes| bytes as f64 / 1e6);
    let report = Report { batch_size, beam_size, tokens, peak_memory_mb, times };
    Output::Stdout.write(&match (arguments.json, arguments.profile) {
        (true, _) => serde_json::to_string(&report)? + "\n",
        (false, true) => format!("{}\n{}\n", report.text(), report.times.profile),
        (false, false) => report.text(),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Report {
    fn text(&self) -> String {
        let Self { batch_size, beam_size, tokens, peak_memory_mb, times } = self;
        let Benchmark { device, compute_type, load_ms, encode_ms, step_ms, .. } = times;
        let memory = peak_memory_mb.map_or("unknown".into(), |size| format!("{size:.0}"));
        format!(
            "{device} in {compute_type}, batch {batch_size}, beam {beam_size}, {tokens} tokens\n\
             load_ms        {load_ms:10.1}\n\
             encode_ms      {encode_ms:10.2}\n\
             step_ms        {step_ms:10.3}\n\
             peak_memory_mb {memory:>10}\n"
        )
    }
}

/// The most resident memory that this process has had, in bytes. `getrusage` would count that of
/// the program which started it.
#[cfg(target_os = "linux")]
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

#[cfg(windows)]
fn peak_memory() -> Option<u64> {
    let counters = winsafe::HPROCESS::GetCurrentProcess().GetProcessMemoryInfo().ok()?;
    Some(counters.PeakWorkingSetSize as u64)
}

#[cfg(not(any(target_os = "linux", windows)))]
fn peak_memory() -> Option<u64> {
    None
}
