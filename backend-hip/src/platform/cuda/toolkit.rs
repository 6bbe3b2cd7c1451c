//! Finds an NVRTC and a cuBLAS that suit the driver and the card.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use latimer_engine_core::{Error, Result};

use super::card::Card;
use crate::LibraryReport;
use crate::platform::library::Library;

/// Each major version of CUDA, newest first, with the oldest architecture that it supports.
const VERSIONS: [(i32, i32); 2] = [(13, 75), (12, 50)];

/// One of the toolkit's libraries.
pub(super) struct Part {
    title: &'static str,
    /// For a major version: the file, and the start of its companion's name.
    names: fn(i32) -> [String; 2],
    /// What is lost without it.
    loss: &'static str,
}

pub(super) const NVRTC: Part =
    Part { title: "NVRTC", names: nvrtc_names, loss: "only kernels that are built in can be used" };
pub(super) const CUBLAS: Part =
    Part { title: "cuBLAS", names: cublas_names, loss: "large matmuls use built-in kernels" };

const REMEDY: &str = "install the CUDA Toolkit, or set CUDA_PATH to where it is";

/// The libraries that do not come with the driver. Their versions need not agree.
pub(super) struct Toolkit {
    card: String,
    majors: Vec<i32>,
}

impl Toolkit {
    pub(super) const SYSTEM_PATH: &str = "the system's library path";

    pub(super) fn new(card: &Card) -> Result<Self> {
        let suits = |&(major, oldest): &(i32, i32)| {
            (major <= card.driver_major && oldest <= card.architecture).then_some(major)
        };
        let majors: Vec<i32> = VERSIONS.iter().filter_map(suits).collect();
        let card = card.description.clone();
        if majors.is_empty() {
            return Err(Error::Unavailable(format!("{card} is too old for CUDA 12; use the CPU")));
        }
        Ok(Self { card, majors })
    }

    pub(super) fn find(&self, part: &Part) -> Result<Library> {
        let directories = directories();
        let found = self.majors.iter().find_map(|&major| {
            let [name, companion] = (part.names)(major);
            load(&name, &companion, &directories)
        });
        found.ok_or_else(|| {
            Error::Unavailable(format!(
                "{} needs {}, and {} is neither on the library path nor in {}; {REMEDY}",
                self.card,
                part.title,
                self.file_names(part).join(" or "),
                if cfg!(windows) { "CUDA_PATH" } else { "CUDA_PATH or /usr/local/cuda" },
            ))
        })
    }

    pub(super) fn report(&self, part: &Part) -> LibraryReport {
        let Ok(library) = self.find(part) else {
            let mut searched = vec![Self::SYSTEM_PATH.into()];
            searched.extend(directories().iter().map(|directory| directory.display().to_string()));
            let remedy = format!("without it {}; {REMEDY}", part.loss);
            return LibraryReport::missing(part.title, self.file_names(part), searched, remedy);
        };
        LibraryReport::found(part.title, library.path)
    }

    fn file_names(&self, part: &Part) -> Vec<String> {
        self.majors.iter().map(|&major| (part.names)(major)[0].clone()).collect()
    }
}

/// Looks for `name` on the system's search path, and then in `directories`.
///
/// A library may open a `companion` by name, which the system would not look for beside it. So in
/// one of `directories`, the files whose names start like that are loaded first.
fn load(name: &str, companion: &str, directories: &[PathBuf]) -> Option<Library> {
    let in_directory = |directory: &PathBuf| {
        let path = path::absolute(directory.join(name)).ok().filter(|path| path.is_file())?;
        for file in fs::read_dir(path.parent()?).ok()?.flatten() {
            if file.file_name().to_string_lossy().starts_with(companion) {
                let _ = Library::open(&file.path());
            }
        }
        Library::open(&path).ok()
    };
    Library::open(Path::new(name)).ok().or_else(|| directories.iter().find_map(in_directory))
}

fn nvrtc_names(major: i32) -> [String; 2] {
    if cfg!(windows) {
        [format!("nvrtc64_{major}0_0.dll"), format!("nvrtc-builtins64_{major}")]
    } else {
        [format!("libnvrtc.so.{major}"), format!("libnvrtc-builtins.so.{major}")]
    }
}

fn cublas_names(major: i32) -> [String; 2] {
    if cfg!(windows) {
        [format!("cublas64_{major}.dll"), format!("cublasLt64_{major}")]
    } else {
        [format!("libcublas.so.{major}"), format!("libcublasLt.so.{major}")]
    }
}

fn directories() -> Vec<PathBuf> {
    let usual: &[&str] = if cfg!(windows) { &[] } else { &["/usr/local/cuda", "/opt/cuda"] };
    let named = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(env::var_os);
    let roots = named.filter(|root| !root.is_empty()).chain(usual.iter().map(Into::into));
    roots.flat_map(|root| inside(Path::new(&root), cfg!(windows))).collect()
}

/// Where the libraries are under `root`, which is a toolkit, the `nvidia/cu13` of CUDA 13's wheels,
/// or the `nvidia` of CUDA 12's.
fn inside(root: &Path, windows: bool) -> Vec<PathBuf> {
    let folders: &[&str] = match windows {
        true => &["bin/x64", "bin", "bin/x86_64", "cuda_nvrtc/bin", "cublas/bin"],
        false => &["lib64", "lib", "cuda_nvrtc/lib", "cublas/lib"],
    };
    folders.iter().map(|folder| root.join(PathBuf::from_iter(folder.split('/')))).collect()
}

#[cfg(test)]
mod tests {
    use super::{Path, inside};

    /// The folders are those that NVIDIA's wheels list.
    #[test]
    fn the_folders_of_every_wheel_are_searched() {
        for (windows, root, folder) in [
            (true, "nvidia/cu13", "nvidia/cu13/bin/x86_64"),
            (true, "nvidia", "nvidia/cuda_nvrtc/bin"),
            (true, "nvidia", "nvidia/cublas/bin"),
            (false, "nvidia/cu13", "nvidia/cu13/lib"),
            (false, "nvidia", "nvidia/cuda_nvrtc/lib"),
            (false, "nvidia", "nvidia/cublas/lib"),
        ] {
            assert!(inside(Path::new(root), windows).contains(&folder.into()), "{folder}");
        }
    }
}
