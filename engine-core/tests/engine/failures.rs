//! Each call that can find no room does so in turn: loading, compiling, allocating, growing and
//! running. Expected values come from a device that always has room.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use latimer_engine_core::engine::{Decode, Engine, Group, Pending, Source};
use latimer_engine_core::{Error, Result, TokenId};

use crate::toy::{self, Log};
use crate::{beam, continuation, endless, ids, sampled};

type SharedLog = Arc<Mutex<Log>>;

/// Fails one call at a time, and then all from that one on. `ask` makes a burst of requests.
fn fail_each_allocation<E, T: PartialEq + Debug>(
    start: impl Fn(&SharedLog) -> Result<E>,
    ask: impl Fn(&E, &SharedLog) -> Vec<Result<T>>,
) {
    let unwrapped = |all: Vec<Result<T>>| Vec::from_iter(all.into_iter().map(Result::unwrap));
    let log = SharedLog::default();
    let engine = start(&log).unwrap();
    let at_start = log.lock().unwrap().allocations;
    let expected = unwrapped(ask(&engine, &log));
    let (total, mut failures) = (log.lock().unwrap().allocations, 0);

    for failing in (0..total).flat_map(|first| [first..first + 1, first..usize::MAX]) {
        let log =
            Arc::new(Mutex::new(Log { failing_allocations: failing.clone(), ..Log::default() }));
        let engine = match start(&log) {
            Err(Error::OutOfMemory(_)) if failing.start < at_start => continue,
            started => started.unwrap(),
        };
        assert!(failing.start >= at_start);
        for (result, expected) in ask(&engine, &log).into_iter().zip(&expected) {
            match result {
                Err(Error::OutOfMemory(reason)) if failing.len() > 1 => {
                    assert!(reason.contains("even alone"), "{reason}");
                    failures += 1;
                }
                result => assert_eq!(&result.unwrap(), expected, "{failing:?}"),
            }
        }
        log.lock().unwrap().failing_allocations = 0..0;
        assert_eq!(unwrapped(ask(&engine, &log)), expected, "after {failing:?}");
    }
    assert!(failures > 0);
}

/// Submits all before the engine can run any, and then waits for them.
fn together<T>(log: &SharedLog, submit: impl FnOnce() -> Vec<Pending<T>>) -> Vec<Result<T>> {
    let stall = log.lock().unwrap();
    let pending = submit();
    drop(stall);
    pending.into_iter().map(Pending::wait).collect()
}

/// Requests that together outgrow the first pool.
fn decode(engine: &Engine, log: &SharedLog, has_encoder: bool) -> Vec<Result<(Vec<TokenId>, f32)>> {
    let requests = [
        continuation(130, sampled(1, 8)),
        continuation(130, endless(beam(2), 12)),
        continuation(130, sampled(2, 12)),
        continuation(130, sampled(3, 30)),
    ];
    let submit = |request: Decode| match has_encoder {
        true => engine.encode_and_decode(Source::Tokens(ids(&[3, 2])), request),
        false => engine.decode(Decode { speculates: true, ..request }),
    };
    let results = together(log, || requests.into_iter().map(submit).collect());
    let best = results.into_iter().map(|result| Ok(result?.hypotheses.swap_remove(0)));
    best.map(|best: Result<_>| best.map(|best| (best.tokens, best.log_prob))).collect()
}

#[test]
fn an_encoder_decoder_outlives_each_failure() {
    let start = |log: &SharedLog| toy::try_start(log, Some(4), true);
    fail_each_allocation(start, |engine, log| decode(engine, log, true));
}

#[test]
fn a_decoder_only_model_outlives_each_failure() {
    let start = |log: &SharedLog| toy::try_start(log, None, false);
    fail_each_allocation(start, |engine, log| decode(engine, log, false));
}

#[test]
fn a_model_without_a_decoder_outlives_each_failure() {
    fail_each_allocation(toy::try_start_forward, |engine, log| {
        let source = |n: u32| Source::Tokens(ids(&vec![n % 5; 1 + 7 * n as usize]));
        together(log, || (0..6).map(|n| engine.forward(0, source(n), &Group::default())).collect())
    });
}
