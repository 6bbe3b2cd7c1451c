//! Drives a run-time compiler. hipRTC and NVRTC have one interface under two sets of names.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use super::library::{Handle, Status, Text, common_functions, one_line};
use crate::kernels::SOURCES;

common_functions!(pub(super) Compiler {
    create = hiprtcCreateProgram | nvrtcCreateProgram(
        *mut Handle, Text, Text, c_int, *const Text, *const Text,
    ) -> Status;
    compile = hiprtcCompileProgram | nvrtcCompileProgram(Handle, c_int, *const Text) -> Status;
    destroy = hiprtcDestroyProgram | nvrtcDestroyProgram(*mut Handle) -> Status;
    log_size = hiprtcGetProgramLogSize | nvrtcGetProgramLogSize(Handle, *mut usize) -> Status;
    log = hiprtcGetProgramLog | nvrtcGetProgramLog(Handle, *mut c_char) -> Status;
    code_size = hiprtcGetCodeSize | nvrtcGetCUBINSize(Handle, *mut usize) -> Status;
    code = hiprtcGetCode | nvrtcGetCUBIN(Handle, *mut c_char) -> Status;
});

/// The functions that give the size of some output, and its bytes.
type Getters = (
    unsafe extern "C" fn(Handle, *mut usize) -> Status,
    unsafe extern "C" fn(Handle, *mut c_char) -> Status,
);

impl Compiler {
    /// The code of [`SOURCES`], or the compiler's log on one line.
    pub(super) fn run(&self, options: &[String]) -> Result<Vec<u8>, String> {
        let names = Texts::new(SOURCES.iter().map(|source| source.name));
        let texts = Texts::new(SOURCES.iter().map(|source| source.text));
        let options = Texts::new(options.iter().map(String::as_str));
        let (names, texts, options) = (names.pointers(), texts.pointers(), options.pointers());

        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the call, and the headers are all the sources but the first.
        let status = unsafe {
            let headers = SOURCES.len() as c_int - 1;
            let (header_texts, header_names) = (texts[1..].as_ptr(), names[1..].as_ptr());
            (self.create)(&mut program, texts[0], names[0], headers, header_texts, header_names)
        };
        if status != 0 {
            return Err(format!("error {status}"));
        }

        let fetch = |(get_size, get_bytes): Getters| {
            let mut size = 0;
            // SAFETY: the program is alive, and the getter writes one size.
            let sized = unsafe { get_size(program, &mut size) } == 0 && size > 0;
            let mut bytes = vec![0u8; size];
            // SAFETY: the buffer has the size that the other getter of the pair gave.
            (sized && unsafe { get_bytes(program, bytes.as_mut_ptr().cast()) } == 0)
                .then_some(bytes)
        };
        // SAFETY: the program is alive, and the count is that of the strings.
        let status = unsafe { (self.compile)(program, options.len() as c_int, options.as_ptr()) };
        let code =
            (status == 0).then(|| fetch((self.code_size, self.code))).flatten().ok_or_else(|| {
                let log = fetch((self.log_size, self.log)).unwrap_or_default();
                format!("error {status}, {}", one_line(&String::from_utf8_lossy(&log)))
            });
        // SAFETY: the program is alive, and is not used again.
        unsafe { (self.destroy)(&mut program) };
        code
    }
}

/// An array of C strings.
struct Texts(Vec<CString>);

impl Texts {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        Self(texts.map(|text| CString::new(text).expect("our own text has no NUL")).collect())
    }

    fn pointers(&self) -> Vec<Text> {
        self.0.iter().map(|text| text.as_ptr()).collect()
    }
}
