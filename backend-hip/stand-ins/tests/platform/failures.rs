//! Running out of memory, calls that fail, and shutting down.

use std::{iter, thread};

use latimer_backend_hip::{Settings, Vendor, survey};
use latimer_engine_core::Error;
use latimer_engine_core::backend::{Backend, Role, StateId, StateSpec};
use latimer_engine_core::graph::{Heads, KvShape};
use latimer_stand_ins::{Event, Fault, Journal, MemoryReport, Site, inject, trial};
use libtest_mimic::Trial;

use crate::probe::{
    AUTO, MIOPEN, assert_says, exercise, multiply, open, site_with, usual_site, works,
};

/// Of `hipError_t`.
const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;
const LAUNCH_FAILURE: i32 = 719;
const CAPTURE_UNSUPPORTED: i32 = 900;

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("the_backend_works_again_after_running_out_of_memory", small_card, out_of_memory),
        trial("a_batch_that_did_not_fit_leaves_room_for_half_of_it", small_card, half_the_batch),
        trial("a_limit_on_memory_holds_and_makes_batches_smaller", usual_site, limited),
        trial("a_failed_launch_is_an_error_that_names_its_cause", usual_site, failed_launch),
        trial("any_one_call_may_fail_without_harm", usual_site, any_one_call_fails),
        trial("loading_and_unloading_again_and_again_leaks_nothing", small_card, again_and_again),
        trial("nothing_spills_where_windows_manages_the_memory", under_windows, nothing_spills),
        trial("an_apu_on_linux_may_use_more_than_it_reports", apu, || {
            open(AUTO).unwrap().allocate(memory(100)).unwrap();
        })
        .with_ignored_flag(cfg!(windows) || Site::obstacle().is_some()),
        trial("a_card_works_if_its_memory_cannot_be_queried", usual_site, || {
            survey(Vendor::Amd);
            inject(&[Fault::always("hipMemGetInfo", INVALID_VALUE)]);
            works(AUTO);
        }),
        trial("a_model_needs_room_for_a_batch_if_the_cpu_could_serve", small_card, || {
            let mut backend = open(Settings { has_fallback: true, ..AUTO }).unwrap();
            assert_exhausted(exercise(&mut *backend).unwrap_err());
        }),
    ];
    for function in ["hipStreamBeginCapture", "hipStreamEndCapture", "hipGraphInstantiate"] {
        let site = move || {
            let mut site = usual_site();
            site.machine.faults.push(Fault::always(function, CAPTURE_UNSUPPORTED));
            site
        };
        trials.push(trial(format!("plain_launches_serve_if_{function}_fails"), site, || {
            works(AUTO);
            assert!(injections() > 0 && !Journal::current().ran("graph", 0));
        }));
    }
    trials
}

fn injections() -> usize {
    Journal::current().0.iter().filter(|event| matches!(event, Event::Injected(_))).count()
}

fn small_card() -> Site {
    // Windows would keep an eighth of it for its desktop.
    site_with(|card| card.memory = if cfg!(windows) { 110 << 20 } else { 96 << 20 })
}

/// A desktop takes a tenth of the card. On Linux, the variable is how the runtime is told of WSL.
fn under_windows() -> Site {
    let report = MemoryReport::IgnoresOthers(16 << 20);
    site_with(|card| (card.memory, card.memory_report) = (160 << 20, report))
        .with_variable("HSA_ENABLE_DXG_DETECTION", "1")
}

fn nothing_spills() {
    let mut backends = [AUTO; 2].map(|settings| open(settings).unwrap());
    let held = backends.each_mut().map(|backend| fill(&mut **backend, 0).len());
    assert!(held[0] >= 64 && !Journal::current().0.contains(&Event::Spilled), "{held:?}");
}

fn apu() -> Site {
    let report = MemoryReport::OnlyCarveOut(64 << 20);
    site_with(|card| (card.integrated, card.memory_report) = (true, report))
}

/// A memory of `mebibytes` in `float16`.
fn memory(mebibytes: usize) -> StateSpec {
    let kv = KvShape::new(0, Heads { count: 1, dim: 64 });
    StateSpec::EncoderOutput { rows: mebibytes << 9, width: 1024, kv }
}

#[track_caller]
fn assert_exhausted(error: Error) {
    let Error::OutOfMemory(message) = error else { panic!("{error:?}") };
    assert_says(&message, &["RX 7900 XTX", "out of memory"]);
}

