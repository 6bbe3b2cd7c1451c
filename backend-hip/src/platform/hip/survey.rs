//! Reports ROCm's libraries and cards, with no card opened.

use super::card::Card;
use super::code::Origin;
use super::hiprtc::Hiprtc;
use super::install::Install;
use super::runtime::{NO_CARD, Runtime};
use super::search::{Machine, Os, Part, Place, places};
use super::system::System;
use super::{blas, environment, known_faults};
use crate::{CardReport, LibraryReport, Survey};

pub(crate) fn survey() -> Survey {
    let runtime = match Runtime::find() {
        Ok(runtime) => runtime,
        Err(error) => return without_runtime(error.to_string()),
    };
    let (install, cards) = (&runtime.install, runtime.cards());
    let known = cards.as_deref().unwrap_or_default();
    let libraries = vec![
        LibraryReport {
            version: Some(format!("{}.{}", runtime.release, runtime.build)),
            remedy: known
                .iter()
                .find_map(|it| known_faults::crash(it, runtime.release, System.os())),
            ..LibraryReport::found(Part::Runtime.title(), &runtime.file)
        },
        LibraryReport {
            version: Hiprtc::load(&runtime).ok().map(|hiprtc| hiprtc.release.to_string()),
            ..library(install, Part::Hiprtc, &[], "only cards with built-in kernels work")
        },
        library(install, Part::Hipblas, known, "large matmuls use built-in kernels"),
        library(install, Part::Miopen, known, "only built-in convolutions can be chosen"),
    ];
    let reports = known.iter().map(|card| report(&runtime, card)).collect();
    let no_card = cards.err().map_or_else(|| NO_CARD.into(), |error| error.to_string());
    Survey { cards: reports, libraries, problem: None }.conclude(&no_card)
}

fn without_runtime(problem: String) -> Survey {
    let mut searched: Vec<String> = places(&System).iter().flat_map(Place::spellings).collect();
    if System.os() == Os::Linux {
        searched.push("the system's library path".into());
    }
    let (name, files) = (Part::Runtime.title(), Runtime::file_names());
    let report = LibraryReport::missing(name, files, searched, problem.clone());
    Survey { cards: Vec::new(), libraries: vec![report], problem: Some(problem) }
}

/// It needs rocBLAS to support `cards`. `loss` says how things stand without it.
fn library(install: &Install, part: Part, cards: &[Card], loss: &str) -> LibraryReport {
    let refusal = |card: &Card| {
        let why = install.load_for(part, &card.target).err()?;
        Some(format!("{why}, so {loss} on {}", card.description))
    };
    match install.load(part) {
        Ok(library) => LibraryReport {
            remedy: cards.iter().find_map(refusal),
            ..LibraryReport::found(part.title(), library.path)
        },
        Err(why) => LibraryReport::missing(
            part.title(),
            part.files(System.os(), install.major).iter().map(ToString::to_string).collect(),
            install.place.spellings(),
            format!("{why}, so {loss}; install ROCm {}'s {} there", install.major, part.title()),
        ),
    }
}

fn report(runtime: &Runtime, card: &Card) -> CardReport {
    let origin = Origin::find(runtime, card);
    CardReport {
        name: card.name.clone(),
        architecture: card.architecture.clone(),
        memory: card.memory as u64,
        integrated: card.integrated,
        compute_units: card.compute_units,
        slower_than_cpu: card.is_slower_than_cpu(),
        kernels: origin.as_ref().ok().map(|origin| origin.name().into()),
        vendor_blas: blas::load(&runtime.install, card).is_ok(),
        problem: environment::check().err().or(origin.err().map(|error| error.to_string())),
    }
}
