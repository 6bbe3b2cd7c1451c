//! The workloads of the models with a single stack, against CTranslate2.

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use super::Options;
use super::outcome::{self, Contender, Outcome, fastest};
use super::summary::Race;
use super::text::{SOURCES, first_lines};
use crate::decoding::COMPUTE_TYPES;
use crate::model::{self, Format};
use crate::protocol::{Setup, Task};
use crate::python::{Packages, Python};
use crate::worker::{BUILD, Program};
use crate::{process, workspace};

const GENERATORS: [&str; 2] = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"];
const ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";
const TOKENS: usize = 128;
const PROMPTS: usize = 8;
const SENTENCES: usize = 1000;

/// How much speculative decoding gains depends on the text, so Latimer runs both with and without it,
/// and on several prompts.
pub(super) fn generate(options: &Options) -> Result<Vec<Race>> {
    let tasks = [true, false].map(|speculates| Task::Generate { tokens: TOKENS, speculates });
    let prompts = first_lines(options, SOURCES, PROMPTS)?;
    let outcomes = race(options, GENERATORS[0], [&tasks, &tasks[..1]], &prompts, PROMPTS * TOKENS)?;
    let peer = fastest(&outcomes[2..]);
    let race = |(ours, name): (&Outcome, &str)| Race {
        workload: name.into(),
        ours: ours.clone(),
        peer: peer.clone(),
        target: 2.5,
        memory: Some((0.5, peer.clone())),
    };
    Ok(outcomes.iter().zip(["`generate`", "`generate`, without speculation"]).map(race).collect())
}

/// The peer gets sentences in the order of their lengths, in small batches and in large ones.
pub(super) fn embed(options: &Options) -> Result<Race> {
    let tasks = [(16, false), (64, false), (16, true)]
        .map(|(batch_size, parallel)| Task::Embed { batch_size, parallel });
    let outcomes = race(
        options,
        ENCODER,
        [&tasks[..1], &tasks],
        &first_lines(options, SOURCES, SENTENCES)?,
        SENTENCES,
    )?;
    let (ours, peer) = (outcomes[0].clone(), fastest(&outcomes[1..]).clone());
    Ok(Race { workload: "`embed`".into(), ours, target: 1.3, memory: None, peer })
}

pub(super) fn agreement(options: &Options) -> Result<()> {
    process::run(&mut workspace::cargo("build --quiet --release --package latimer-cli"))?;
    process::run(&mut workspace::cargo(BUILD))?;
    let program = |name| workspace::target().join(format!("release/{name}{EXE_SUFFIX}"));
    let mut script = Python::with(Packages::Converter)?.script("compare_stacks.py");
    script.env("LATIMER", program("latimer")).env("WORKER", program("latimer-worker"));
    script.arg(options.data_file(SOURCES)?).arg(options.data_file("librispeech/refs.tsv")?);
    for id in GENERATORS.into_iter().chain([ENCODER]) {
        script.arg(id).arg(model::text(id, Format::Ct2)?);
    }
    process::run(&mut script)
}

/// Latimer with each of its tasks, and then the peer with each of its own in each compute type. A
/// request is `texts`, and counts as so many `units`.
fn race(
    options: &Options,
    model: &str,
    [own, theirs]: [&[Task]; 2],
    texts: &[String],
    units: usize,
) -> Result<Vec<Outcome>> {
    let warm = |mut program: Program| {
        let mut worker = program.start()?;
        worker.ask(&texts[..texts.len().div_ceil(32)])?;
        anyhow::Ok(Contender::new(worker, move |worker| worker.ask(texts)))
    };
    let (decoding, mut contenders) = (&options.decoding, Vec::new());
    let ours = decoding.language(model, decoding.format, own[0].clone())?;
    for task in own.iter().cloned() {
        contenders.push(warm(Program::latimer(&Setup { task, ..ours.clone() })?)?);
    }
    for task in theirs {
        for compute_type in COMPUTE_TYPES.map(str::to_owned) {
            let setup =
                Setup { compute_type, ..decoding.language(model, Format::Ct2, task.clone())? };
            let mut contender =
                Contender { rivalry: Some("peer"), ..warm(Program::peer(&setup)?)? };
            if let Task::Embed { batch_size, .. } = task {
                contender.name += &format!(", batch {batch_size}");
            }
            contenders.push(contender);
        }
    }
    let outcomes = outcome::take_turns(contenders, options.runs)?;

    println!("\n{} lines of {SOURCES}, {ours}\n", texts.len());
    outcome::print_header(&["Each second"]);
    for outcome in &outcomes {
        outcome.print_row(&[format!("{:.0}", units as f64 / outcome.timings.median)]);
    }
    Ok(outcomes)
}
