//! The stand-ins refuse what they claim to. Otherwise the tests that use them would prove little.

use std::ffi::c_int;

use super::blas::{gemm, stand_in_hipblasCreate, stand_in_hipblasSetStream};
use super::runtime::memory::*;
use super::runtime::modules::*;
use super::runtime::streams::*;
use super::runtime::{code_object, stand_in_hipSetDevice};
use super::{In, Out, Status};
use crate::Machine;
use crate::world::hip::*;
use crate::world::{Handle, World};

/// A new stream on the first of two cards.
fn stream() -> Handle {
    World::lock().machine = Machine::with(&["gfx1100", "gfx942"]);
    made(|stream| stand_in_hipStreamCreateWithFlags(stream, 1))
}

fn made(make: impl FnOnce(Out<usize>) -> Status) -> usize {
    let mut result = 0;
    assert_eq!(make((&mut result).into()), 0);
    result
}

fn on_card(bytes: usize) -> usize {
    made(|address| stand_in_hipMalloc(address, bytes))
}

fn upload(to: usize, values: &[f32], stream: Handle) -> Status {
    stand_in_hipMemcpyAsync(to, In::from(values).cast(), size_of_val(values), 1, stream)
}

fn download<const COUNT: usize>(from: usize, stream: Handle) -> [f32; COUNT] {
    let mut values = [0.0; COUNT];
    let (to, bytes) = (values.as_mut_ptr().expose_provenance(), size_of_val(&values));
    assert_eq!(stand_in_hipMemcpyAsync(to, In::at(from), bytes, 2, stream), 0);
    values
}

#[test]
fn new_memory_is_not_a_number_and_has_bounds() {
    let (stream, memory) = (stream(), on_card(8));
    assert!(download::<2>(memory, stream).iter().all(|value| value.is_nan()));
    assert_eq!(upload(memory + 4, &[1.0; 2], stream), INVALID_VALUE);
    assert_eq!(upload([0.0f32].as_ptr().addr(), &[1.0], stream), INVALID_VALUE);
    assert_eq!(stand_in_hipFree(memory + 4), INVALID_VALUE);
}

#[test]
fn work_needs_its_own_card() {
    let (stream, memory) = (stream(), on_card(4));
    stand_in_hipSetDevice(1);
    let foreign = on_card(4);
    assert_eq!(upload(memory, &[1.0], stream), INVALID_DEVICE);
    stand_in_hipSetDevice(0);
    assert_eq!(upload(foreign, &[1.0], stream), INVALID_VALUE);
    assert_eq!(upload(memory, &[1.0], memory), INVALID_HANDLE);
}

#[test]
fn a_copy_from_pinned_memory_waits_for_a_synchronisation() {
    let (stream, memory) = (stream(), on_card(4));
    let pinned = made(|address| stand_in_hipHostMalloc(address, 4, 0));
    let place = Out::at(pinned);
    place.set(1.0f32, 0).unwrap();
    assert_eq!(stand_in_hipMemcpyAsync(memory, In::at(pinned), 4, 1, stream), 0);
    place.set(2.0, 0).unwrap();
    assert_eq!(download(memory, stream), [2.0]);
}

#[test]
fn an_allocation_spoils_a_capture() {
    let stream = stream();
    assert_eq!(stand_in_hipStreamBeginCapture(stream, 1), 0);
    assert_eq!(stand_in_hipMalloc((&mut 0).into(), 4), CAPTURE_UNSUPPORTED);
    assert_eq!(stand_in_hipStreamEndCapture(stream, (&mut 0).into()), CAPTURE_INVALIDATED);
}

#[test]
fn each_gemm_takes_only_its_own_enums_and_whole_columns() {
    let (stream, a, c) = (stream(), on_card(16), on_card(16));
    let handle = made(|handle| stand_in_hipblasCreate(handle));
    assert_eq!(stand_in_hipblasSetStream(handle, stream), 0);
    assert_eq!(upload(a, &[1.0, 2.0, 3.0, 4.0], stream), 0);
    let square = |old: bool, [kind, compute]: [c_int; 2], leading| {
        let gemm = match old {
            true => gemm::stand_in_gemm_with_old_enums,
            false => gemm::stand_in_gemm_with_new_enums,
        };
        let (one, zero) = (In::from(&[1.0][..]), In::from(&[0.0][..]));
        gemm(
            handle, 111, 111, 2, 2, 2, one, a, kind, leading, 0, a, kind, 2, 0, zero, c, kind, 2,
            0, 1, compute, 160,
        )
    };
    let (old, new) = ([151, 151], [0, 2]);
    assert_eq!([square(true, new, 2), square(false, old, 2)], [7, 7]);
    assert_eq!([square(false, new, 1), square(false, new, 3)], [3, 3]);
    assert_eq!([square(true, old, 2), square(false, new, 2)], [0, 0]);
    assert_eq!(download(c, stream), [7.0, 10.0, 15.0, 22.0]);
}

#[test]
#[cfg_attr(not(has_kernels), ignore = "the kernels were not built")]
fn a_launch_must_fit_its_card_and_its_kernel() {
    let stream = stream();
    let code = |architecture| code_object::made_up(architecture, "float16");
    let load = |module, code: &[u8]| stand_in_hipModuleLoadData(module, code.into());
    assert_eq!(load((&mut 0).into(), &code("gfx942")), NO_BINARY_FOR_GPU);
    let module = made(|module| load(module, &code("gfx1100")));
    let name = In::from(&b"norm_rows\0"[..]).cast();
    let function = made(|function| stand_in_hipModuleGetFunction(function, module, name));

    let launch = |blocks, threads, bytes: usize| {
        let (arguments, size) = ([0u8; 128], [bytes]);
        let (arguments, size) = (In::from(&arguments[..]), In::from(&size[..]).cast());
        let extra = [In::at(1), arguments, In::at(2), size, In::at(3)];
        let extra = In::from(&extra[..]);
        stand_in_hipModuleLaunchKernel(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            0,
            stream,
            In::at(0),
            extra,
        )
    };
    // Four views and three scalars, for rows of no width.
    assert_eq!([launch(1, 256, 72), launch(1, 256, 84), launch(0, 256, 76)], [INVALID_VALUE; 3]);
    assert_eq!(launch(1, 512, 76), LAUNCH_FAILURE);
    assert_eq!([launch(1, 256, 76), stand_in_hipStreamSynchronize(stream)], [0, 0]);
}
