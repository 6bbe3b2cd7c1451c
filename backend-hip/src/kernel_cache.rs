//! Keeps compiled kernels and tuning's choices on disk, so that only the first start pays for them.
//!
//! A file holds a checksum, the whole key and the code. It appears by renaming, so no reader sees
//! half of one. A file that is damaged, or belongs to another key, counts as absent.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use latimer_engine_core::Result;
use latimer_engine_core::cache_dir::cache_dir;

use crate::kernels::SOURCES;

/// A directory of compiled modules, or nowhere.
pub(crate) struct KernelCache {
    directory: Option<PathBuf>,
}

impl KernelCache {
    /// The cache under `LATIMER_CACHE_DIR`, or else in the user's cache directory.
    pub(crate) fn of_user() -> Self {
        Self { directory: cache_dir("kernels") }
    }

    /// What `compile` makes of [`SOURCES`]. `compiler` gives the name and version of a compiler, or
    /// the card that is timed, and `options` all else that the result depends on.
    pub(crate) fn get_or_make(
        &self,
        compiler: &str,
        options: &[String],
        compile: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(directory) = &self.directory else { return compile() };
        let key = key(compiler, options);
        let path = directory.join(format!("{:016x}.bin", digest(&key)));
        if let Some(code) = read(&path, &key) {
            return Ok(code);
        }
        let code = compile()?;
        // A cache that cannot be written only costs the next start some time.
        let _ = write(directory, &path, &[&key[..], &code].concat());
        Ok(code)
    }
}

fn key(compiler: &str, options: &[String]) -> Vec<u8> {
    static SOURCES_DIGEST: LazyLock<u64> = LazyLock::new(|| {
        let parts = SOURCES.iter().flat_map(|source| [source.name, "\0", source.text, "\0"]);
        digest(String::from_iter(parts).as_bytes())
    });
    let (version, sources) = (env!("CARGO_PKG_VERSION"), *SOURCES_DIGEST);
    format!("latimer {version}, sources {sources:016x}, {compiler}, {options:?}\0").into_bytes()
}

/// It may change with the version of Rust, which merely causes a miss.
fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn read(path: &Path, key: &[u8]) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (checksum, body) = file.split_first_chunk()?;
    let code = body.strip_prefix(key)?;
    (u64::from_le_bytes(*checksum) == digest(body)).then(|| code.to_vec())
}

fn write(directory: &Path, path: &Path, body: &[u8]) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&digest(body).to_le_bytes())?;
    file.write_all(body)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};
    use std::{fs, thread};

    use latimer_engine_core::Error;
    use tempfile::tempdir;

    use super::KernelCache;

    fn cache_in(directory: &Path) -> KernelCache {
        KernelCache { directory: Some(directory.to_owned()) }
    }

    /// What the cache returns when compiling would give `code`.
    fn get(cache: &KernelCache, code: &[u8]) -> Vec<u8> {
        cache.get_or_make("cc 1", &["sm_90".into()], || Ok(code.to_vec())).unwrap()
    }

    fn files(directory: &Path) -> Vec<PathBuf> {
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn the_second_start_does_not_compile() {
        let directory = tempdir().unwrap();
        let nested = directory.path().join("not yet/there");
        assert_eq!(get(&cache_in(&nested), b"first"), b"first");
        assert_eq!(get(&cache_in(&nested), b"second"), b"first");
    }

    #[test]
    fn another_compiler_or_option_compiles_again() {
        let directory = tempdir().unwrap();
        let cache = cache_in(directory.path());
        get(&cache, b"old");
        for (compiler, option) in [("cc 2", "sm_90"), ("cc 1", "sm_80")] {
            let code = cache.get_or_make(compiler, &[option.into()], || Ok(b"new".to_vec()));
            assert_eq!(code.unwrap(), b"new");
        }
        assert_eq!(get(&cache, b"new"), b"old");
    }

    #[test]
    fn a_damaged_file_is_replaced() {
        let damages: [fn(&mut Vec<u8>); 4] = [
            |file| file.clear(),
            |file| file.truncate(file.len() - 1),
            |file| file[20] ^= 1,
            |file| *file.last_mut().unwrap() ^= 1,
        ];
        for damage in damages {
            let directory = tempdir().unwrap();
            let cache = cache_in(directory.path());
            get(&cache, b"first");
            let path = files(directory.path()).remove(0);
            let mut file = fs::read(&path).unwrap();
            damage(&mut file);
            fs::write(&path, file).unwrap();
            assert_eq!(get(&cache, b"second"), b"second");
            assert_eq!(get(&cache, b"third"), b"second");
        }
    }

    #[test]
    fn an_unwritable_cache_still_gives_the_code() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(get(&cache_in(&file.path().join("kernels")), b"code"), b"code");
    }

    #[test]
    fn a_failed_compilation_is_reported_and_not_kept() {
        let directory = tempdir().unwrap();
        let fail = || Err(Error::Unavailable("no".into()));
        assert!(cache_in(directory.path()).get_or_make("cc 1", &[], fail).is_err());
        assert!(files(directory.path()).is_empty());
    }

    #[test]
    fn concurrent_starts_all_get_whole_code_and_leave_one_file() {
        let directory = tempdir().unwrap();
        let code = vec![7; 1 << 20];
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert!(get(&cache_in(directory.path()), &code) == code));
            }
        });
        assert_eq!(files(directory.path()).len(), 1);
    }
}
