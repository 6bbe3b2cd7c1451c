//! The table that ends a benchmark: Latimer beside the fastest peer on each workload.

use super::Options;
use super::outcome::Outcome;
use crate::machine;

#[derive(Default)]
pub(super) struct Summary {
    pub(super) races: Vec<Race>,
    pub(super) shares: Vec<Share>,
}

/// Latimer against the fastest configuration of any peer.
pub(super) struct Race {
    pub(super) workload: String,
    pub(super) ours: Outcome,
    pub(super) peer: Outcome,
}

/// How near some ops come to the processor's limit, in percent.
pub(super) struct Share {
    pub(super) ops: &'static str,
    /// The median of each shape.
    pub(super) shapes: Vec<f64>,
}

impl Race {
    /// `None` if no peer took part.
    pub(super) fn new(workload: &str, ours: &Outcome, peers: &[Outcome]) -> Option<Self> {
        let peer = peers.iter().min_by(|a, b| a.timings.median.total_cmp(&b.timings.median))?;
        Some(Self { workload: workload.into(), ours: ours.clone(), peer: peer.clone() })
    }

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
        println!("| Workload | Latimer | The fastest peer | Its time | Ratio |");
        println!("|{}", " --- |".repeat(5));
        for race @ Race { workload, ours, peer } in &self.races {
            let (ours, name, peer) = (ours.figures(), &peer.name, peer.figures());
            println!("| {workload} | {ours} | {name} | {peer} | {:.2} |", race.ratio());
        }
        for Share { ops, shapes } in &self.shares {
            let [least, most] =
                [f64::min, f64::max].map(|pick| shapes.iter().copied().fold(f64::NAN, pick));
            println!("| {ops} | {least:.0}% to {most:.0}% of the limit | | | |");
        }
    }
}
