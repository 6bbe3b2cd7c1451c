//! Descriptors of tensors and convolutions in two spatial dimensions. Each is empty until set.

use std::array;
use std::ffi::c_int;

use super::{BAD_PARAMETER, NOT_IMPLEMENTED};
use crate::libraries::numbers::Format;
use crate::libraries::{In, Out, Status, call, call_without_faults};
use crate::world::{Handle, Outcome, Refusal, require};

/// Lengths and strides are in the order N, C, H, W, whatever the layout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tensor {
    pub(super) format: Format,
    pub(super) lengths: [usize; 4],
    pub(super) strides: [usize; 4],
}

/// Each pair is for H and W.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Convolution {
    pub(super) padding: [usize; 2],
    pub(super) stride: [usize; 2],
    pub(super) dilation: [usize; 2],
    pub(super) groups: usize,
}

fn at_least<const COUNT: usize>(least: c_int, values: &[c_int]) -> Outcome<[usize; COUNT]> {
    let allowed = values.iter().all(|&value| value >= least);
    require!(allowed, BAD_PARAMETER, "one of {values:?} is below {least}");
    Ok(array::from_fn(|index| values[index] as usize))
}

pub(super) fn filled<T>(descriptor: &mut Option<T>) -> Outcome<&mut T> {
    descriptor.as_mut().ok_or_else(|| Refusal::misuse(BAD_PARAMETER, "a descriptor was never set"))
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenCreateTensorDescriptor(tensor: Out<Handle>) -> Status {
    call("miopenCreateTensorDescriptor", |world| {
        tensor.set(world.tensors.insert(None, None), BAD_PARAMETER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenSetTensorDescriptor(
    tensor: Handle,
    kind: c_int,
    dimensions: c_int,
    lengths: In<c_int>,
    strides: In<c_int>,
) -> Status {
    call("miopenSetTensorDescriptor", |world| {
        let modelled = dimensions == 4 && matches!(kind, 0 | 1 | 5);
        require!(
            modelled,
            NOT_IMPLEMENTED,
            "{dimensions} dimensions of type {kind} are not modelled"
        );
        *world.tensors.get(tensor)? = Some(Tensor {
            format: match kind {
                0 => Format::Half,
                1 => Format::Single,
                _ => Format::Bfloat16,
            },
            lengths: at_least(1, lengths.slice(4, BAD_PARAMETER)?)?,
            strides: at_least(1, strides.slice(4, BAD_PARAMETER)?)?,
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenDestroyTensorDescriptor(tensor: Handle) -> Status {
    call_without_faults("miopenDestroyTensorDescriptor", |world| {
        world.tensors.remove(tensor).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenCreateConvolutionDescriptor(convolution: Out<Handle>) -> Status {
    call("miopenCreateConvolutionDescriptor", |world| {
        convolution.set(world.convolutions.insert(None, None), BAD_PARAMETER)
    })
}

/// It also puts the number of groups back to one.
#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenInitConvolutionDescriptor(
    convolution: Handle,
    mode: c_int,
    padding_h: c_int,
    padding_w: c_int,
    stride_h: c_int,
    stride_w: c_int,
    dilation_h: c_int,
    dilation_w: c_int,
) -> Status {
    call("miopenInitConvolutionDescriptor", |world| {
        require!(mode == 0, NOT_IMPLEMENTED, "mode {mode} is not modelled");
        *world.convolutions.get(convolution)? = Some(Convolution {
            padding: at_least(0, &[padding_h, padding_w])?,
            stride: at_least(1, &[stride_h, stride_w])?,
            dilation: at_least(1, &[dilation_h, dilation_w])?,
            groups: 1,
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenSetConvolutionGroupCount(
    convolution: Handle,
    groups: c_int,
) -> Status {
    call("miopenSetConvolutionGroupCount", |world| {
        [filled(world.convolutions.get(convolution)?)?.groups] = at_least(1, &[groups])?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_miopenDestroyConvolutionDescriptor(convolution: Handle) -> Status {
    call_without_faults("miopenDestroyConvolutionDescriptor", |world| {
        world.convolutions.remove(convolution).map(drop)
    })
}
