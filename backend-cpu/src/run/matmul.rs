//! Sends linear layers and convolutions to a library, or to Latimer's kernels.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{ConvShape, Rows, Value, Weight};

use super::operands::misloaded;
use super::{Operands, Run};
use crate::epilogue::Epilogue;
use crate::library::{HAS_LIBRARY, Request};
use crate::matmul::{Convolution, linear_float, linear_int8, linear_int8_two_pass};
use crate::simd::Simd;
use crate::weight::Loaded;

/// The operands of a linear layer or a convolution.
pub(super) struct Matmul<'a> {
    pub operands: &'a Operands<'a>,
    pub x: Value,
    pub weight: &'a Weight,
    pub epilogue: &'a Epilogue<'a>,
}

impl Run<'_, '_> {
    pub(super) fn linear<S: Simd>(
        &mut self,
        s: S,
        matmul: Matmul<'_>,
        out: &mut [f32],
    ) -> Result<()> {
        let Matmul { operands, x, weight, epilogue } = matmul;
        let (workers, x) = (&mut *self.workers, operands.value(x));
        let provider = self.workspace.provider.as_mut().filter(|provider| provider.takes(x.rows()));
        let request = Request { workers, x, weight, epilogue, rows: 0..x.rows(), out };
        match (operands.weight(weight)?, provider) {
            (Loaded::Table { .. }, _) => Err(misloaded(weight)),
            (Loaded::Float(panels), Some(provider)) if HAS_LIBRARY => {
                provider.floats(s, request, panels, None)
            }
            (Loaded::Int8(panels), _) if weight.two_pass => {
                let quantiser = &mut self.workspace.quantiser;
                linear_int8_two_pass(
                    s,
                    request.workers,
                    quantiser,
                    x,
                    &**panels,
                    epilogue,
                    request.out,
                )
            }
            (Loaded::Int8(panels), Some(provider)) if HAS_LIBRARY => {
                provider.int8(s, request, &**panels)
            }
            (Loaded::Float(panels), _) => {
                linear_float(s, request.workers, x, panels, epilogue, request.out);
                Ok(())
            }
            (Loaded::Int8(panels), _) => {
                let quantiser = &mut self.workspace.quantiser;
                linear_int8(s, request.workers, quantiser, x, &**panels, epilogue, request.out)
            }
        }
    }

    /// Convolves each sequence into its `rows` of `out`.
    pub(super) fn convolve<S: Simd>(
        &mut self,
        s: S,
        matmul: Matmul<'_>,
        window: ConvShape,
        groups: usize,
        rows: Rows,
        out: &mut [f32],
    ) -> Result<()> {
        let Matmul { operands, x, weight, epilogue } = matmul;
        let Loaded::Float(filter) = operands.weight(weight)? else {
            return Err(misloaded(weight));
        };
        for sequence in 0..self.layout.sequences() {
            let x = operands.value(x).slice_rows(self.layout.span(x.rows, sequence));
            let (workers, rows) = (&mut *self.workers, self.layout.span(rows, sequence));
            match &mut self.workspace.provider {
                Some(provider)
                    if HAS_LIBRARY
                        && provider.convolves()
                        && groups == 1
                        && provider.takes(rows.len()) =>
                {
                    let request = Request { workers, x, weight, epilogue, rows, out };
                    provider.floats(s, request, filter, Some(window))?;
                }
                _ => Convolution { filter, window, groups, epilogue }.run(s, workers, x, rows, out),
            }
        }
        Ok(())
    }
}
