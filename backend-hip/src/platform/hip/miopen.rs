//! Convolutions, by MIOpen. A sequence is an image one pixel high, with its channels last.

use std::ffi::c_int;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Zeroable;
use latimer_engine_core::{Error, Result};

use super::queue::HipQueue;

use super::search::Part;
use super::sys::{self, AlgorithmReport};
use crate::platform::library::{Handle, Status, status_name};
use crate::platform::queue::Queue;
use crate::platform::{Convolver, Operands, Problem};
use crate::precision::Precision;

pub(super) struct Miopen {
    functions: sys::Miopen,
    /// Dropped before the queue, whose stream it uses.
    handle: Owned,
    /// MIOpen's choice for each problem that it has searched for.
    algorithms: Mutex<Vec<(Problem, c_int)>>,
    queue: Arc<HipQueue>,
}

// SAFETY: a handle belongs to a card, not to a thread, and every use selects the card first.
unsafe impl Send for Miopen {}
// SAFETY: the platform is called by one thread at a time.
unsafe impl Sync for Miopen {}

/// One of MIOpen's objects, or null, and the function that destroys it.
struct Owned(Handle, unsafe extern "C" fn(Handle) -> Status);

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the object is alive, and is not used again.
            unsafe { (self.1)(self.0) };
        }
    }
}

impl Miopen {
    pub(super) fn new(queue: &Arc<HipQueue>) -> Result<Self> {
        let library = queue.runtime.install.load_for(Part::Miopen, &queue.card.target);
        let functions = library.and_then(|library| sys::Miopen::bind(&library)).map_err(|why| {
            Error::Unavailable(format!(
                "MIOpen cannot run on {}: {why}; install one that supports the card, or choose \
                 built-in convolutions",
                queue.card.description
            ))
        })?;
        let stream = queue.bind_for_library()?;
        let mut handle = Owned(ptr::null_mut(), functions.miopenDestroy);
        // SAFETY: it writes one handle, which the stream outlives.
        let status = unsafe { (functions.miopenCreateWithStream)(&mut handle.0, stream) };
        let (algorithms, queue) = (Mutex::default(), Arc::clone(queue));
        let miopen = Self { functions, handle, algorithms, queue };
        miopen.check(status).map(|()| miopen)
    }

    /// The descriptors of the input, the filter, the convolution and the output.
    fn describe(&self, problem: &Problem) -> Result<[Owned; 4]> {
        let &Problem { rows, inputs, outputs, groups, window, precision } = problem;
        let miopen = &self.functions;
        let mut convolution = Owned(ptr::null_mut(), miopen.miopenDestroyConvolutionDescriptor);
        // SAFETY: the first call writes one handle, and the others take only integers with it.
        unsafe {
            self.check((miopen.miopenCreateConvolutionDescriptor)(&mut convolution.0))?;
            let (mode, padding, stride) =
                (sys::miopenConvolution, int(window.padding), int(window.stride));
            let initialise = miopen.miopenInitConvolutionDescriptor;
            self.check(initialise(convolution.0, mode, 0, padding, 1, stride, 1, 1))?;
            self.check((miopen.miopenSetConvolutionGroupCount)(convolution.0, int(groups)))?;
        }
        Ok([
            self.tensor([1, rows, inputs], precision)?,
            self.tensor([outputs, window.taps, inputs / groups], precision)?,
            convolution,
            self.tensor([1, window.output_len(rows), outputs], precision)?,
        ])
    }

    fn tensor(&self, [count, width, channels]: [usize; 3], precision: Precision) -> Result<Owned> {
        let format = match precision {
            Precision::F32 => sys::miopenFloat,
            Precision::F16 => sys::miopenHalf,
            Precision::Bf16 => sys::miopenBFloat16,
        };
        // Dimensions are always listed with the channels second. The strides give the layout.
        let lengths = [count, channels, 1, width].map(int);
        let strides = [width * channels, 1, width * channels, channels].map(int);
        let miopen = &self.functions;
        let mut tensor = Owned(ptr::null_mut(), miopen.miopenDestroyTensorDescriptor);
        // SAFETY: the first call writes one handle, and the second copies four of each number.
        unsafe {
            self.check((miopen.miopenCreateTensorDescriptor)(&mut tensor.0))?;
            let (lengths, strides) = (lengths.as_ptr(), strides.as_ptr());
            self.check((miopen.miopenSetTensorDescriptor)(tensor.0, format, 4, lengths, strides))?;
        }
        Ok(tensor)
    }

