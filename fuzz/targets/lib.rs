//! What the fuzz targets share: a bound on memory, and a file to parse.

use std::alloc::System;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

use cap::Cap;
use latimer_engine_core::formats::Checkpoint;

/// Inputs have at most 64 kB. A parser that wants this much has believed a declared size, and aborts.
#[global_allocator]
static MEMORY: Cap<System> = Cap::new(System, 32 << 20);

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let scratch = env::var_os("LATIMER_FUZZ_SCRATCH").map_or_else(env::temp_dir, PathBuf::from);
    let folder = scratch.join(format!("latimer-fuzz-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    folder
});

/// Writes `bytes` as the file `name`, and returns its folder.
pub fn folder_with(name: &str, bytes: &[u8]) -> &'static Path {
    // A file that is truncated and rewritten makes some file systems wait for the disk.
    let _ = fs::remove_file(FOLDER.join(name));
    fs::write(FOLDER.join(name), bytes).unwrap();
    &FOLDER
}

/// A tensor that a reader has accepted must be readable from its first row to its last.
pub fn read_tensors(checkpoint: &Checkpoint) {
    for (_, tensor) in checkpoint.iter() {
        let mut values = vec![0.0; tensor.cols()];
        tensor.read_row(0, &mut values);
        tensor.read_row(tensor.rows() - 1, &mut values);
    }
}
