//! `cargo xtask bench`: Latimer against each configuration of the peer, taking turns.
//!
//! Turns spread a machine's changing load over all the engines, so the ratio means more than the
//! times. Each workload has new processes, so that their peak memory is that workload's.

mod chart;
mod language;
mod matmuls;
mod outcome;
mod providers;
mod serve;
mod speech;
mod summary;
mod text;
mod threads;

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::decoding::Decoding;
use summary::Summary;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder that holds the workloads' recordings and texts
    #[arg(long, value_name = "DIR", default_value = "../shared/data")]
    data: PathBuf,
    /// What to time
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "clip,clip-small,long,translate,generate,embed,process,matmuls"
    )]
    workload: Vec<Workload>,
    /// Timed runs of each engine
    #[arg(long, default_value = "5")]
    runs: NonZero<usize>,
    /// Also draw the times, in SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    decoding: Decoding,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Workload {
    /// 11 seconds of speech
    Clip,
    /// The same with whisper-small
    ClipSmall,
    /// 327 seconds of speech
    Long,
    /// 200 sentences of news, from English to German
    Translate,
    /// 128 tokens from SmolLM2-135M-Instruct, for each of 8 prompts in turn
    Generate,
    /// 1,000 sentences of news with all-MiniLM-L6-v2
    Embed,
    /// No times: how near generation, embeddings and wav2vec2 come to Transformers' results
    Agreement,
    /// Starting, loading and then `clip`
    Process,
    /// whisper-small's matmuls, against the processor's limits
    Matmuls,
    /// `clip` with each provider of large matmuls. It installs MKL and oneDNN
    Providers,
    /// `long` with one thread, with too many, and beside a busy neighbour
    Threads,
    /// `latimer serve` beside wyoming-faster-whisper, during a long file, and with 32 clients
    Serve,
    /// Short requests to `latimer serve`, behind long ones
    Fairness,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut summary = Summary::default();
    for workload in &options.workload {
        match workload {
            Workload::Clip => summary.races.push(speech::clip(options, None)?),
            Workload::ClipSmall => summary.races.push(speech::clip(options, Some("small"))?),
            Workload::Long => summary.races.push(speech::long(options)?),
            Workload::Translate => summary.races.push(text::run(options)?),
            Workload::Generate => summary.races.extend(language::generate(options)?),
            Workload::Embed => summary.races.push(language::embed(options)?),
            Workload::Agreement => language::agreement(options)?,
            Workload::Process => summary.races.push(speech::process(options)?),
            Workload::Matmuls => summary.shares.extend(matmuls::run(options)?),
            Workload::Providers => providers::run(options)?,
            Workload::Serve => serve::run(options)?,
            Workload::Fairness => serve::fairness(options)?,
            Workload::Threads => threads::run(options)?,
        }
    }
    summary.print(options);
    let draw = |path| std::fs::write(path, chart::draw(&summary.races));
    Ok(options.chart.as_ref().map_or(Ok(()), draw)?)
}

impl Options {
    fn data_file(&self, name: &str) -> Result<PathBuf> {
        let path = self.data.join(name);
        let advice = "name its folder's parent with --data";
        ensure!(path.is_file(), "{} is missing; {advice}", path.display());
        Ok(path)
    }
}
