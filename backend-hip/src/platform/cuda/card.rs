//! Finds the driver and a card, without yet using the card.

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::ptr;

use latimer_engine_core::{Error, Result};

use super::sys::{self, Cuda, Startup};
use crate::Vendor;
use crate::platform::library::{Library, Status, status_name};
use crate::platform::queue::{Api, NO_DEVICE};

pub(super) const DRIVER_FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
pub(super) const NO_CARD: &str =
    "the NVIDIA driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES";
const OLDEST_DRIVER: i32 = 12;

/// What is known of a card before it has a context.
#[derive(Clone)]
pub(super) struct Card {
    pub device: c_int,
    pub name: String,
    pub description: String,
    pub integrated: bool,
    /// The compute capability, as in `sm_90`.
    pub architecture: i32,
    pub memory: usize,
    pub multiprocessors: usize,
    /// The newest major version of CUDA that the driver runs.
    pub driver_major: i32,
    /// Whether a kernel may start before the last has ended, in graphs too. The prelude's
    /// `await_previous_kernel` must wait on every such card.
    pub overlaps_kernels: bool,
}

impl Card {
    pub(super) fn find(driver: &Driver, index: usize) -> Result<Self> {
        let count = driver.cards;
        if index >= count {
            return Err(Error::Unavailable(format!(
                "there is no NVIDIA card number {index}: the driver sees {count}, counted from 0"
            )));
        }

        let (cuda, check) = (&driver.cuda, |status| driver.startup.check(status));
        let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
        // SAFETY: each call writes one value of its pointer's type, or fewer bytes than `name` has.
        unsafe {
            check((cuda.cuDeviceGet)(&mut device, index as c_int))?;
            check((cuda.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, device))?;
            check((cuda.cuDeviceTotalMem_v2)(&mut memory, device))?;
        }
        let attribute = |id| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            check(unsafe { (cuda.cuDeviceGetAttribute)(&mut value, id, device) }).map(|()| value)
        };
        let major = attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let multiprocessors = attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        Ok(Self {
            device,
            description: format!("{name} (CUDA device {index})"),
            name: name.into_owned(),
            integrated: attribute(sys::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            architecture: 10 * major + minor,
            memory,
            multiprocessors: multiprocessors.max(1) as usize,
            driver_major: driver.version / 1000,
            overlaps_kernels: major >= 9 && driver.version >= 12030,
        })
    }
}

/// The driver, started.
pub(super) struct Driver {
    pub startup: Startup,
    pub cuda: Cuda,
    pub api: Api,
    /// The newest CUDA that it runs, as in 12040 for 12.4.
    pub version: i32,
    pub cards: usize,
}

impl Driver {
    /// The driver's library, if it is installed.
    pub(super) fn library() -> Option<Library> {
        let names: &[_] = if cfg!(windows) { &[DRIVER_FILE] } else { &[DRIVER_FILE, "libcuda.so"] };
        names.iter().find_map(|name| Library::open(Path::new(name)).ok())
    }

    pub(super) fn start() -> Result<Self> {
        let absent = "no NVIDIA driver was found; install one for CUDA 12 or later, or use the CPU";
        let library = Self::library().ok_or_else(|| Error::Unavailable(absent.into()))?;
        let incomplete = |why| Error::Unavailable(format!("{why}; reinstall the NVIDIA driver"));
        let startup = Startup::bind(&library).map_err(incomplete)?;
        let (mut version, mut cards) = (0, 0);
        // SAFETY: these need no context, and each writes at most one integer.
        unsafe {
            startup.check((startup.cuInit)(0))?;
            startup.check((startup.cuDriverGetVersion)(&mut version))?;
            startup.check((startup.cuDeviceGetCount)(&mut cards))?;
        }
        let major = version / 1000;
        if major < OLDEST_DRIVER {
            return Err(Error::Unavailable(format!(
                "the NVIDIA driver is for CUDA {major}; update it to one for CUDA 12 or later"
            )));
        }
        let cuda = Cuda::bind(&library).map_err(incomplete)?;
        let api = Api::bind(&library, Vendor::Nvidia).map_err(incomplete)?;
        Ok(Self { startup, cuda, api, version, cards: cards as usize })
    }
}

impl Startup {
    pub(super) fn error_name(&self, status: Status) -> String {
        let mut name = ptr::null();
        // SAFETY: it writes a constant C string, or null for a status that it does not know.
        unsafe {
            (self.cuGetErrorName)(status, &mut name);
            status_name(name, status)
        }
    }

    fn check(&self, status: Status) -> Result<()> {
        match status {
            0 => Ok(()),
            NO_DEVICE => Err(Error::Unavailable(NO_CARD.into())),
            _ => Err(Error::Unavailable(format!(
                "the NVIDIA driver did not start ({}); check that nvidia-smi works",
                self.error_name(status)
            ))),
        }
    }
}
