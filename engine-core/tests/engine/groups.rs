//! Many requests that were asked for together. Expected values come from asking for each alone.

use std::sync::{Arc, Mutex};

use latimer_engine_core::TokenId;
use latimer_engine_core::decode::{Constraint, Search};
use latimer_engine_core::engine::{Decode, Decoded, Group, Pending};
use latimer_engine_core::select::Rules;

use crate::toy::{self, Log};
use crate::{continuation, sampled};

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
        let ((engine, log), group) = (toy::start_decoder_only(), Some(Group::unique()));
        let mut stall = log.lock().unwrap();
        stall.max_slots = max_slots;
        let choices = (0..16).map(|seed| engine.decode(Decode { group, ..choice(seed) }));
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
