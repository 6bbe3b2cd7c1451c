//! `latimer doctor`.

mod anonymous;
mod report;
mod sample;
mod system;
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use latimer::doctor::{self, Driver, Machine, SelfTest};
use latimer::{Device, LoadOptions};
use serde::Serialize;

use crate::model::LoadArguments;
use crate::output::Output;
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Also check every op against a reference, on the chosen device and in each compute type
    #[arg(long)]
    self_test: bool,

    /// Run the self-test, transcribe a sample, and write all that a bug report needs to one file,
    /// without your user name or home folder
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "latimer-report.txt", conflicts_with = "json")]
    report: Option<PathBuf>,

    /// The speech model that transcribes the report's sample
    #[arg(long, default_value = "tiny", requires = "report")]
    model: PathBuf,

    #[command(flatten, next_help_heading = "For --self-test and --report")]
    load: LoadArguments,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    machine: &'a Machine,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    self_tests: &'a Vec<SelfTest>,
}

/// Only a self-test can fail. The survey is printed even then, since it shows the cause.
pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    if let Some(path) = &arguments.report {
        return write_report(path, arguments);
    }
    let (machine, mut out) = (Machine::survey(), Output::Stdout);
    if !arguments.json {
        // At once, in case a faulty driver ends the process during the test.
        out.write(&text::Survey(&machine).to_string())?;
    }
    // A card that fails to open has failed the test, so the CPU must not stand in for it.
    let has_card = |driver: &&Driver| driver.gpus.iter().any(|gpu| !gpu.slower_than_cpu);
    let options = match (arguments.load.device(), machine.drivers.iter().rfind(has_card)) {
        (Device::Auto, Some(driver)) if arguments.load.suits_gpu() => {
            arguments.load.options().device(driver.device)
        }
        _ => arguments.load.options(),
    };
    let (self_tests, failure) = match arguments.self_test.then(|| test(&options)) {
        None => (Vec::new(), None),
        Some(Ok(tests)) => (tests, None),
        Some(Err(error)) => (Vec::new(), Some(error)),
    };
    if arguments.json {
        let json = Json { machine: &machine, self_tests: &self_tests };
        out.write(&(serde_json::to_string_pretty(&json)? + "\n"))?;
    } else {
        self_tests.iter().try_for_each(|test| out.write(&text::Test(test).to_string()))?;
    }
    failure.map_or(Ok(()), Err)?;
    anyhow::ensure!(
        self_tests.iter().all(SelfTest::passed),
        "the self-test failed; `latimer doctor --report` writes a file for a bug report"
    );
    Ok(ExitCode::SUCCESS)
}

fn write_report(path: &Path, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let verdict = report::write(path, &arguments.model, &arguments.load)?;
    let passed = verdict != report::Verdict::Failed;
    anyhow::ensure!(passed, "some checks failed; for a bug report, attach {}", path.display());
    terminal::note(format_args!("{verdict}. The report is {}", path.display()));
    Ok(ExitCode::SUCCESS)
}

fn test(options: &LoadOptions) -> latimer::Result<Vec<SelfTest>> {
    let bar = terminal::bar(0, "{spinner} Self-test: {pos} cases, the last {wide_msg}");
    doctor::self_test(options, |case| {
        bar.set_message(case.name.clone());
        bar.inc(1);
    })
}
