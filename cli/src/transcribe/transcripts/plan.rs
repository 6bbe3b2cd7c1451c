//! Chooses the names of each recording's transcripts, and which of them are still to be written.
//!
//! Recordings with the same name compete for `<stem>`, `<stem>.2` and so on. Each keeps the stems
//! that it has, and takes the first free one when it needs another.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use latimer::Format;

use super::identity::{Fingerprint, Recording};
use super::stem::{self, Occupant, Stem};
use super::{Files, Input, Planned, Policy, Selection};
use crate::terminal;

pub(in crate::transcribe) struct Planner<'a> {
    directory: &'a Path,
    formats: &'a [Format],
    policy: Policy,
    selection: Selection,
    families: HashMap<PathBuf, Family>,
    taken: Taken,
}

/// The stems that this run has given out, in lower case, since many file systems ignore case.
#[derive(Default)]
struct Taken(HashSet<String>);

/// `<stem>`, `<stem>.2` and so on, indexed once, since thousands of recordings may share a name.
#[derive(Default)]
struct Family {
    /// The stems that have records, in order, by the paths of their recordings.
    by_path: HashMap<String, Vec<Numbered>>,
    paths_by_content: HashMap<Fingerprint, Vec<String>>,
    sizes: HashSet<u64>,
    /// No stem up to this number is free.
    used: usize,
}

type Numbered = (usize, Stem);

impl<'a> Planner<'a> {
    pub(in crate::transcribe) fn new(
        directory: &'a Path,
        formats: &'a [Format],
        policy: Policy,
        selection: Selection,
    ) -> Result<Self> {
        stem::create_directory(directory)?;
        Ok(Self {
            directory,
            formats,
            policy,
            selection,
            families: HashMap::new(),
            taken: Taken::default(),
        })
    }

    /// There is no plan if all the transcripts of `input` are to be skipped.
    pub(in crate::transcribe) fn plan(&mut self, input: Input) -> Option<Planned> {
        let Self { directory, formats, policy, selection, families, taken } = self;
        let plain = directory.join(input.name.with_extension(""));
        let recording = Recording::at(input.path.as_deref(), selection.clone());
        let family = families.entry(plain.clone()).or_insert_with(|| Family::read(&plain));

        let own = family.stems_of(&recording, taken, *policy);
        let mut stems = own.clone();
        stems.push(family.free_stem(&plain, taken));
        if policy.overwrite {
            // A file that was in the way before is what the flag is given for.
            let is_vacant = |stem: &Stem| !formats.iter().any(|&each| stem.file(each).exists());
            stems
                .sort_by_key(|(number, stem)| (stem.owner().is_none() && is_vacant(stem), *number));
        }

        let (mut wanted, mut unchecked) = (Vec::new(), Vec::new());
        let mut used = Vec::from_iter(own.iter().map(|(_, stem)| stem.path.clone()));
        for &format in *formats {
            if policy.skip_existing {
                if own.iter().any(|(_, stem)| stem.is_done(format, &recording)) {
                    continue;
                }
                let (_, first) = &stems[0];
                if first.occupant(format) == Occupant::Unknown {
                    unchecked.push(first.file(format).display().to_string());
                    used.push(first.path.clone());
                    continue;
                }
            }
            let usable = stems.iter().position(|(_, stem)| policy.may_write(stem, format));
            let index = usable.unwrap_or_else(|| {
                loop {
                    taken.add(&stems[stems.len() - 1].1.path);
                    stems.push(family.free_stem(&plain, taken));
                    if policy.may_write(&stems[stems.len() - 1].1, format) {
                        break stems.len() - 1;
                    }
                }
            });
            let (number, stem) = &stems[index];
            wanted.push((format, *number));
            used.push(stem.path.clone());
        }
        used.iter().for_each(|stem| taken.add(stem));

        if !unchecked.is_empty() {
            terminal::warn(format_args!(
                "{input}: skipping {}, but could not check that it came from this recording, as \
                 there is no record of its origin",
                unchecked.join(", ")
            ));
        } else if wanted.is_empty() {
            let numbered = own.first().filter(|(number, _)| *number > 1);
            let name = numbered.map(|(_, stem)| format!(" as {}.*", stem.path.display()));
            terminal::note(format_args!(
                "{input}: already transcribed{}",
                name.unwrap_or_default()
            ));
        }
        if wanted.is_empty() {
            own.iter().for_each(|(number, stem)| follow(&plain, *number, stem, &recording));
            return None;
        }
        Some(Planned { input, wanted, files: Some(Files { plain, recording, policy: *policy }) })
    }
}

/// Notes the new path and time of a recording that was moved, so that it need not be read again.
fn follow(plain: &Path, number: usize, stem: &Stem, recording: &Recording) {
    if stem.owner().is_some_and(|owner| recording.is(owner) && recording.has_moved_from(owner)) {
        let _lock = stem::lock(plain);
        let now = Stem::read(plain, number);
        if now.owner() == stem.owner() {
            now.save(recording.identity(), Vec::new());
        }
    }
}

impl Family {
    fn read(plain: &Path) -> Self {
        let mut family = Self::default();
        // The plain stem may be free again, once a file that was in the way has been removed.
        let stems = (1..).map(|number| (number, Stem::read(plain, number)));
        for (number, stem) in stems.take_while(|(number, stem)| *number == 1 || !stem.is_new()) {
            let Some(owner) = stem.owner().cloned() else { continue };
            if let Some(content) = owner.content {
                family.sizes.insert(content.bytes);
                family.paths_by_content.entry(content).or_default().push(owner.path.clone());
            }
            family.by_path.entry(owner.path).or_default().push((number, stem));
        }
        family
    }

    /// The stems that earlier runs gave to `recording`, in order.
    fn stems_of(&self, recording: &Recording, taken: &Taken, policy: Policy) -> Vec<Numbered> {
        let at = |path: &String| {
            self.by_path.get(path).into_iter().flatten().filter(|(_, stem)| !taken.has(&stem.path))
        };
        let same_at = |path: &String| {
            let same = at(path).filter(|(_, stem)| stem.owner().is_some_and(|o| recording.is(o)));
            Some(Vec::from_iter(same.cloned())).filter(|stems| !stems.is_empty())
        };
        let moved = || {
            recording.bytes().filter(|bytes| self.sizes.contains(bytes))?;
            self.paths_by_content.get(recording.content()?)?.iter().find_map(same_at)
        };
        // Only the latest at a path can have been unfinished, and each that is tried costs a read.
        let grown = || {
            let latest = at(&recording.path).next_back()?.1.owner()?;
            let stems = at(&recording.path).filter(|(_, stem)| stem.owner() == Some(latest));
            recording.continues(latest).then(|| stems.cloned().collect())
        };
        let replaced = || Some(vec![at(&recording.path).find(|_| policy.overwrite)?.clone()]);
        same_at(&recording.path).or_else(grown).or_else(moved).or_else(replaced).unwrap_or_default()
    }

    /// The first stem that no recording has.
    fn free_stem(&mut self, plain: &Path, taken: &Taken) -> Numbered {
        loop {
            let stem = Stem::read(plain, self.used + 1);
            if stem.owner().is_none() && !taken.has(&stem.path) {
                return (self.used + 1, stem);
            }
            self.used += 1;
        }
    }
}

impl Taken {
    fn add(&mut self, stem: &Path) {
        self.0.insert(stem.to_string_lossy().to_lowercase());
    }

    fn has(&self, stem: &Path) -> bool {
        self.0.contains(&stem.to_string_lossy().to_lowercase())
    }
}
