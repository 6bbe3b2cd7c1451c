//! Compiles the kernels for a card with NVRTC.

use std::ffi::c_int;

use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::sys;
use crate::kernel_cache::KernelCache;
use crate::kernels::Unit;
use crate::platform::compiler::Compiler;
use crate::platform::library::Library;
use crate::precision::Precision;
use crate::{Vendor, kernels};

/// The oldest release whose code for Hopper's warpgroup instructions has been run.
const FIRST_FOR_WGMMA: (c_int, c_int) = (13, 0);

pub(super) struct Nvrtc {
    compiler: Compiler,
    functions: sys::Nvrtc,
}

impl Nvrtc {
    pub(super) fn new(library: &Library, card: &Card) -> Result<Self> {
        let failure = |why: String| failure(card, &why);
        let compiler = Compiler::bind(library, Vendor::Nvidia).map_err(failure)?;
        Ok(Self { compiler, functions: sys::Nvrtc::bind(library).map_err(failure)? })
    }

    /// A unit for `card`: machine code, or PTX if the card is newer than the compiler.
    pub(super) fn kernels(&self, card: &Card, precision: Precision, unit: Unit) -> Result<Vec<u8>> {
        let target = self.target(card)?;
        let (architecture, compiler) = if target != card.architecture {
            let sys::Nvrtc { nvrtcGetPTXSize: code_size, nvrtcGetPTX: code, .. } = self.functions;
            (format!("compute_{target}"), Compiler { code_size, code, ..self.compiler })
        } else if target == 90 && self.release() >= FIRST_FOR_WGMMA {
            ("sm_90a".into(), self.compiler)
        } else {
            (format!("sm_{target}"), self.compiler)
        };
        let mut options = kernels::options(precision, unit);
        options.push(format!("--gpu-architecture={architecture}"));
        // NVRTC otherwise takes a generic lambda for host code.
        options.push("--device-as-default-execution-space".into());
        KernelCache::of_user().get_or_make(&self.version(), &options, || {
            compiler.run(&options).map_err(|log| failure(card, &log))
        })
    }

    /// The newest architecture that it knows and `card` can run.
    pub(super) fn target(&self, card: &Card) -> Result<c_int> {
        let runnable = self.architectures().into_iter().filter(|&known| known <= card.architecture);
        runnable.max().ok_or_else(|| failure(card, "it does not support the card"))
    }

    pub(super) fn version(&self) -> String {
        let (major, minor) = self.release();
        format!("NVRTC {major}.{minor}")
    }

    fn release(&self) -> (c_int, c_int) {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers, and fails only for null pointers.
        unsafe { (self.functions.nvrtcVersion)(&mut major, &mut minor) };
        (major, minor)
    }

    fn architectures(&self) -> Vec<c_int> {
        let mut count = 0;
        // SAFETY: it writes one integer, and fails only for a null pointer.
        unsafe { (self.functions.nvrtcGetNumSupportedArchs)(&mut count) };
        let mut architectures = vec![0; count as usize];
        // SAFETY: it writes as many integers as it has just said.
        unsafe { (self.functions.nvrtcGetSupportedArchs)(architectures.as_mut_ptr()) };
        architectures
    }
}

fn failure(card: &Card, why: &str) -> Error {
    Error::Unavailable(format!(
        "NVRTC could not compile the kernels for {}: {why}; update the CUDA Toolkit",
        card.description
    ))
}
