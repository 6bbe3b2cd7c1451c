//! Sends linear layers and convolutions to a library, or to Latimer's kernels.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{ConvShape, InputRounding};

use super::Workspace;
use super::operands::misloaded;
use crate::library::HAS_LIBRARY;
use crate::matmul::{Matmul, Panels};
use crate::simd::Simd;
use crate::weight::Loaded;

impl Workspace {
    pub(super) fn linear<S: Simd>(&mut self, s: S, op: Matmul, weight: &Loaded) -> Result<()> {
        let provider = self.provider.as_mut().filter(|provider| provider.takes(op.rows.len()));
        match (weight, provider) {
            (Loaded::Table(_), _) => return Err(misloaded(op.weight)),
            (Loaded::Float(panels), Some(provider)) if HAS_LIBRARY => {
                provider.floats(s, op, panels, None)?
            }
            (Loaded::Int8(panels), Some(provider))
                if HAS_LIBRARY && op.weight.rounding == InputRounding::Whole =>
            {
                provider.int8(s, op, &**panels)?
            }
            (Loaded::Float(panels), _) => op.linear(s, Panels::Float(panels)),
            (Loaded::Quantised(panels), _) => op.linear(s, Panels::Quantised(&**panels)),
            (Loaded::Int8(panels), _) => op.int8(s, &**panels, &mut self.quantiser)?,
        }
        Ok(())
    }

    pub(super) fn convolve<S: Simd>(
        &mut self,
        s: S,
        op: Matmul,
        filter: &Loaded,
        window: ConvShape,
        groups: usize,
    ) -> Result<()> {
        let provider =
            self.provider.as_mut().filter(|it| it.takes_convolution(op.rows.len(), groups));
        match (filter, provider) {
            (Loaded::Float(filter), Some(provider)) if HAS_LIBRARY => {
                provider.floats(s, op, filter, Some(window))?
            }
            (Loaded::Float(filter), _) => op.convolve(s, Panels::Float(filter), window, groups),
            (Loaded::Quantised(filter), _) => {
                op.convolve(s, Panels::Quantised(&**filter), window, groups)
            }
            _ => return Err(misloaded(op.weight)),
        }
        Ok(())
    }
}
