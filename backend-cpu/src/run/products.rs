//! Sends linear layers and convolutions to a library, or to Latimer's kernels.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{ConvShape, Rows, Value, Weight};

use super::operands::misloaded;
use super::{Operands, Run};
use crate::epilogue::Epilogue;
use crate::library::Request;
use crate::product::{Convolution, linear_float, linear_int8, linear_int8_finely};
use crate::simd::{Element, Simd};
use crate::weight::Loaded;

/// What every product has.
pub(super) struct Product<'a, S> {
    pub operands: &'a Operands<'a, S>,
    pub x: Value,
    pub weight: &'a Weight,
    pub epilogue: &'a Epilogue<'a>,
}

impl<S: Simd, E: Element> Run<'_, '_, S, E> {
    pub(super) fn linear(&mut self, product: Product<'_, S>, out: &mut [f32]) -> Result<()> {
        let Product { operands, x, weight, epilogue } = product;
        let (s, crew, x) = (self.s, &mut *self.crew, operands.value(x));
        let provider = self.workspace.provider.as_mut().filter(|provider| provider.takes(x.rows()));
        let request = Request { crew, x, weight, epilogue, rows: 0..x.rows(), out };
        match (operands.weight(weight)?, provider) {
            (Loaded::Table { .. }, _) => Err(misloaded(weight)),
            (Loaded::Float(panels), Some(provider)) => provider.floats(s, request, panels, None),
            (Loaded::Int8(panels), _) if weight.fine => {
                let quantiser = &mut self.workspace.quantiser;
                linear_int8_finely(s, request.crew, quantiser, x, panels, epilogue, request.out)
            }
            (Loaded::Int8(panels), Some(provider)) => provider.levels(s, request, panels),
            (Loaded::Float(panels), None) => {
                linear_float(s, request.crew, x, panels, epilogue, request.out);
                Ok(())
            }
            (Loaded::Int8(panels), None) => {
                let quantiser = &mut self.workspace.quantiser;
                linear_int8(s, request.crew, quantiser, x, panels, epilogue, request.out)
            }
        }
    }

    /// Convolves each sequence into its `rows` of `out`.
    pub(super) fn convolve(
        &mut self,
        product: Product<'_, S>,
        window: ConvShape,
        groups: usize,
        rows: Rows,
        out: &mut [f32],
    ) -> Result<()> {
        let Product { operands, x, weight, epilogue } = product;
        let Loaded::Float(filter) = operands.weight(weight)? else {
            return Err(misloaded(weight));
        };
        for sequence in 0..self.layout.sequences() {
            let x = operands.value(x).slice_rows(self.layout.span(x.rows, sequence));
            let (crew, rows) = (&mut *self.crew, self.layout.span(rows, sequence));
            match &mut self.workspace.provider {
                Some(provider)
                    if provider.convolves() && groups == 1 && provider.takes(rows.len()) =>
                {
                    let request = Request { crew, x, weight, epilogue, rows, out };
                    provider.floats(self.s, request, filter, Some(window))?;
                }
                _ => {
                    Convolution { filter, window, groups, epilogue }.run(self.s, crew, x, rows, out)
                }
            }
        }
        Ok(())
    }
}
