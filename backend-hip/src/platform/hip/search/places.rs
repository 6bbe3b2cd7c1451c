//! Lists the places where ROCm may be installed, most deliberate first.
//!
//! The working directory is never among them, since anyone may have put a library there.

use std::path::{Path, PathBuf};

use super::{Machine, Os, Part, matching};

/// The folders that the libraries of one install would be in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub folders: Vec<PathBuf>,
}

impl Place {
    /// The first file of `part` in ROCm `major`.
    pub(crate) fn file(&self, machine: &dyn Machine, part: Part, major: u32) -> Option<PathBuf> {
        part.files(machine.os(), major).iter().flat_map(|name| self.matching(machine, name)).next()
    }

    pub(crate) fn matching(&self, machine: &dyn Machine, pattern: &str) -> Vec<PathBuf> {
        self.folders.iter().flat_map(|folder| matching(machine, folder, pattern)).collect()
    }

    /// Its folders, for people.
    pub(crate) fn spellings(&self) -> Vec<String> {
        self.folders.iter().map(|folder| folder.display().to_string()).collect()
    }

    /// The runtime of ROCm `major`. On Windows, an SDK that has none goes with the driver's.
    pub(crate) fn runtime(&self, machine: &dyn Machine, major: u32) -> Option<PathBuf> {
        self.file(machine, Part::Runtime, major).or_else(|| {
            let driver = Self::driver(machine)?.file(machine, Part::Runtime, major)?;
            self.file(machine, Part::Hiprtc, major).map(|_| driver)
        })
    }

    /// Where AMD's display driver puts its runtime, on Windows.
    pub(crate) fn driver(machine: &dyn Machine) -> Option<Self> {
        let windows = machine.path("SystemRoot").filter(|_| machine.os() == Os::Windows)?;
        Some(windows.join("System32").into())
    }
}

impl From<PathBuf> for Place {
    fn from(folder: PathBuf) -> Self {
        Self { folders: vec![folder] }
    }
}

/// Each place once, whether or not it exists.
pub(crate) fn places(machine: &dyn Machine) -> Vec<Place> {
    let mut list = List { machine, places: Vec::new() };
    list.folders(machine.program_folder());
    for root in ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(|name| machine.path(name)) {
        list.prefix(&root);
        list.folders([root]);
    }
    list.python();
    match machine.os() {
        Os::Linux => list.linux(),
        Os::Windows => list.windows(),
    }
    list.places
}

struct List<'a> {
    machine: &'a dyn Machine,
    places: Vec<Place>,
}

impl List<'_> {
    fn linux(&mut self) {
        let machine = self.machine;
        self.folders(machine.path_list("LD_LIBRARY_PATH"));
        // A tarball may be unpacked anywhere, and is then known by its tools.
        for tools in machine.path_list("PATH") {
            if let Some(root) = tools.parent().filter(|_| machine.exists(&tools.join("hipconfig")))
            {
                self.prefix(root);
            }
        }
        let (opt, rocm) = (Path::new("/opt"), Path::new("/opt/rocm"));
        self.prefix(rocm);
        for root in [matching(machine, rocm, "core*"), matching(machine, opt, "rocm-*")].concat() {
            self.prefix(&root);
        }
        self.folders([format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into()]);
        self.folders(["/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from));
        if let Some(home) = machine.path("HOME") {
            self.wheels_of(&home.join(".local"));
        }
    }

    /// The driver's runtime comes last, because it has no other library with it.
    fn windows(&mut self) {
        let machine = self.machine;
        let driver = Place::driver(machine);
        let system = driver.as_ref().map(|driver| &driver.folders[0]);
        let path = machine.path_list("PATH");
        let plain = |folder: &Path| folder.components().collect::<PathBuf>().into_os_string();
        let is_system = |folder: &Path| {
            system.is_some_and(|system| plain(folder).eq_ignore_ascii_case(plain(system)))
        };
        self.folders(path.iter().filter(|folder| !is_system(folder)).cloned());
        if let Some(programs) = machine.path("ProgramFiles") {
            for sdk in matching(machine, &programs.join("AMD").join("ROCm"), "*") {
                self.prefix(&sdk);
            }
        }
        for scripts in path.iter().filter(|folder| folder.ends_with("Scripts")) {
            scripts.parent().into_iter().for_each(|python| self.wheels_of(python));
        }
        if let Some(data) = machine.path("APPDATA") {
            for python in matching(machine, &data.join("Python"), "Python3*") {
                self.wheels(&python.join("site-packages"));
            }
        }
        driver.into_iter().for_each(|driver| self.add(driver));
    }

    /// What the Python package names, since its interpreter may belong to another environment.
    /// Then the active environments, the one that the executable is installed in, and one beside
    /// it.
    fn python(&mut self) {
        let machine = self.machine;
        machine.path_list("LATIMER_SITE_PACKAGES").iter().for_each(|folder| self.wheels(folder));
        let (conda, program) = (machine.path("CONDA_PREFIX"), machine.program_folder());
        let around = program.as_deref().and_then(Path::parent).map(Path::to_owned);
        let beside = program.map(|folder| folder.join(".venv"));
        for root in [machine.path("VIRTUAL_ENV"), conda.clone(), around, beside].iter().flatten() {
            self.wheels_of(root);
        }
        match (conda, machine.os()) {
            (Some(conda), Os::Linux) => self.prefix(&conda),
            (Some(conda), Os::Windows) => self.prefix(&conda.join("Library")),
            (None, _) => {}
        }
    }

    fn wheels_of(&mut self, python: &Path) {
        let libraries = match self.machine.os() {
            Os::Linux => matching(self.machine, &python.join("lib"), "python3*"),
            Os::Windows => vec![python.join("Lib")],
        };
        libraries.iter().for_each(|library| self.wheels(&library.join("site-packages")));
    }

    /// The `rocm-sdk` wheels split one install between two packages.
    fn wheels(&mut self, site_packages: &Path) {
        let inner = if self.machine.os() == Os::Windows { "bin" } else { "lib" };
        let mut packages = matching(self.machine, site_packages, "_rocm_sdk_core*");
        if !packages.is_empty() {
            packages.extend(matching(self.machine, site_packages, "_rocm_sdk_libraries*"));
            self.add(Place {
                folders: packages.iter().map(|package| package.join(inner)).collect(),
            });
        }
    }

    fn prefix(&mut self, root: &Path) {
        let inner: &[_] =
            if self.machine.os() == Os::Windows { &["bin"] } else { &["lib", "lib64"] };
        self.add(Place { folders: inner.iter().map(|inner| root.join(inner)).collect() });
    }

    fn folders(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        folders.into_iter().for_each(|folder| self.add(folder.into()));
    }

    fn add(&mut self, place: Place) {
        let covers = |known: &Place| place.folders.iter().all(|new| known.folders.contains(new));
        if !self.places.iter().any(covers) {
            self.places.push(place);
        }
    }
}
