//! The workloads of the models with a single stack.

use std::cell::Cell;
use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use super::Options;
use super::outcome::{self, Contender, Outcome};
use super::summary::Race;
use super::text::{SOURCES, first_lines};
use crate::model::{self, Format};
use crate::peers::Peer;
use crate::protocol::{Setup, Task};
use crate::python::{Packages, Python};
use crate::worker::{BUILD, Program};
use crate::{process, workspace};

const GENERATORS: [&str; 2] = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"];
const ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";
const TOKENS: usize = 128;
const PROMPTS: usize = 4;
/// The words that make about 480 of SmolLM2's tokens.
const PROMPT_WORDS: usize = 385;
const SENTENCES: usize = 1000;
/// Perplexity is measured on so many passages, of so many lines each.
const PASSAGES: [usize; 2] = [40, 8];

/// Latimer or a peer, its compute type, and what it does.
type Engine = (Option<Peer>, &'static str, Task);

/// How much speculative decoding gains depends on the text, so Latimer runs both with and without it,
/// and on several prompts.
pub(super) fn generate(options: &Options) -> Result<Vec<Race>> {
    let task = |speculates| Task::Generate { tokens: TOKENS, speculates };
    let prompts = first_lines(options, SOURCES, PROMPTS)?;
    let run = |engines: Vec<Engine>| race(options, GENERATORS[0], engines, &prompts);
    let peers = |types: &[(Peer, &'static str)]| {
        Vec::from_iter(types.iter().map(|&(peer, name)| (Some(peer), name, task(false))))
    };
    let of_8_bits = peers(&[
        (Peer::CTranslate2, "int8"),
        (Peer::CTranslate2, "float32"),
        (Peer::OpenVino, "int8"),
        (Peer::LlamaCpp, "Q8_0"),
        (Peer::LlamaCpp, "Q8_0 with flash attention"),
    ]);
    let of_4_bits =
        peers(&[(Peer::LlamaCpp, "Q4_0"), (Peer::LlamaCpp, "Q4_0 with flash attention")]);
    let ours = vec![(None, "int8", task(true)), (None, "int8", task(false))];
    let int8 = run([ours, of_8_bits].concat())?;
    let int4 = run([vec![(None, "int4", task(false))], of_4_bits].concat())?;
    let races = [
        Race::new("`generate`", &int8[0], &int8[2..]),
        Race::new("`generate`, no speculation", &int8[1], &int8[2..]),
        Race::new("The same in `int4`", &int4[0], &int4[1..]),
    ];
    Ok(races.into_iter().flatten().collect())
}

/// The time to the first token.
pub(super) fn prompt(options: &Options) -> Result<Option<Race>> {
    let text = first_lines(options, SOURCES, 100)?.join(" ");
    let prompt = Vec::from_iter(text.split(' ').take(PROMPT_WORDS)).join(" ");
    let types = [
        (None, "int8"),
        (Some(Peer::CTranslate2), "int8"),
        (Some(Peer::OpenVino), "int8"),
        (Some(Peer::OpenVino), "fp16"),
        (Some(Peer::LlamaCpp), "Q8_0 with flash attention"),
        (Some(Peer::LlamaCpp), "Q4_0 with flash attention"),
    ];
    let task = Task::Generate { tokens: 1, speculates: false };
    let engines = types.map(|(peer, name)| (peer, name, task.clone()));
    let outcomes = race(options, GENERATORS[0], engines.into(), &[prompt])?;
    Ok(Race::new("`prompt`", &outcomes[0], &outcomes[1..]))
}

/// With each engine's default type, and in 8 bits. A peer gets sentences in the order of their
/// lengths, in small batches and in large ones.
pub(super) fn embed(options: &Options) -> Result<Vec<Race>> {
    let sentences = first_lines(options, SOURCES, SENTENCES)?;
    let run = |name: &str, ours: &'static str, peers: &[(Peer, &'static str)]| {
        let task = |(batch_size, parallel)| Task::Embed { batch_size, parallel };
        let mut engines = vec![(None, ours, task((16, false)))];
        for &(peer, compute_type) in peers {
            let ways = [(16, false), (64, false), (16, true)].into_iter();
            let ways = ways.filter(|&(_, parallel)| !parallel || peer != Peer::OnnxRuntime);
            engines.extend(ways.map(|way| (Some(peer), compute_type, task(way))));
        }
        let outcomes = race(options, ENCODER, engines, &sentences)?;
        anyhow::Ok(Race::new(name, &outcomes[0], &outcomes[1..]))
    };
    let peers = [Peer::CTranslate2, Peer::OpenVino, Peer::OnnxRuntime];
    let usual = Vec::from_iter(peers.into_iter().zip(["float32", "fp32", "float32"]));
    let races = [
        run("`embed`", "auto", &usual)?,
        run("`embed` in `int8`", "int8", &peers.map(|peer| (peer, "int8")))?,
    ];
    Ok(races.into_iter().flatten().collect())
}