    /// MIOpen runs a problem only once it has searched for it, which overwrites the output.
    fn algorithm(&self, problem: &Problem, parts: &[Owned; 4], at: &Operands) -> Result<c_int> {
        let mut algorithms = self.algorithms.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, algorithm)) = algorithms.iter().find(|(known, _)| known == problem) {
            return Ok(algorithm);
        }
        let [x, filter, convolution, y] = parts;
        let (mut count, mut best) = (0, AlgorithmReport::zeroed());
        // SAFETY: the handles are alive, it writes one count and one report, and all else is device
        // memory.
        #[rustfmt::skip]
        let status = unsafe {
            (self.functions.miopenFindConvolutionForwardAlgorithm)(
                self.handle.0, x.0, at.x.pointer(), filter.0, at.filter.pointer(), convolution.0,
                y.0, at.y.pointer(), 1, &mut count, &mut best,
                at.workspace.pointer(), at.workspace_bytes, false,
            )
        };
        self.check(status)?;
        if count < 1 || best.memory > at.workspace_bytes {
            return Err(Error::Compute(self.failure("it has no algorithm for this convolution")));
        }
        algorithms.push((*problem, best.fwd_algo));
        Ok(best.fwd_algo)
    }

    fn check(&self, status: Status) -> Result<()> {
        let name_of = self.functions.miopenGetErrorString;
        // SAFETY: it returns a constant C string for any status.
        let failure = || self.failure(&unsafe { status_name(name_of(status), status) });
        match status {
            0 => Ok(()),
            sys::miopenStatusAllocFailed => Err(Error::OutOfMemory(failure())),
            _ => Err(Error::Compute(failure())),
        }
    }

    fn failure(&self, why: &str) -> String {
        let card = &self.queue.card.description;
        format!("MIOpen failed on {card} ({why}); choose built-in convolutions")
    }
}

impl Convolver for Miopen {
    fn workspace(&self, problem: &Problem) -> Result<usize> {
        self.queue.bind_for_library()?;
        let ([x, filter, convolution, y], mut bytes) = (self.describe(problem)?, 0);
        let measure = self.functions.miopenConvolutionForwardGetWorkSpaceSize;
        // SAFETY: the handles are alive, and it writes one size.
        let status =
            unsafe { measure(self.handle.0, filter.0, x.0, convolution.0, y.0, &mut bytes) };
        self.check(status).map(|()| bytes)
    }

    fn convolve(&self, problem: &Problem, at: &Operands) -> Result<()> {
        self.queue.bind_for_library()?;
        let parts = self.describe(problem)?;
        let algorithm = self.algorithm(problem, &parts, at)?;
        let [x, filter, convolution, y] = &parts;
        let (one, zero): (*const f32, *const f32) = (&1.0, &0.0);
        // SAFETY: the handles are alive, the two factors are constants, and all else is device
        // memory.
        #[rustfmt::skip]
        let status = unsafe {
            (self.functions.miopenConvolutionForward)(
                self.handle.0, one.cast(), x.0, at.x.pointer(), filter.0, at.filter.pointer(),
                convolution.0, algorithm, zero.cast(), y.0, at.y.pointer(),
                at.workspace.pointer(), at.workspace_bytes,
            )
        };
        self.check(status)
    }
}

impl Drop for Miopen {
    fn drop(&mut self) {
        let _ = self.queue.wait();
    }
}

/// A size beyond 31 bits becomes one that MIOpen refuses.
fn int(size: usize) -> c_int {
    c_int::try_from(size).unwrap_or(-1)
}
