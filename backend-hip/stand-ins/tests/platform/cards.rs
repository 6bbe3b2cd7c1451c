//! Choosing among cards, using several, and passing over those that would serve badly.

use std::thread;

use latimer_backend_hip::{Settings, Vendor, survey};
use latimer_engine_core::backend::ComputeType;
use latimer_stand_ins::{Card, Journal, Machine, Rocm, Site, trial};
use libtest_mimic::Trial;

use crate::probe::{AUTO, MIOPEN, exercise, is_refused, open, site_with, usual_site, works};

pub(crate) fn trials() -> Vec<Trial> {
    let without_cards = || Site::new(Rocm::V6, Machine::default());
    vec![
        trial("a_runtime_with_no_card_is_explained", without_cards, || {
            is_refused(AUTO, &["no AMD card"]);
        }),
        trial("an_index_past_the_last_card_is_explained", usual_site, || {
            is_refused(Settings { index: Some(1), ..AUTO }, &["card number 1"]);
        }),
        trial("only_the_discrete_card_is_opened", three_cards, only_the_discrete_card_is_opened),
        trial("a_survey_describes_each_card_and_opens_none", three_cards, survey_opens_none),
        trial("cards_of_either_wave_width_share_a_process", three_cards, cards_share_a_process),
        trial(
            "a_small_integrated_gpu_is_used_only_if_it_is_named",
            || integrated(6),
            || {
                is_refused(OPTIONAL, &["integrated", "6 compute units"]);
                assert!(
                    survey(Vendor::Amd).cards[0].slower_than_cpu && !Journal::current().opened(0)
                );
                works(AUTO);
            },
        ),
        trial("an_integrated_gpu_of_eight_units_is_used", || integrated(8), || works(OPTIONAL)),
        trial(
            "gfx1151_is_passed_over_where_its_runtime_crashes",
            || strix_halo(0),
            || {
                is_refused(OPTIONAL, &["HIP 7.0", "crash", "7.2"]);
            },
        )
        .with_ignored_flag(cfg!(windows) || Site::obstacle().is_some()),
        trial("gfx1151_is_used_with_hip_7_2", || strix_halo(2), || works(OPTIONAL)),
        trial("a_download_on_gfx90a_waits_for_the_kernels", || lone("gfx90a"), || works(AUTO)),
    ]
}

/// As for `--device auto`.
const OPTIONAL: Settings = Settings { has_fallback: true, ..AUTO };

fn lone(architecture: &str) -> Site {
    Site::new(Rocm::V7, Machine::with(&[architecture]))
}

fn integrated(compute_units: i32) -> Site {
    site_with(|card| *card = Card { compute_units, ..Card::new("gfx1103") })
}

fn strix_halo(minor_version: i32) -> Site {
    let mut site = lone("gfx1151");
    site.machine.minor_version = Some(minor_version);
    site
}

/// The first is integrated, and only the runtime's flag says so.
fn three_cards() -> Site {
    let mut machine = Machine::with(&["gfx1102", "gfx1201", "gfx942"]);
    machine.cards[0].integrated = true;
    Site::new(Rocm::V7, machine)
}

fn only_the_discrete_card_is_opened() {
    works(MIOPEN);
    let journal = Journal::current();
    assert_eq!([0, 1, 2].map(|card| journal.opened(card)), [false, true, false]);
}

fn survey_opens_none() {
    let survey = survey(Vendor::Amd);
    assert_eq!(survey.problem, None);
    assert!(survey.libraries[0].version.as_ref().unwrap().starts_with("7.1"));
    let cards = survey.cards.iter().map(|card| (&card.architecture[..], card.integrated));
    assert_eq!(Vec::from_iter(cards), [("gfx1102", true), ("gfx1201", false), ("gfx942", false)]);
    let last = &survey.cards[2];
    assert_eq!((&last.name[..], last.memory), ("AMD Instinct MI300X", 4 << 30));
    assert!(last.vendor_blas && last.kernels.is_some() && last.problem.is_none());
    assert!((0..3).all(|card| !Journal::current().opened(card)));
}

/// They take turns on one thread, then run on a thread each, and are dropped back on the first.
fn cards_share_a_process() {
    let on = |index, compute_type| open(Settings { index: Some(index), compute_type, ..MIOPEN });
    let mut backends =
        [on(1, ComputeType::Float16), on(2, ComputeType::Float32), on(1, ComputeType::Float32)]
            .map(Result::unwrap);
    for turn in [0, 1, 2, 1, 0] {
        exercise(&mut *backends[turn]).unwrap();
    }
    thread::scope(|scope| {
        for backend in &mut backends {
            scope.spawn(|| (0..10).for_each(|_| exercise(&mut **backend).unwrap()));
        }
    });
    let journal = Journal::current();
    assert!(journal.ran("hipBLAS", 1) && !journal.ran("hipBLAS", 2), "it serves one architecture");
    for what in ["MIOpen", "graph", "gem"] {
        assert!(journal.ran(what, 1) && journal.ran(what, 2), "{what}");
    }
}
