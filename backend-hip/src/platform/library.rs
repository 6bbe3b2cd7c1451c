//! Loads a vendor's shared library at run time, and binds its functions.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

/// Any of the libraries' opaque pointers, or an address in device memory.
pub(super) type Handle = *mut c_void;
pub(super) type Text = *const c_char;
/// What every call returns. Zero is success. Like every enum it is bound as a plain integer, since
/// a newer library may return a value that we do not know.
pub(super) type Status = c_int;

/// A library that stays loaded for good, because vendors' libraries do not all survive unloading.
pub(super) struct Library {
    loaded: ManuallyDrop<libloading::Library>,
    /// What it was opened by.
    pub path: PathBuf,
}

impl Library {
    /// `path` is absolute, or a bare name for the system to look up. An error is the loader's
    /// reason.
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: loading runs the library's initialisers. Only a vendor's own libraries are named,
        // and those may be loaded at any time, from any thread.
        match unsafe { load(path) } {
            Ok(loaded) => Ok(Self { loaded: ManuallyDrop::new(loaded), path: path.to_owned() }),
            Err(error) => Err(one_line(&error.source().unwrap_or(&error).to_string())),
        }
    }

    /// The function called `name`, or words that say that it is missing.
    ///
    /// # Safety
    ///
    /// `F` must be the type of a pointer to that function.
    pub(super) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        const { assert!(size_of::<F>() == size_of::<Handle>()) };
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    fn address(&self, name: &str) -> Result<Handle, String> {
        // SAFETY: any symbol has an address.
        let symbol = unsafe { self.loaded.get::<Handle>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| format!("{} lacks {name}", self.path.display()))
    }
}

/// The `name` that a library gave for `status`, or else its number.
///
/// # Safety
///
/// `name` must be null or a C string.
pub(super) unsafe fn status_name(name: Text, status: Status) -> String {
    if name.is_null() {
        return format!("error {status}");
    }
    // SAFETY: the caller vouches for the string.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()
}

/// A vendor's message, made fit for one of ours.
pub(super) fn one_line(text: &str) -> String {
    text.replace('\0', " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(not(windows))]
unsafe fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the caller vouches for the initialisers.
    unsafe { libloading::Library::new(path) }
}

/// Unless it is told to, Windows does not look for a library's imports beside that library.
#[cfg(windows)]
unsafe fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::windows as os;
    let beside = os::LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | os::LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    let flags = if path.is_absolute() { beside } else { 0 };
    // SAFETY: the caller vouches for the initialisers.
    unsafe { os::Library::load_with_flags(path, flags) }.map(Into::into)
}

/// Declares a struct of C functions, each in a field of its own name, and `bind` to look them up.
macro_rules! functions {
    ($public:vis $table:ident { $($name:ident($($parameter:ty),* $(,)?) -> $result:ty;)+ }) => {
        #[expect(non_snake_case, reason = "the fields are the library's symbols")]
        $public struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)+
        }

        impl $table {
            $public fn bind(
                library: &$crate::platform::library::Library,
            ) -> std::result::Result<Self, String> {
                Ok(Self {
                    // SAFETY: each type is that of the vendor's header.
                    $($name: unsafe { library.function(stringify!($name)) }?,)+
                })
            }
        }
    };
}

/// Like [`functions`], for those that both vendors have. Each field lists AMD's name, then
/// NVIDIA's.
macro_rules! common_functions {
    ($public:vis $table:ident {
        $($field:ident = $amd:ident | $nvidia:ident($($parameter:ty),* $(,)?) -> $result:ty;)+
    }) => {
        #[derive(Clone, Copy)]
        $public struct $table {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)+
        }

        impl $table {
            $public fn bind(
                library: &$crate::platform::library::Library,
                vendor: $crate::Vendor,
            ) -> std::result::Result<Self, String> {
                let name = |amd, nvidia| if vendor == $crate::Vendor::Amd { amd } else { nvidia };
                Ok(Self {$(
                    // SAFETY: each type is that of both vendors' headers.
                    $field: unsafe {
                        library.function(name(stringify!($amd), stringify!($nvidia)))
                    }?,
                )+})
            }
        }
    };
}

pub(super) use {common_functions, functions};

#[cfg(test)]
mod tests {
    use super::Library;

    #[test]
    fn a_file_that_does_not_load_gives_the_loaders_reason() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("not a library.dll");
        std::fs::write(&file, [b'x'; 4096]).unwrap();
        let reason = Library::open(&file).err().unwrap();
        let expected = if cfg!(windows) { "os error" } else { "not a library.dll" };
        assert!(reason.contains(expected), "{reason}");
    }
}
