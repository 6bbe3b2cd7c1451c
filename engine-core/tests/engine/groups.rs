//! Many requests that were asked for together. Expected values come from asking for each alone.

use std::sync::{Arc, Mutex};

use futures_lite::future::{block_on, poll_once};
use latimer_engine_core::TokenId;
use latimer_engine_core::decode::{Constraint, Search};
use latimer_engine_core::engine::{Decode, Decoded, Group, Pending, Source};
use latimer_engine_core::select::Rules;

use crate::toy::{self, Log};
use crate::{START, continuation, ids, sampled};

/// Notes how many runs there have been whenever its search is about to take a step.
struct Clock(Arc<Mutex<Log>>, Mutex<Vec<usize>>);

impl std::fmt::Debug for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Clock")
    }
}

impl Constraint for Clock {
    fn rules(&self, _: &[TokenId]) -> Rules {
        self.1.lock().unwrap().push(self.0.lock().unwrap().batches.len());
        Rules::default()
    }
}

fn tokens(pending: Pending<Decoded>) -> Vec<TokenId> {
    pending.wait().unwrap().hypotheses.swap_remove(0).tokens
}

#[test]
fn a_request_is_not_held_up_by_a_group_that_fills_the_batch_or_the_kv_cache() {
    let choice = |seed| Decode { kept: 40, ..continuation(40, sampled(seed, 150)) };
    let (roomy, _) = toy::start_decoder_only();
    let expected = Vec::from_iter((0..16).map(|seed| tokens(roomy.decode(choice(seed)))));
    let expected_short = tokens(roomy.decode(continuation(3, sampled(99, 5))));

    for max_slots in [None, Some(512)] {
        let ((engine, log), group) = (toy::start_decoder_only(), Group::default().shared());
        let mut stall = log.lock().unwrap();
        stall.max_slots = max_slots;
        let choices =
            (0..16).map(|seed| engine.decode(Decode { group: group.clone(), ..choice(seed) }));
        let choices = Vec::from_iter(choices);
        // By then the group has outgrown 512 slots.
        while stall.batches.len() < 100 {
            drop(stall);
            std::thread::yield_now();
            stall = log.lock().unwrap();
        }
        let (asked, clock) = (stall.batches.len(), Arc::new(Clock(log.clone(), Mutex::default())));
        let short = Search { constraint: clock.clone(), ..sampled(99, 5) };
        let short = engine.decode(continuation(3, short));
        drop(stall);

        assert_eq!(tokens(short), expected_short);
        let steps = clock.1.lock().unwrap().clone();
        assert!(steps.iter().all(|&step| step <= asked + 8), "{asked}: {steps:?}");
        assert_eq!(Vec::from_iter(choices.into_iter().map(tokens)), expected);
    }
}

/// The runs from the moment that a request behind a group of 3,000 is made, until it has its answer.
fn runs_behind_a_group<T: Send + 'static>(
    log: &Mutex<Log>,
    ask: impl Fn(&Group) -> Pending<T>,
) -> usize {
    let (mut stall, group) = (log.lock().unwrap(), Group::default().shared());
    let long = Vec::from_iter((0..3000).map(|_| ask(&group)));
    let mut short = ask(&Group::default());
    stall.max_runs = Some(0);
    drop(stall);
    // The backend runs only when it is allowed to, so the count does not depend on timing.
    for runs in 1.. {
        log.lock().unwrap().max_runs = Some(runs);
        while !log.lock().unwrap().is_paused_after(runs) {
            std::thread::yield_now();
        }
        if block_on(poll_once(&mut short)).is_some() {
            drop(long);
            log.lock().unwrap().max_runs = None;
            return runs;
        }
    }
    unreachable!()
}

#[test]
fn a_source_is_encoded_and_decoded_ahead_of_a_group_that_came_first() {
    let (engine, log) = toy::start();
    let runs = runs_behind_a_group(&log, |group| {
        let request = Decode { group: group.clone(), ..continuation(1, sampled(1, 5)) };
        engine.encode_and_decode(Source::Tokens(ids(&[2, 3])), request)
    });
    // Alone it takes one encoder pass and five steps.
    assert!(runs <= 16, "{runs}");
}

#[test]
fn a_forward_pass_joins_the_next_batch_of_a_group_that_came_first() {
    let log = Arc::default();
    let engine = toy::try_start_forward(&log).unwrap();
    let source = || Source::Tokens(vec![START; 2]);
    let runs = runs_behind_a_group(&log, |group| engine.forward(0, source(), group));
    assert!(runs <= 2, "{runs}");
}
