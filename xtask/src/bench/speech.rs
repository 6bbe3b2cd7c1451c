//! The transcription workloads, against faster-whisper.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::Options;
use super::outcome::{self, Contender, Outcome, fastest};
use super::summary::Race;
use crate::decoding::{COMPUTE_TYPES, Decoding};
use crate::model::Format;
use crate::protocol::{Reply, Setup};
use crate::word_errors::WordErrors;
use crate::worker::Program;

pub(super) const CLIP: &str = "long/jfk.wav";
pub(super) const LONG: &str = "long/joined_librispeech_7312-92432.mp3";

/// With `model` in place of the chosen one.
pub(super) fn clip(options: &Options, model: Option<&str>) -> Result<Race> {
    let (decoding, file) = (options.decoding.with_model(model), options.data_file(CLIP)?);
    let outcomes = race(options, &decoding, &[false], |program| warm(options, program, &file))?;
    Ok(result(format!("`clip`, {}", decoding.speech_model()), 1.8, &outcomes))
}

pub(super) fn long(options: &Options) -> Result<Race> {
    let (decoding, file) = (&options.decoding, options.data_file(LONG)?);
    let outcomes =
        race(options, decoding, &[false, true], |program| warm(options, program, &file))?;
    let batched = &outcomes[1 + COMPUTE_TYPES.len()..];
    let leanest = batched.iter().min_by_key(|outcome| outcome.reply.peak_memory);
    let memory = leanest.map(|leanest| (1.0 / 3.0, leanest.clone()));
    Ok(Race { memory, ..result("`long`".into(), 2.2, &outcomes) })
}

/// From starting the process to its text.
pub(super) fn process(options: &Options) -> Result<Race> {
    let file = &options.data_file(CLIP)?;
    let outcomes = race(options, &options.decoding, &[false], |mut program| {
        let name = program.name.clone();
        let mut run = move || {
            let start = Instant::now();
            let mut worker = program.start()?;
            let reply = worker.transcribe(file)?;
            Ok(Reply { seconds: start.elapsed().as_secs_f64(), ..reply })
        };
        // So that every engine's files are in the system's cache.
        run()?;
        Ok(Contender { name, rivalry: None, run: Box::new(run) })
    })?;
    Ok(result("Whole process on `clip`".into(), 2.0, &outcomes))
}

/// Starts `program` and warms it up, to transcribe `file` in each turn.
pub(super) fn warm<'a>(
    options: &Options,
    mut program: Program,
    file: &'a Path,
) -> Result<Contender<'a>> {
    let mut worker = program.start()?;
    worker.transcribe(&options.data_file(CLIP)?)?;
    Ok(Contender::new(worker, move |worker| worker.transcribe(file)))
}

/// Latimer with its defaults, and then the peer in each of its `pipelines`, which are batched or not.
fn race<'a>(
    options: &Options,
    decoding: &Decoding,
    pipelines: &[bool],
    prepare: impl Fn(Program) -> Result<Contender<'a>>,
) -> Result<Vec<Outcome>> {
    let ours = decoding.speech(decoding.format, true)?;
    let mut contenders = vec![prepare(Program::latimer(&ours)?)?];
    for &batched in pipelines {
        for compute_type in COMPUTE_TYPES.map(str::to_owned) {
            let setup = Setup { compute_type, ..decoding.speech(Format::Ct2, batched)? };
            contenders
                .push(Contender { rivalry: Some("peer"), ..prepare(Program::peer(&setup)?)? });
        }
    }
    let outcomes = outcome::take_turns(contenders, options.runs)?;

    println!("\n{ours}\n");
    outcome::print_header(&["Text, against Latimer's"]);
    for outcome in &outcomes {
        let texts = (&outcomes[0].reply.text, &outcome.reply.text);
        outcome.print_row(&[match texts.0 == texts.1 {
            true => "identical".to_owned(),
            false => format!("differs; when normalised, by {}", WordErrors::count([texts])?),
        }]);
    }
    Ok(outcomes)
}

fn result(workload: String, target: f64, outcomes: &[Outcome]) -> Race {
    let (ours, peer) = (outcomes[0].clone(), fastest(&outcomes[1..]).clone());
    Race { workload, ours, peer, target, memory: None }
}
