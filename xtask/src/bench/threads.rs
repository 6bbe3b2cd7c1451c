//! How Latimer's time changes with its threads, and with a neighbour that keeps one core busy.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::outcome::{self, Contender};
use super::{Options, speech};
use crate::protocol::Setup;
use crate::worker::Program;

pub(super) fn run(options: &Options) -> Result<()> {
    let (decoding, file) = (&options.decoding, options.data_file(speech::LONG)?);
    let usual = decoding.speech(decoding.format, true)?;
    let with = |threads| {
        let program = Program::latimer(&Setup { threads, ..usual.clone() })?;
        let name = format!("{threads} threads");
        anyhow::Ok(Contender { name, ..speech::warm(options, program, &file)? })
    };
    let mut crowded = with(usual.threads)?;
    let crowded = Contender {
        name: format!("{}, beside a busy thread", crowded.name),
        rivalry: None,
        run: Box::new(move || beside_a_busy_thread(&mut crowded.run)),
    };
    let contenders = vec![with(usual.threads)?, with(1)?, with(4 * usual.threads)?, crowded];
    let outcomes = outcome::take_turns(contenders, options.runs)?;

    println!("\nThreads, {usual}\n");
    outcome::print_header(&[]);
    for outcome in &outcomes {
        outcome.print_row(&outcomes[0], &[]);
    }
    Ok(())
}

fn beside_a_busy_thread<T>(work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| while !std::hint::black_box(&done).load(Ordering::Relaxed) {});
        let result = work();
        done.store(true, Ordering::Relaxed);
        result
    })
}
