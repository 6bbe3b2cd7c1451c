//! The functions of ALSA's library, which is loaded at run time.

use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::io;
use std::sync::OnceLock;

use libloading::Library;

pub(super) type Pcm = *mut c_void;
pub(super) type Hint = *mut c_void;
/// `snd_local_error_handler_t`, whose last argument is a `va_list`.
type Handler =
    extern "C" fn(*const c_char, c_int, *const c_char, c_int, *const c_char, *mut c_void);

pub(super) const STREAM_CAPTURE: c_uint = 1;
pub(super) const FORMAT_S16: c_int = if cfg!(target_endian = "little") { 2 } else { 3 };
pub(super) const ACCESS_RW_INTERLEAVED: c_uint = 3;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)+) => {
        pub(super) struct Alsa {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)+
            _library: Library,
        }

        fn load() -> Result<Alsa, libloading::Error> {
            // SAFETY: the library's initialisers are harmless, and the types are those of
            // `asoundlib.h`. The pointers are kept with the library.
            unsafe {
                let library = Library::new("libasound.so.2")?;
                Ok(Alsa { $($name: *library.get(stringify!($name))?,)+ _library: library })
            }
        }
    };
}

functions! {
    snd_device_name_free_hint(*mut Hint) -> c_int;
    snd_device_name_get_hint(Hint, *const c_char) -> *mut c_char;
    snd_device_name_hint(c_int, *const c_char, *mut *mut Hint) -> c_int;
    snd_lib_error_set_local(Option<Handler>) -> Option<Handler>;
    snd_pcm_close(Pcm) -> c_int;
    snd_pcm_open(*mut Pcm, *const c_char, c_uint, c_int) -> c_int;
    snd_pcm_readi(Pcm, *mut c_void, c_ulong) -> c_long;
    snd_pcm_recover(Pcm, c_int, c_int) -> c_int;
    snd_pcm_set_params(Pcm, c_int, c_uint, c_uint, c_uint, c_int, c_uint) -> c_int;
    snd_pcm_start(Pcm) -> c_int;
    snd_strerror(c_int) -> *const c_char;
}

impl Alsa {
    pub(super) fn get() -> io::Result<&'static Self> {
        static ALSA: OnceLock<Option<Alsa>> = OnceLock::new();
        ALSA.get_or_init(|| load().ok()).as_ref().ok_or_else(|| {
            io::Error::other(
                "this system lacks ALSA's libasound.so.2; install libasound2 or alsa-lib",
            )
        })
    }

    /// Runs `work` without the lines that ALSA would print about each failure.
    pub(super) fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        extern "C" fn ignore(
            _: *const c_char,
            _: c_int,
            _: *const c_char,
            _: c_int,
            _: *const c_char,
            _: *mut c_void,
        ) {
        }

        // SAFETY: the handler reads none of its arguments, and is only this thread's.
        let before = unsafe { (self.snd_lib_error_set_local)(Some(ignore)) };
        let result = work();
        // SAFETY: it is the handler that the thread had.
        unsafe { (self.snd_lib_error_set_local)(before) };
        result
    }

    pub(super) fn check(&self, status: c_int) -> io::Result<()> {
        if status >= 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any number.
        let message = unsafe { CStr::from_ptr((self.snd_strerror)(status)) };
        Err(io::Error::other(message.to_string_lossy()))
    }
}
