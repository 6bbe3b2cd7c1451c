//! The number formats of device memory, and conversion to and from them on the host.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::{Error, Result};

/// The format of an array. That of the compute type is what the kernels call `Real`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    F32,
    F16,
    /// `bfloat16`.
    Bf16,
}

impl Precision {
    pub(crate) fn new(compute_type: ComputeType) -> Result<Self> {
        match compute_type {
            ComputeType::Float32 => Ok(Self::F32),
            ComputeType::Float16 | ComputeType::Int8Float16 | ComputeType::Int4Float16 => {
                Ok(Self::F16)
            }
            ComputeType::Bfloat16 | ComputeType::Int8Bfloat16 | ComputeType::Int4Bfloat16 => {
                Ok(Self::Bf16)
            }
            ComputeType::Int4 | ComputeType::Int8 | ComputeType::Int16 => {
                Err(Error::Unavailable(format!(
                    "a GPU does not compute in {compute_type}; choose int8_float16, float16 or float32"
                )))
            }
        }
    }

    /// The bytes of one number.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::F32 => size_of::<f32>(),
            Self::F16 | Self::Bf16 => size_of::<u16>(),
        }
    }

    /// The bytes of `values` in this format, saturated to its range. Both arguments are scratch.
    pub(crate) fn encode<'a>(self, values: &'a mut [f32], halves: &'a mut Vec<u16>) -> &'a [u8] {
        halves.resize(values.len(), 0);
        match self {
            Self::F32 => return bytemuck::cast_slice(values),
            Self::F16 => {
                let limit = f16::MAX.to_f32();
                values.iter_mut().for_each(|value| *value = value.clamp(-limit, limit));
                bytemuck::cast_slice_mut::<_, f16>(halves).convert_from_f32_slice(values);
            }
            Self::Bf16 => {
                bytemuck::cast_slice_mut::<_, bf16>(halves).convert_from_f32_slice(values)
            }
        }
        bytemuck::cast_slice(halves)
    }

    /// The `count` numbers whose bytes `fill` provides.
    pub(crate) fn decode(
        self,
        count: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Vec<f32>> {
        if self == Self::F32 {
            let mut values = vec![0.0; count];
            return fill(bytemuck::cast_slice_mut(&mut values)).map(|()| values);
        }
        let mut halves = vec![0u16; count];
        fill(bytemuck::cast_slice_mut(&mut halves))?;
        Ok(match self {
            Self::Bf16 => bytemuck::cast_slice::<_, bf16>(&halves).to_f32_vec(),
            _ => bytemuck::cast_slice::<_, f16>(&halves).to_f32_vec(),
        })
    }
}