/// Scores passages of news with each engine, in each of its types.
pub(super) fn perplexity(options: &Options) -> Result<()> {
    let lines = first_lines(options, SOURCES, PASSAGES[0] * PASSAGES[1])?;
    let passages = Vec::from_iter(lines.chunks(PASSAGES[1]).map(|lines| lines.join(" ")));
    let ours = ["float32", "int16", "int8", "int4"].map(|name| (None, name));
    let peers = [(Peer::CTranslate2, "int8"), (Peer::LlamaCpp, "Q8_0"), (Peer::LlamaCpp, "Q4_0")];
    for model in GENERATORS {
        println!("\n| {model} | Perplexity | Rise |\n| --- | --- | --- |");
        let mut exact = None;
        for (peer, name) in ours.into_iter().chain(peers.map(|(peer, name)| (Some(peer), name))) {
            let Some(mut program) = program(options, model, (peer, name, Task::Score))? else {
                continue;
            };
            let log_probs = program.start()?.ask(&passages)?.vectors.concat();
            let sum: f64 = log_probs.iter().copied().map(f64::from).sum();
            let perplexity = (-sum / log_probs.len() as f64).exp();
            let rise = 100.0 * (perplexity / *exact.get_or_insert(perplexity) - 1.0);
            println!("| {} | {perplexity:.2} | {rise:.1}% |", program.name);
        }
    }
    Ok(())
}

pub(super) fn agreement(options: &Options) -> Result<()> {
    process::run(&mut workspace::cargo("build --quiet --release --package latimer-cli"))?;
    process::run(&mut workspace::cargo(BUILD))?;
    let program = |name| workspace::target().join(format!("release/{name}{EXE_SUFFIX}"));
    let mut script = Python::with(Packages::Converter)?.script("compare_stacks.py");
    script.env("LATIMER", program("latimer")).env("WORKER", program("latimer-worker"));
    script.arg(options.data_file(SOURCES)?).arg(options.data_file("librispeech/refs.tsv")?);
    process::run(script.args(GENERATORS).arg(ENCODER).arg(model::text(ENCODER, Format::Ct2)?))
}

/// The engine with the `usual` model, unless it is a peer that is left out.
fn program(options: &Options, usual: &str, engine: Engine) -> Result<Option<Program>> {
    let (decoding, (peer, compute_type, task)) = (&options.decoding, engine);
    let setup = |format| {
        let setup = decoding.language(usual, format, task)?;
        anyhow::Ok(Setup { compute_type: compute_type.into(), ..setup })
    };
    match peer {
        None => Program::latimer(&setup(decoding.format)?).map(Some),
        Some(peer) if !options.includes(peer) => Ok(None),
        Some(Peer::CTranslate2) => Program::peer(&setup(Format::Ct2)?).map(Some),
        Some(peer) => Program::exported(peer, &setup(Format::Hf)?).map(Some),
    }
}

/// Each text starts with the number of the request, so that no engine finds it in its KV cache.
fn race(
    options: &Options,
    model: &str,
    engines: Vec<Engine>,
    texts: &[String],
) -> Result<Vec<Outcome>> {
    let mut contenders = Vec::new();
    for engine in engines {
        let rivalry = engine.0.map(|_| "peer");
        let Some(mut program) = program(options, model, engine)? else { continue };
        let (mut worker, requests) = (program.start()?, Cell::new(0));
        let numbered = move |texts: &[String]| {
            let number = requests.replace(requests.get() + 1);
            Vec::from_iter(texts.iter().map(|text| format!("{number} {text}")))
        };
        worker.ask(numbered(&texts[..texts.len().div_ceil(8)]))?;
        let contender = Contender::new(worker, move |worker| worker.ask(numbered(texts)));
        contenders.push(Contender { rivalry, ..contender });
    }
    let outcomes = outcome::take_turns(contenders, options.runs)?;

    println!("\n{model}, on {} texts from {SOURCES}\n", texts.len());
    outcome::print_header(&["Tokens generated"]);
    for outcome in &outcomes {
        outcome.print_row(&outcomes[0], &[outcome.reply.tokens.to_string()]);
    }
    Ok(outcomes)
}
