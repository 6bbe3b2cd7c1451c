//! oneDNN's matmuls and convolutions, through `onednn.cpp`.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cxx::{Exception, UniquePtr};
use latimer_engine_core::graph::ConvShape;
use latimer_engine_core::{Error, Result};

use super::{Library, ROWS, Strip};

#[allow(unreachable_pub, reason = "the macro makes every item public")]
#[cxx::bridge(namespace = "latimer")]
mod ffi {
    unsafe extern "C++" {
        include!("latimer-backend-cpu/src/library/onednn.h");

        type Primitive;

        fn matmul(
            weights: &[u8],
            int8: bool,
            rows: i64,
            inputs: i64,
            outputs: i64,
        ) -> Result<UniquePtr<Primitive>>;

        fn convolution(
            weights: &[u8],
            rows: i64,
            channels: i64,
            outputs: i64,
            taps: i64,
            stride: i64,
        ) -> Result<UniquePtr<Primitive>>;

        fn run(self: &Primitive, x: &[u8], out: &mut [u8]) -> Result<()>;
    }
}

// SAFETY: a primitive is never changed, and each run has a stream and a scratchpad of its own,
// which is what oneDNN asks of threads that share a primitive.
unsafe impl Send for ffi::Primitive {}
// SAFETY: as above.
unsafe impl Sync for ffi::Primitive {}

pub(super) struct OneDnn;

impl Library for OneDnn {
    fn floats(&self, weights: &[f32], inputs: usize) -> Result<Box<dyn Strip<f32, f32>>> {
        Ok(Box::new(matmul(weights, inputs)?))
    }

    fn int8(&self, weights: &[i8], inputs: usize) -> Result<Box<dyn Strip<u8, i32>>> {
        Ok(Box::new(matmul(weights, inputs)?))
    }

    fn convolves(&self) -> bool {
        true
    }

    fn filter(
        &self,
        weights: &[f32],
        inputs: usize,
        window: ConvShape,
    ) -> Result<Box<dyn Strip<f32, f32>>> {
        let sizes =
            [ROWS, inputs / window.taps, weights.len() / inputs, window.taps, window.stride];
        let [rows, channels, outputs, taps, stride] = sizes.map(|size| size as i64);
        let primitive =
            ffi::convolution(cast_slice(weights), rows, channels, outputs, taps, stride);
        Ok(Box::new(primitive.map_err(failure)?))
    }
}

impl<X: Pod, Y: Pod> Strip<X, Y> for UniquePtr<ffi::Primitive> {
    fn multiply(&self, x: &[X], out: &mut [Y]) -> Result<()> {
        self.run(cast_slice(x), cast_slice_mut(out)).map_err(failure)
    }
}

fn matmul<W: Pod>(weights: &[W], inputs: usize) -> Result<UniquePtr<ffi::Primitive>> {
    let [rows, inputs, outputs] = [ROWS, inputs, weights.len() / inputs].map(|size| size as i64);
    ffi::matmul(cast_slice(weights), size_of::<W>() == 1, rows, inputs, outputs).map_err(failure)
}

fn failure(exception: Exception) -> Error {
    Error::Compute(format!("oneDNN failed: {exception}"))
}
