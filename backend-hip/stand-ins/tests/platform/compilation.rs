//! Compiling the kernels at first use, and keeping the result.

use std::fs;
use std::path::PathBuf;

use latimer_backend_hip::{Vendor, survey};
use latimer_stand_ins::{Child, Install, Journal, Machine, Rocm, Site, trial, trial_of_processes};
use libtest_mimic::Trial;

use crate::probe::{AUTO, assert_says, is_refused, usual_site, works};

const LOG: &str = "norm.hip:9:5: error: the first complaint\n    | ^\n1 error generated.\n";

pub(crate) fn trials() -> Vec<Trial> {
    let start = || works(AUTO);
    vec![
        unsupported(
            "a_card_is_unsupported_without_hiprtc",
            Rocm::V7.without(&["hiprtc"]),
            "gfx1100",
        ),
        unsupported("a_card_is_unsupported_if_hiprtc_would_crash", Rocm::V6.into(), "gfx950"),
        trial("the_compilers_log_is_in_the_error", failing_compiler, || {
            is_refused(AUTO, &["norm.hip:9:5: error: the first complaint"]);
        }),
        trial("a_model_gets_only_the_kernels_that_it_needs", usual_site, || {
            works(AUTO);
            let journal = Journal::current();
            let idle = Vec::from_iter(journal.idle_kernels(0));
            let is_needless = |name: &&str| {
                ["attend", "transduce", "select", "int8", "int4"].iter().any(|it| name.contains(it))
            };
            assert!(!idle.is_empty() && !idle.iter().any(is_needless), "{idle:?}");
        }),
        trial_of_processes("the_cache_serves_later_starts", serves_later_starts, start),
        trial_of_processes("a_damaged_cache_is_compiled_again", damaged, start),
        trial_of_processes("concurrent_first_starts_leave_each_entry_once", concurrent, start),
    ]
}

/// The message names the card, the targets that are built in, and the command that adds one.
fn unsupported(name: &str, install: Install, architecture: &'static str) -> Trial {
    trial(
        name,
        move || Site::new(install, Machine::with(&[architecture])),
        move || {
            let card = survey(Vendor::Amd).cards.remove(0);
            let command = format!("cargo xtask build --arch {architecture}");
            let parts = [&card.name, "built in: none", &command];
            is_refused(AUTO, &parts);
            assert_says(&card.problem.unwrap(), &parts);
        },
    )
}

fn failing_compiler() -> Site {
    let mut site = usual_site();
    site.machine.compiler_log = Some(LOG.into());
    site
}

fn entries(site: &Site) -> Vec<PathBuf> {
    let entries = fs::read_dir(site.path("cache/kernels")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Another card or another release of ROCm needs an entry of its own.
fn serves_later_starts(child: Child) {
    let (mut site, mut compiled) = (usual_site(), 0);
    let mut compiles_once = |site: &Site| {
        child.run(site);
        let after_one_start = site.journal().compilations();
        child.run(site);
        assert!(after_one_start > compiled);
        compiled = site.journal().compilations();
        assert_eq!([compiled, entries(site).len()], [after_one_start; 2]);
    };
    compiles_once(&site);
    site.machine = Machine::with(&["gfx942"]);
    compiles_once(&site);
    compiles_once(&site.with_install("ROCM_PATH", "older", Rocm::V6));
}

fn damaged(child: Child) {
    let site = usual_site();
    child.run(&site);
    let units = site.journal().compilations();
    let damages: [fn(&mut Vec<u8>); 2] =
        [|file| file.truncate(file.len() - 9), |file| *file.last_mut().unwrap() ^= 1];
    for damage in damages {
        let entry = entries(&site).remove(0);
        let mut file = fs::read(&entry).unwrap();
        damage(&mut file);
        fs::write(entry, file).unwrap();
        child.run(&site);
    }
    child.run(&site);
    assert_eq!(site.journal().compilations(), units + 2);
}

fn concurrent(child: Child) {
    let site = usual_site();
    child.run_at_once(&site, 6);
    let alone = usual_site();
    child.run(&alone);
    assert_eq!(entries(&site).len(), entries(&alone).len());
    let compilations = site.journal().compilations();
    child.run(&site);
    assert_eq!(site.journal().compilations(), compilations);
}