/// Takes all the card's memory, a mebibyte at a time, and gives `room` of them back.
fn fill(backend: &mut dyn Backend, room: usize) -> Vec<StateId> {
    let take = || backend.allocate(memory(1)).map_err(assert_exhausted).ok();
    let mut held = Vec::from_iter(iter::from_fn(take));
    held.drain(..room).for_each(|state| backend.release(state));
    held
}

/// A run takes 32 bytes a row, three times over. Two of the large run's three buffers fit.
fn half_the_batch() {
    let mut backend = open(AUTO).unwrap();
    exercise(&mut *backend).unwrap();
    fill(&mut *backend, 13);
    assert_exhausted(multiply(&mut *backend, Role::Matrix, &[170_000]).unwrap_err());
    multiply(&mut *backend, Role::Matrix, &[85_000]).unwrap();
}

fn out_of_memory() {
    let mut backend = open(AUTO).unwrap();
    exercise(&mut *backend).unwrap();
    assert_exhausted(backend.allocate(memory(1 << 20)).unwrap_err());
    let held = fill(&mut *backend, 6);
    let large = [100_000];
    assert_exhausted(multiply(&mut *backend, Role::Matrix, &large).unwrap_err());
    exercise(&mut *backend).unwrap();

    // Nearly all at once, so the released memories that were kept must go too.
    held.iter().for_each(|&state| backend.release(state));
    let most = backend.allocate(memory(held.len() * 8 / 9)).unwrap();
    backend.release(most);
    multiply(&mut *backend, Role::Matrix, &large).unwrap();

    inject(&[Fault::always("hipMalloc", OUT_OF_MEMORY)]);
    assert_exhausted(backend.allocate(memory(3)).unwrap_err());
}

/// The weights' first slab takes 32 MiB, and the workspace a few more.
fn limited() {
    let mut backend = open(Settings { max_memory: Some(64 << 20), ..AUTO }).unwrap();
    exercise(&mut *backend).unwrap();
    let held = fill(&mut *backend, 0);
    assert!((24..=32).contains(&held.len()), "{} MiB fitted", held.len());
    assert_says(&backend.allocate(memory(1)).unwrap_err().to_string(), &["limit of 64 MiB"]);
    held.iter().for_each(|&state| backend.release(state));
    backend.allocate(memory(20)).unwrap();
    assert!(backend.capabilities().batch_rows < open(AUTO).unwrap().capabilities().batch_rows);
}

fn failed_launch() {
    let mut backend = open(AUTO).unwrap();
    for function in ["hipModuleLaunchKernel", "hipGraphLaunch", "hipStreamSynchronize"] {
        inject(&[Fault::always(function, LAUNCH_FAILURE)]);
        let error = exercise(&mut *backend).unwrap_err().to_string();
        assert_says(&error, &["RX 7900 XTX", "hipErrorLaunchFailure"]);
        inject(&[]);
        exercise(&mut *backend).unwrap();
    }
}

/// Fails each call of a whole life in turn. The result is an error or right numbers, and a backend
/// that has opened works afterwards.
fn any_one_call_fails() {
    survey(Vendor::Amd);
    for after in 0.. {
        // In every library, this status is a failure.
        inject(&[Fault { function: String::new(), after, times: 1, status: 2 }]);
        let outcome = open(MIOPEN).and_then(|mut backend| {
            exercise(&mut *backend).inspect_err(|_| exercise(&mut *backend).unwrap())
        });
        if injections() == after {
            assert!(outcome.is_ok() && after > 100, "{outcome:?} after {after} calls");
            return;
        }
        outcome.unwrap_or_else(|error| assert_says(&error.to_string(), &[]));
    }
}

/// The card has room for one backend alone. Each is dropped with work queued, on another thread.
fn again_and_again() {
    for _ in 0..10 {
        let mut backend = open(MIOPEN).unwrap();
        exercise(&mut *backend).unwrap();
        let kv = KvShape::new(1, Heads { count: 1, dim: 64 });
        let kv_cache = backend.allocate(StateSpec::KvCache { slots: 8, kv }).unwrap();
        backend.grow(kv_cache, 16).unwrap();
        thread::spawn(move || drop(backend)).join().unwrap();
        assert_eq!(Journal::current().complaints(), [""; 0]);
    }
}
