//! The table that ends a benchmark: each figure beside its target.

use super::Options;
use super::outcome::Outcome;
use crate::machine;

#[derive(Default)]
pub(super) struct Summary {
    pub(super) races: Vec<Race>,
    pub(super) shares: Vec<Share>,
}

/// Latimer against the peer's fastest configuration.
pub(super) struct Race {
    pub(super) workload: String,
    pub(super) ours: Outcome,
    pub(super) peer: Outcome,
    /// How many times as fast Latimer should be.
    pub(super) target: f64,
    /// The most of a configuration's memory that Latimer should take, if there is such a target.
    pub(super) memory: Option<(f64, Outcome)>,
}

/// How near some ops come to the processor's limit, in percent.
pub(super) struct Share {
    pub(super) ops: &'static str,
    /// The median of each shape.
    pub(super) shapes: Vec<f64>,
    pub(super) target: f64,
}

impl Race {
    pub(super) fn ratio(&self) -> f64 {
        self.peer.timings.median / self.ours.timings.median
    }
}

impl Summary {
    pub(super) fn print(&self, options: &Options) {
        if self.races.is_empty() && self.shares.is_empty() {
            return;
        }
        println!("\n{}, {} runs\n", machine::processor(), options.runs);
        println!("| Workload | Latimer | The peer's fastest | Result | Target |");
        println!("|{}", " --- |".repeat(5));
        for race @ Race { workload, ours, peer, target, memory } in &self.races {
            let (mut result, mut goal) =
                (format!("{:.2} times", race.ratio()), format!("{target}"));
            if let Some((most, other)) = memory
                && let Some((used, theirs)) = ours.reply.peak_memory.zip(other.reply.peak_memory)
            {
                result += &format!(", {:.2} of the memory", used as f64 / theirs as f64);
                goal += &format!(", {most:.2}");
            }
            let (ours, name, peer) = (ours.figures(), &peer.name, peer.figures());
            println!("| {workload} | {ours} | {peer}; {name} | {result} | {goal} |");
        }
        for Share { ops, shapes, target } in &self.shares {
            let [least, most] =
                [f64::min, f64::max].map(|pick| shapes.iter().copied().fold(f64::NAN, pick));
            println!("| {ops} | | | {least:.0}% to {most:.0}% of the limit | {target}% |");
        }
    }
}
