//! Halves of the hypotheses that take turns. Expected values come from an engine without turns.

use std::sync::Mutex;

use latimer_engine_core::decode::Strategy;
use latimer_engine_core::engine::{Decode, Decoded, Engine, Pending, Source};

use crate::toy::{self, Log};
use crate::{START, beam, encode, endless, ids, request, search};

/// Submits `requests` while the engine is stalled.
fn together(engine: &Engine, log: &Mutex<Log>, requests: Vec<Decode>) -> Vec<Pending<Decoded>> {
    let _stall = log.lock().unwrap();
    requests.into_iter().map(|request| engine.decode(request)).collect()
}

#[test]
fn taking_turns_changes_no_result() {
    let run = |alternating| {
        let (engine, log) = toy::start_alternating(alternating);
        let mut rng = fastrand::Rng::with_seed(5);
        let requests = (0..80).map(|_| {
            let ending = if rng.bool() { search } else { endless };
            let search = ending(beam(rng.usize(1..5)), rng.usize(1..20));
            Decode {
                prompt: vec![START; rng.usize(1..30)],
                attention: rng.usize(..5) == 0,
                ..request(&encode(&engine, &[rng.u32(..5), 2]), search)
            }
        });
        let pending = together(&engine, &log, requests.collect());
        let results = pending.into_iter().map(|pending| format!("{:?}", pending.wait().unwrap()));
        (Vec::from_iter(results), log.lock().unwrap().overlaps)
    };
    let (expected, overlaps) = run(None);
    assert_eq!(overlaps, 0);
    for least in [1, 4, 7] {
        let (results, overlaps) = run(Some(least));
        assert!(results == expected && overlaps > 20, "{least}: {overlaps}");
    }
}

#[test]
fn each_half_has_every_other_step_and_few_hypotheses_share_one() {
    for (requests, size, steps) in [(8, 4, 80), (3, 3, 40)] {
        let (engine, log) = toy::start_alternating(Some(4));
        let template = request(&encode(&engine, &[2]), endless(Strategy::Greedy, 40));
        let pending = together(&engine, &log, vec![template; requests]);
        pending.into_iter().for_each(|pending| drop(pending.wait().unwrap()));

        // The first requests may be a step ahead of the others.
        let batches = &log.lock().unwrap().batches;
        assert!(batches.len() <= steps + 4, "{batches:?}");
        assert!(batches.iter().filter(|&&batch| batch == size).count() >= steps - 4, "{batches:?}");
    }
}

#[test]
fn a_step_that_fails_after_the_next_has_begun_fails_only_its_own_requests() {
    let (engine, log) = toy::start_alternating(Some(4));
    let template = request(&encode(&engine, &[2]), endless(Strategy::Greedy, 30));
    let expected = engine.decode(template.clone()).wait().unwrap().hypotheses.remove(0).tokens;
    log.lock().unwrap().failing_step = Some(50);

    let mut failures = 0;
    for pending in together(&engine, &log, vec![template; 8]) {
        match pending.wait() {
            Ok(decoded) => assert_eq!(decoded.hypotheses[0].tokens, expected),
            Err(error) => failures += usize::from(error.to_string() == "a kernel failed"),
        }
    }
    assert_eq!((failures, log.lock().unwrap().batches[50]), (4, 4));
}

#[test]
fn requests_that_are_cancelled_in_their_turn_give_back_their_memories() {
    let (engine, log) = toy::start_alternating(Some(2));
    let (progress, reports) = async_channel::unbounded();
    let template = Decode {
        prompt: vec![START],
        search: Some(endless(Strategy::Greedy, 600)),
        progress: Some(progress),
        ..Decode::default()
    };
    let submit = |_| engine.encode_and_decode(Source::Tokens(ids(&[2])), template.clone());
    let stall = log.lock().unwrap();
    let pending: Vec<_> = (0..6).map(submit).collect();
    drop(stall);
    (0..30).for_each(|_| _ = reports.recv_blocking().unwrap());
    drop(pending);

    let encoding = encode(&engine, &[3]);
    engine.decode(request(&encoding, endless(beam(2), 9))).wait().unwrap();
    let log = log.lock().unwrap();
    // The pool, and the encoding that is held.
    assert_eq!(log.states, 2);
    assert!(log.overlaps > 0);
}
