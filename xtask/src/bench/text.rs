//! The translation workload, against CTranslate2.

use std::fs;

use anyhow::Result;

use super::Options;
use super::outcome::{self, Contender, Outcome};
use super::summary::Race;
use crate::decoding::{COMPUTE_TYPES, Decoding};
use crate::model::Format;
use crate::peers::Peer;
use crate::process;
use crate::protocol::{Setup, Task};
use crate::python::{Packages, Python};
use crate::worker::Program;

pub(super) const SOURCES: &str = "wmt/newstest2014.en-de.en";
const REFERENCES: &str = "wmt/newstest2014.en-de.de";
const LINES: usize = 200;
const WARM_UP_LINES: usize = 8;

/// Latimer, and then the peer in each compute type, with both uses of its threads.
pub(super) fn run(options: &Options) -> Result<Option<Race>> {
    let (sources, references) =
        (&first_lines(options, SOURCES, LINES)?, first_lines(options, REFERENCES, LINES)?);
    let warm = |mut program: Program| {
        let mut worker = program.start()?;
        worker.ask(&sources[..WARM_UP_LINES.min(sources.len())])?;
        anyhow::Ok(Contender::new(worker, move |worker| worker.ask(sources)))
    };
    let decoding = &options.decoding;
    let ours = setup(decoding, decoding.format, false)?;
    let mut contenders = vec![warm(Program::latimer(&ours)?)?];
    for parallel in [false, true].into_iter().filter(|_| options.includes(Peer::CTranslate2)) {
        for compute_type in COMPUTE_TYPES.map(str::to_owned) {
            let setup = Setup { compute_type, ..setup(decoding, Format::Ct2, parallel)? };
            contenders.push(Contender { rivalry: Some("peer"), ..warm(Program::peer(&setup)?)? });
        }
    }
    let outcomes = outcome::take_turns(contenders, options.runs)?;

    println!("\n{} lines of {SOURCES}, {ours}\n", sources.len());
    outcome::print_header(&["Tokens", "Tokens/s", "BLEU"]);
    for outcome in &outcomes {
        let tokens = outcome.reply.tokens;
        let rate = tokens as f64 / outcome.timings.median;
        let bleu = bleu(outcome, &references)?;
        outcome.print_row(
            &outcomes[0],
            &[tokens.to_string(), format!("{rate:.0}"), format!("{bleu:.2}")],
        );
    }
    Ok(Race::new("`translate`", &outcomes[0], &outcomes[1..]))
}

pub(super) fn first_lines(options: &Options, name: &str, count: usize) -> Result<Vec<String>> {
    let text = fs::read_to_string(options.data_file(name)?)?;
    Ok(text.lines().take(count).map(str::to_owned).collect())
}

fn setup(decoding: &Decoding, format: Format, parallel: bool) -> Result<Setup> {
    let source_prefix = "translate English to German: ".to_owned();
    decoding
        .text(format, Task::Translate { source_prefix, batch_size: 32, max_length: 256, parallel })
}

fn bleu(outcome: &Outcome, references: &[String]) -> Result<f64> {
    let hypotheses: Vec<&str> = outcome.reply.text.split('\n').collect();
    let input = serde_json::to_vec(&(hypotheses, references))?;
    let mut script = Python::with(Packages::Peer)?.script("bleu.py");
    Ok(serde_json::from_slice(&process::filter(&mut script, &input)?)?)
}
