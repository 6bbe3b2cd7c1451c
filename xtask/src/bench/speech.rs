//! The transcription workloads, against faster-whisper and OpenVINO GenAI.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::Options;
use super::outcome::{self, Contender, Outcome};
use super::summary::Race;
use crate::decoding::{COMPUTE_TYPES, Decoding};
use crate::model::Format;
use crate::peers::Peer;
use crate::protocol::{Reply, Setup};
use crate::word_errors::WordErrors;
use crate::worker::Program;

pub(super) const CLIP: &str = "long/jfk.wav";
pub(super) const LONG: &str = "long/joined_librispeech_7312-92432.mp3";

pub(super) fn clip(options: &Options, name: &str, decoding: &Decoding) -> Result<Option<Race>> {
    let file = options.data_file(CLIP)?;
    let outcomes = race(options, decoding, &[false], |program| warm(options, program, &file))?;
    Ok(Race::new(name, &outcomes[0], &outcomes[1..]))
}

pub(super) fn long(options: &Options) -> Result<Option<Race>> {
    let (decoding, file) = (&options.decoding, options.data_file(LONG)?);
    let outcomes =
        race(options, decoding, &[false, true], |program| warm(options, program, &file))?;
    Ok(Race::new("`long`", &outcomes[0], &outcomes[1..]))
}

/// From starting the process to its text.
pub(super) fn process(options: &Options) -> Result<Option<Race>> {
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
    Ok(Race::new("`process`", &outcomes[0], &outcomes[1..]))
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

/// Latimer with its defaults, faster-whisper in each of its `pipelines`, which are batched or not,
/// and OpenVINO.
fn race<'a>(
    options: &Options,
    decoding: &Decoding,
    pipelines: &[bool],
    prepare: impl Fn(Program) -> Result<Contender<'a>>,
) -> Result<Vec<Outcome>> {
    let ours = decoding.speech(decoding.format, true)?;
    let mut contenders = vec![prepare(Program::latimer(&ours)?)?];
    for &batched in pipelines.iter().filter(|_| options.includes(Peer::CTranslate2)) {
        for compute_type in COMPUTE_TYPES.map(str::to_owned) {
            let setup = Setup { compute_type, ..decoding.speech(Format::Ct2, batched)? };
            contenders
                .push(Contender { rivalry: Some("peer"), ..prepare(Program::peer(&setup)?)? });
        }
    }
    for weights in ["int8", "fp16"].into_iter().filter(|_| options.includes(Peer::OpenVino)) {
        let setup = Setup { compute_type: weights.into(), ..decoding.speech(Format::Hf, false)? };
        let program = Program::exported(Peer::OpenVino, &setup)?;
        contenders.push(Contender { rivalry: Some("OpenVINO"), ..prepare(program)? });
    }
    let outcomes = outcome::take_turns(contenders, options.runs)?;

    println!("\n{ours}\n");
    outcome::print_header(&["Text, against Latimer's"]);
    for outcome in &outcomes {
        let texts = (&outcomes[0].reply.text, &outcome.reply.text);
        outcome.print_row(
            &outcomes[0],
            &[match texts.0 == texts.1 {
                true => "identical".to_owned(),
                false => format!("differs; when normalised, by {}", WordErrors::count([texts])?),
            }],
        );
    }
    Ok(outcomes)
}
