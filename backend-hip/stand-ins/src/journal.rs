//! What the stand-ins saw, as a folder with a file for each process.
//!
//! An event is a line of JSON. It is written at once, so it survives a crash.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fmt, process};

use serde::{Deserialize, Serialize};

/// Holds the folder's path.
pub(crate) const VARIABLE: &str = "LATIMER_STAND_IN_JOURNAL";

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// A library was loaded from this file.
    Loaded(PathBuf),
    /// A resource, such as `stream` or `hipBLAS handle`, was made, on this card if on any.
    Created(String, Option<usize>),
    /// Such a resource was released.
    Destroyed(String),
    /// hipRTC compiled the kernels for this architecture.
    Compiled(String),
    /// A kernel of this name was looked up in a module.
    LookedUp(String),
    /// A kernel of this name, `hipBLAS`, `MIOpen` or a `graph` first ran on this card.
    Ran(String, usize),
    /// A kernel of this name had these multiply-adds in its matrix instructions. It is noted only
    /// under [`Flaw::RunsFirstBlock`](crate::Flaw::RunsFirstBlock).
    Launched(String, u64),
    /// A graph of this many kernels was instantiated.
    Instantiated(usize),
    /// This card got a second hardware queue, with which some never idle.
    SecondQueue(usize),
    /// An allocation went to the host's memory.
    Spilled,
    /// A [`Fault`](crate::Fault) made this function fail.
    Injected(String),
    /// A call broke a library's rules, or a kernel broke a card's.
    Misuse(String),
}

impl Event {
    pub(crate) fn note(&self) {
        static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
            let path = Path::new(&env::var_os(VARIABLE)?).join(process::id().to_string());
            let file = File::options().create(true).append(true).open(path);
            Some(file.expect("the journal can be opened"))
        });
        if let Some(mut file) = FILE.as_ref() {
            let line = serde_json::to_string(self).expect("paths are Unicode") + "\n";
            file.write_all(line.as_bytes()).expect("the journal can be written");
        }
    }
}

/// The events so far. Those of one process are in order.
pub struct Journal(pub Vec<Event>);

impl Journal {
    pub(crate) fn read(folder: &Path) -> Self {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let text: String = files.map(|file| fs::read_to_string(file).unwrap()).collect();
        Self(text.lines().map(|line| serde_json::from_str(line).expect("a whole event")).collect())
    }

    /// That of the site which this process runs in.
    pub fn current() -> Self {
        Self::read(Path::new(&env::var_os(VARIABLE).expect("this process runs in a site")))
    }

    /// The files that were loaded whose names contain `part`.
    pub fn loaded(&self, part: &str) -> Vec<&Path> {
        let paths = self.0.iter().filter_map(|event| match event {
            Event::Loaded(path) => Some(path.as_path()),
            _ => None,
        });
        let named = |path: &&Path| path.file_name().unwrap().to_string_lossy().contains(part);
        paths.filter(named).collect()
    }

    /// Whether anything whose name starts with `what` ran on `card`.
    pub fn ran(&self, what: &str, card: usize) -> bool {
        self.0.iter().any(|event| match event {
            Event::Ran(name, on) => *on == card && name.starts_with(what),
            _ => false,
        })
    }

    /// The kernels that were looked up, and never ran on `card`.
    pub fn idle_kernels(&self, card: usize) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |event| match event {
            Event::LookedUp(name) if !self.0.contains(&Event::Ran(name.clone(), card)) => {
                Some(&name[..])
            }
            _ => None,
        })
    }

    /// Whether anything was made on `card`.
    pub fn opened(&self, card: usize) -> bool {
        self.0.iter().any(|event| matches!(event, Event::Created(_, on) if *on == Some(card)))
    }

    /// The kernels of each graph that was instantiated.
    pub fn graphs(&self) -> Vec<usize> {
        let kernels = |event: &Event| match *event {
            Event::Instantiated(kernels) => Some(kernels),
            _ => None,
        };
        self.0.iter().filter_map(kernels).collect()
    }

    /// How often hipRTC compiled a unit of kernels.
    pub fn compilations(&self) -> usize {
        self.0.iter().filter(|event| matches!(event, Event::Compiled(_))).count()
    }

    /// Every misuse, and every kind of resource that is still held.
    pub fn complaints(&self) -> Vec<String> {
        let (mut complaints, mut held) = (Vec::new(), BTreeMap::<&str, isize>::new());
        for event in &self.0 {
            match event {
                Event::Misuse(what) => complaints.push(what.clone()),
                Event::Created(kind, _) => *held.entry(kind).or_default() += 1,
                Event::Destroyed(kind) => *held.entry(kind).or_default() -= 1,
                _ => {}
            }
        }
        let leaks = held.into_iter().filter(|&(_, count)| count != 0);
        complaints.extend(leaks.map(|(kind, count)| format!("{kind}: {count} never released")));
        complaints
    }
}

/// Leaves out resources and look-ups, which are many.
impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let notable = |event: &&Event| {
            !matches!(event, Event::Created(..) | Event::Destroyed(_) | Event::LookedUp(_))
        };
        f.debug_list().entries(self.0.iter().filter(notable)).finish()
    }
}
