//! Times contenders in turn, and prints what every workload's report has.

use std::num::NonZero;

use anyhow::Result;

use crate::protocol::Reply;
use crate::timings::Timings;
use crate::worker::Worker;

/// A configuration whose best run is this much slower than a rival's worst takes no more turns.
const HOPELESS: f64 = 1.1;

/// One configuration of one engine.
pub(super) struct Contender<'a> {
    pub(super) name: String,
    /// Those with the same label are rivals, of which only the fastest matters.
    pub(super) rivalry: Option<&'static str>,
    pub(super) run: Box<dyn FnMut() -> Result<Reply> + 'a>,
}

/// Its result on one workload.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) name: String,
    pub(super) runs: usize,
    pub(super) timings: Timings,
    /// The last run's.
    pub(super) reply: Reply,
}

impl<'a> Contender<'a> {
    pub(super) fn new(
        mut worker: Worker,
        request: impl Fn(&mut Worker) -> Result<Reply> + 'a,
    ) -> Self {
        Self {
            name: worker.name.clone(),
            rivalry: None,
            run: Box::new(move || request(&mut worker)),
        }
    }
}

pub(super) fn take_turns(
    mut contenders: Vec<Contender<'_>>,
    runs: NonZero<usize>,
) -> Result<Vec<Outcome>> {
    let mut replies: Vec<Vec<Reply>> = vec![Vec::new(); contenders.len()];
    let timings = |replies: &[Reply]| Timings::of(replies.iter().map(|reply| reply.seconds));
    for run in 1..=runs.get() {
        for index in 0..contenders.len() {
            let rivalry = contenders[index].rivalry;
            let beats = |(rival, theirs): (&Contender<'_>, &Vec<Reply>)| {
                rival.rivalry == rivalry
                    && HOPELESS * timings(theirs).most < timings(&replies[index]).least
            };
            if run == 1 || rivalry.is_none() || !contenders.iter().zip(&replies).any(beats) {
                let reply = (contenders[index].run)()?;
                eprintln!(
                    "run {run} of {runs}: {} took {:.3} s",
                    contenders[index].name, reply.seconds
                );
                replies[index].push(reply);
            }
        }
    }
    let outcome = |(contender, replies): (Contender<'_>, Vec<Reply>)| Outcome {
        name: contender.name,
        runs: replies.len(),
        timings: timings(&replies),
        reply: replies[replies.len() - 1].clone(),
    };
    Ok(contenders.into_iter().zip(replies).map(outcome).collect())
}

/// Starts a table that has a workload's own `columns` after the usual ones.
pub(super) fn print_header(columns: &[&str]) {
    let columns = [&["Engine", "Runs", "Median (range), peak memory", "Ratio"], columns].concat();
    println!("| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

impl Outcome {
    /// Its ratio is to the time of the table's `first` row.
    pub(super) fn print_row(&self, first: &Self, cells: &[String]) {
        let ratio = format!("{:.2}", self.timings.median / first.timings.median);
        let usual = [self.name.clone(), self.runs.to_string(), self.figures(), ratio];
        println!("| {} |", [&usual, cells].concat().join(" | "));
    }

    /// Such as `0.812 s (0.760 to 1.054), 167 MB`.
    pub(super) fn figures(&self) -> String {
        let Timings { median, least, most } = self.timings;
        let memory = self.reply.peak_memory.map(|bytes| format!(", {} MB", bytes / 1_000_000));
        format!("{median:.3} s ({least:.3} to {most:.3}){}", memory.unwrap_or_default())
    }
}
