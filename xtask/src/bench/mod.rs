//! `cargo xtask bench`: Latimer against each configuration of its peers, taking turns.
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
use crate::peers::Peer;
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
        default_value = "clip,greedy,clip-small,long,translate,generate,prompt,embed,process,matmuls"
    )]
    workload: Vec<Workload>,
    /// What to compare with
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "ctranslate2,openvino,onnxruntime,llamacpp"
    )]
    peers: Vec<Peer>,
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
    /// The same with greedy search
    Greedy,
    /// `clip` with whisper-small
    ClipSmall,
    /// 327 seconds of speech
    Long,
    /// 200 sentences of news, from English to German
    Translate,
    /// 128 tokens from SmolLM2-135M-Instruct, for each of 4 prompts in turn
    Generate,
    /// Its first token after a prompt of about 480
    Prompt,
    /// 1,000 sentences of news with all-MiniLM-L6-v2
    Embed,
    /// No times: how near generation, embeddings and wav2vec2 come to Transformers' results
    Agreement,
    /// No times: the perplexity of SmolLM2 and gpt2 in each compute type
    Perplexity,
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
    let (mut summary, decoding) = (Summary::default(), &options.decoding);
    for workload in &options.workload {
        match workload {
            Workload::Clip => summary.races.extend(speech::clip(options, "`clip`", decoding)?),
            Workload::Greedy => {
                summary.races.extend(speech::clip(options, "`greedy`", &decoding.greedy())?);
            }
            Workload::ClipSmall => {
                let small = decoding.with_model(Some("small"));
                summary.races.extend(speech::clip(options, "`clip-small`", &small)?);
            }
            Workload::Long => summary.races.extend(speech::long(options)?),
            Workload::Translate => summary.races.extend(text::run(options)?),
            Workload::Generate => summary.races.extend(language::generate(options)?),
            Workload::Prompt => summary.races.extend(language::prompt(options)?),
            Workload::Embed => summary.races.extend(language::embed(options)?),
            Workload::Agreement => language::agreement(options)?,
            Workload::Perplexity => language::perplexity(options)?,
            Workload::Process => summary.races.extend(speech::process(options)?),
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
    /// ONNX Runtime cannot be kept to AVX2.
    fn includes(&self, peer: Peer) -> bool {
        self.peers.contains(&peer) && !(self.decoding.avx2 && peer == Peer::OnnxRuntime)
    }

    fn data_file(&self, name: &str) -> Result<PathBuf> {
        let path = self.data.join(name);
        let advice = "name its folder's parent with --data";
        ensure!(path.is_file(), "{} is missing; {advice}", path.display());
        Ok(path)
    }
}
