//! The rate of each shape of whisper-small's matmuls, against limits measured in the same run.

use anyhow::Result;

use super::Options;
use super::summary::Share;
use crate::protocol::{Matmul, Setup, Task};
use crate::timings::Timings;
use crate::worker::Program;

pub(super) fn run(options: &Options) -> Result<[Share; 2]> {
    let decoding = options.decoding.with_model(Some("small"));
    let setup = Setup { task: Task::Matmuls, ..decoding.speech(decoding.format, true)? };
    let mut worker = Program::latimer(&setup)?.start()?;
    let mut matmuls: Vec<Matmul> = Vec::new();
    for _ in 0..options.runs.get() {
        matmuls.extend(worker.ask(())?.matmuls);
    }
    matmuls.sort_by_key(|matmul| (matmul.is_step, matmul.name.clone()));

    println!("\nMatmuls in {}, {setup}\n", setup.compute_type);
    println!("| Matmul | GMAC/s | Peak | GB/s | Bandwidth | Share of the limit (range) |");
    println!("|{}", " --- |".repeat(6));
    let mut shares =
        ["Large matmuls", "Decode-step matmuls"].map(|ops| Share { ops, shapes: Vec::new() });
    for runs in matmuls.chunk_by(|a, b| (a.is_step, &a.name) == (b.is_step, &b.name)) {
        let of = |figure: fn(&Matmul) -> f64| Timings::of(runs.iter().map(figure));
        let rates = [
            of(|run| run.gmac_per_s),
            of(|run| run.peak),
            of(|run| run.gb_per_s),
            of(|run| run.bandwidth),
        ];
        let Timings { median, least, most } =
            of(|run| 100.0 * f64::max(run.gmac_per_s / run.peak, run.gb_per_s / run.bandwidth));
        let (stage, name) = (if runs[0].is_step { "Step" } else { "Encoder" }, &runs[0].name);
        let rates = rates.map(|rate| format!("{:.1}", rate.median)).join(" | ");
        println!("| {stage}, {name} | {rates} | {median:.0}% ({least:.0} to {most:.0}) |");
        shares[usize::from(runs[0].is_step)].shapes.push(median);
    }
    Ok(shares)
}
