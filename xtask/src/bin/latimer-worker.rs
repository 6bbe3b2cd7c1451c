//! Runs Latimer on request, in a process whose memory is the engine's alone.

#![forbid(unsafe_code)]

#[path = "../protocol.rs"]
mod protocol;

use std::path::PathBuf;
use std::time::Instant;
use std::{env, io};

use anyhow::{Context, Result};
use latimer::{
    BenchOptions, ComputeType, Device, EmbedOptions, Encoder, GenerateOptions, Generator,
    LoadOptions, TranscribeOptions, Transcriber, TranslateOptions, Translator,
};
use latimer_backend_cpu::{Gemm, InstructionSet, Limits, Settings};
use latimer_engine_core::backend;
use serde::de::DeserializeOwned;

use crate::protocol::{Matmul, Reply, Setup, Task};

fn main() -> Result<()> {
    let setup = env::args().nth(1).context("this program is started by `cargo xtask`")?;
    let setup: Setup = serde_json::from_str(&setup)?;
    let loading = LoadOptions::default()
        .device(Device::Cpu)
        .compute_type(setup.compute_type.parse::<ComputeType>()?)
        .cpu_gemm(setup.gemm.as_deref().unwrap_or("auto").parse()?)
        .threads(setup.threads);
    match setup.task.clone() {
        Task::Transcribe { temperatures, language, batched, short_context, hotwords } => {
            let model = Transcriber::load_with(&setup.model, &loading)?;
            let mut options = TranscribeOptions::default();
            if model.supports("short_context") {
                options = options.beam_size(setup.beam_size).temperatures(temperatures);
                options = options.short_context(short_context);
            }
            if !hotwords.is_empty() {
                options = options.hotwords(hotwords);
            }
            if !batched {
                options = options.vad(false).batch_size(1);
            }
            if let Some(language) = &language {
                options = options.language(language.as_str());
            }
            serve(|path: PathBuf| {
                Ok(Reply {
                    text: model.transcribe(path.as_path(), &options)?.text(),
                    ..Reply::default()
                })
            })
        }
        Task::Translate { source_prefix, batch_size, max_length, .. } => {
            let translator = Translator::load_with(&setup.model, &loading)?;
            let options = TranslateOptions::default()
                .beam_size(setup.beam_size)
                .source_prefix(source_prefix.as_str())
                .split_sentences(false)
                .batch_size(batch_size)
                .max_length(max_length);
            serve(|sentences: Vec<String>| {
                let translations = translator.translate_batch(&sentences, &options)?;
                let lines = Vec::from_iter(translations.iter().map(|line| line.text.as_str()));
                let tokens = translations.iter().map(|line| line.tokens).sum();
                Ok(Reply { text: lines.join("\n"), tokens, ..Reply::default() })
            })
        }
        Task::Generate { tokens, speculates } => {
            let generator = Generator::load_with(&setup.model, &loading)?;
            let options = GenerateOptions::default()
                .guess_ahead(speculates)
                .max_length(tokens)
                .min_length(tokens);
            serve(|prompts: Vec<String>| {
                let all = prompts.iter().map(|prompt| generator.generate(prompt, &options));
                let all = all.collect::<Result<Vec<_>, _>>()?;
                let vectors =
                    all.iter().map(|each| each.tokens.iter().map(|&id| id as f32).collect());
                let tokens = all.iter().map(|each| each.tokens.len()).sum();
                Ok(Reply { vectors: vectors.collect(), tokens, ..Reply::default() })
            })
        }
        Task::Score => {
            let generator = Generator::load_with(&setup.model, &loading)?;
            serve(|texts: Vec<String>| {
                Ok(Reply { vectors: generator.score_batch(&texts)?, ..Reply::default() })
            })
        }
        Task::Embed { .. } => {
            let encoder = Encoder::load_with(&setup.model, &loading)?;
            serve(|texts: Vec<String>| {
                let all = encoder.embed_batch(&texts, &EmbedOptions::default())?;
                Ok(Reply {
                    vectors: all.rows().into_iter().map(|row| row.to_vec()).collect(),
                    ..Reply::default()
                })
            })
        }
        Task::Matmuls => {
            serve(|()| Ok(Reply { matmuls: matmuls(&setup, &loading)?, ..Reply::default() }))
        }
    }
}

/// The limits are the means of one measurement before the matmuls and one after.
fn matmuls(setup: &Setup, loading: &LoadOptions) -> Result<Vec<Matmul>> {
    let named = |set: &&InstructionSet| {
        env::var("LATIMER_CPU_ISA").is_ok_and(|name| name == set.to_string())
    };
    let settings = Settings {
        set: InstructionSet::ALL.iter().find(named).copied().unwrap_or_else(InstructionSet::best),
        gemm: Gemm::Builtin,
        compute_type: match setup.compute_type.parse()? {
            ComputeType::Int8 | ComputeType::Int4 => backend::ComputeType::Int8,
            _ => backend::ComputeType::Float32,
        },
        threads: setup.threads.try_into()?,
    };
    let options = BenchOptions::default().beam_size(setup.beam_size).tokens(20).runs(1);
    let before = Limits::measure(settings)?;
    let stages = latimer::bench(&setup.model, loading, &options)?.profile.stages;
    let after = Limits::measure(settings)?;
    let ops = stages.iter().flat_map(|stage| stage.ops.iter().map(move |op| (stage, op)));
    let matmuls = ops.filter(|(_, op)| op.name.starts_with("linear")).map(|(stage, op)| Matmul {
        is_step: stage.name == "decoder",
        name: op.name.clone(),
        gmac_per_s: op.gmac_per_s,
        peak: before.gmac_per_s.midpoint(after.gmac_per_s),
        gb_per_s: op.gb_per_s,
        bandwidth: before.gb_per_s.midpoint(after.gb_per_s),
    });
    Ok(matmuls.collect())
}

/// Times `answer` on each request.
fn serve<R: DeserializeOwned>(answer: impl Fn(R) -> Result<Reply>) -> Result<()> {
    for request in io::stdin().lines() {
        let request = serde_json::from_str(&request?)?;
        let start = Instant::now();
        let reply = answer(request)?;
        let seconds = start.elapsed().as_secs_f64();
        println!("{}", serde_json::to_string(&Reply { seconds, ..reply })?);
    }
    Ok(())
}
