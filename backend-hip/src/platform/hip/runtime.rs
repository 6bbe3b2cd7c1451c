//! Finds the HIP runtime and asks it for its cards, without yet using one.

use std::fmt;
use std::path::{Path, PathBuf};

use bytemuck::Zeroable;
use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::environment;
use super::install::Install;
use super::search::{MAJORS, Machine, Os, Part, Place, old_runtime_name, places};
use super::sys::{self, DeviceProperties};
use super::system::{self, Lookup, System};
use crate::Vendor;
use crate::platform::library::{Status, status_name};
use crate::platform::queue::{Api, NO_DEVICE};

const GET_ROCM: &str = if cfg!(windows) {
    "install AMD's current driver and the HIP SDK 6 or later, or set HIP_PATH to where it is"
} else {
    "install ROCm 6 or later, or set ROCM_PATH to where it is"
};

pub(super) const NO_CARD: &str = if cfg!(windows) {
    "the HIP runtime sees no AMD card; update AMD's driver, and check HIP_VISIBLE_DEVICES"
} else {
    "the HIP runtime sees no AMD card; check that you can open /dev/kfd (join the groups render \
     and video), and check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES"
};

/// A release of ROCm: its major and minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release(pub u32, pub u32);

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

pub(super) struct Runtime {
    pub hip: sys::Hip,
    pub api: Api,
    pub file: PathBuf,
    pub release: Release,
    pub build: u32,
    pub install: Install,
}

impl Runtime {
    /// The first that is found. If that sees no card, one of another major version may
    /// (ROCm/hip#3899), but only on Windows can a process hold both. Elsewhere the second would be
    /// linked to the first's libraries.
    pub(super) fn find() -> Result<Self> {
        let places = places(&System);
        let load = |(install, file): (Install, PathBuf)| {
            environment::claim_process().map_err(Error::Unavailable)?;
            Self::load(install, &file).map_err(|why| unavailable(&why))
        };
        let mut candidates = candidates(&places);
        let first = candidates.next().ok_or_else(|| unavailable(&absence(&places)))?;
        let mut tried = vec![first.0.major];
        let first = load(first);

        let sees_cards = |runtime: &Result<Self>| {
            runtime.as_ref().is_ok_and(|runtime| runtime.cards().is_ok_and(|all| !all.is_empty()))
        };
        if System.os() != Os::Windows || sees_cards(&first) {
            return first;
        }
        let others = candidates.filter(|(install, _)| {
            let is_new = !tried.contains(&install.major);
            tried.push(install.major);
            is_new
        });
        others.map(load).find(sees_cards).unwrap_or(first)
    }

    /// The names of every runtime that we can use.
    pub(super) fn file_names() -> Vec<String> {
        MAJORS.map(|major| Part::Runtime.files(System.os(), major)[0].into()).into()
    }

    /// In the runtime's order. There may be none.
    pub(super) fn cards(&self) -> Result<Vec<Card>> {
        let check = |status| match status {
            0 => Ok(()),
            _ => Err(Error::Unavailable(format!(
                "the HIP runtime {} did not start ({}); check that AMD's driver is as new as it",
                self.file.display(),
                self.take_error(status)
            ))),
        };
        let mut count = 0;
        // SAFETY: it writes one integer.
        match unsafe { (self.hip.hipGetDeviceCount)(&mut count) } {
            NO_DEVICE => return Ok(Vec::new()),
            status => check(status)?,
        }
        let card = |ordinal| {
            let mut properties = DeviceProperties::zeroed();
            // SAFETY: it writes one struct, whose layout the suffix of its name fixes.
            check(unsafe { (self.hip.hipGetDevicePropertiesR0600)(&mut properties, ordinal) })?;
            Ok(Card::new(ordinal, &properties))
        };
        (0..count).map(card).collect()
    }

    /// Names a failure, and makes this thread's runtime forget it. Otherwise a library that asks
    /// for the last error would take it for its own.
    pub(super) fn take_error(&self, status: Status) -> String {
        // SAFETY: both may be called at any time, and the name is a constant C string.
        unsafe {
            (self.hip.hipGetLastError)();
            status_name((self.hip.hipGetErrorName)(status), status)
        }
    }

    fn load(install: Install, file: &Path) -> Result<Self, String> {
        let library = install.open(Part::Runtime, file)?;
        let (hip, api) = (sys::Hip::bind(&library)?, Api::bind(&library, Vendor::Amd)?);
        let mut version = 0;
        // SAFETY: it writes one integer.
        let known = unsafe { (hip.hipRuntimeGetVersion)(&mut version) } == 0;
        let version = if known { version as u32 } else { install.major * 10_000_000 };
        let release = Release(version / 10_000_000, version / 100_000 % 100);
        if MAJORS.iter().all(|&major| release.0 < major) {
            return Err(format!("AMD's {} is of ROCm {release}, which is too old", file.display()));
        }
        Ok(Self { hip, api, file: file.to_owned(), release, build: version % 100_000, install })
    }
}

/// Each install with its runtime's file, the most wanted first. That is one which the process has
/// loaded already, as PyTorch does its own, since two copies of ROCm abort a process.
fn candidates(places: &[Place]) -> impl Iterator<Item = (Install, PathBuf)> {
    let in_places = || {
        places.iter().flat_map(|place| {
            MAJORS.into_iter().filter_map(|major| {
                let file = place.runtime(&System, major)?;
                Some((Install::new(place.clone(), major, &file), file))
            })
        })
    };
    let by_system = |lookup| {
        MAJORS.into_iter().filter_map(move |major| {
            let name = Part::Runtime.files(System.os(), major)[0];
            let file = system::locate(name, "hipRuntimeGetVersion", lookup)?;
            Some((Install::new(file.parent()?.to_owned().into(), major, &file), file))
        })
    };
    // A known place may have more folders than the runtime's own.
    let loaded = by_system(Lookup::Loaded).map(move |loaded| {
        let is_it =
            |(_, file): &(_, PathBuf)| file.canonicalize().ok() == loaded.1.canonicalize().ok();
        in_places().find(is_it).unwrap_or(loaded)
    });
    loaded.chain(in_places()).chain(by_system(Lookup::Search))
}

fn unavailable(why: &str) -> Error {
    Error::Unavailable(format!("{why}; {GET_ROCM}"))
}

fn absence(places: &[Place]) -> String {
    let old = old_runtime_name(System.os());
    match places.iter().flat_map(|place| place.matching(&System, old)).next() {
        Some(file) => format!("AMD's {} is of ROCm 5, which is too old", file.display()),
        None => format!(
            "no HIP runtime for AMD cards ({}) is in any of the places that `latimer doctor` lists",
            Runtime::file_names().join(" or ")
        ),
    }
}
