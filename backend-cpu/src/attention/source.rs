//! One sequence's keys and values, in whichever layout and format they are kept.

use half::f16;
use latimer_engine_core::graph::Heads;

use super::Int8Attention;
use crate::view::View;

/// One sequence's keys and values, and the bytes that they are to be packed in.
pub(crate) type Unpacked<'a> = (View<'a>, View<'a>, &'a mut [u8]);

/// The keys and values of all heads.
#[derive(Clone, Copy)]
pub(crate) enum Layer<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
    /// In [`Groups`](super::Groups), with the kernels that they are packed for.
    Int8(&'a [u8], &'a dyn Int8Attention),
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub layer: Layer<'a>,
    pub heads: Heads,
    pub keys: usize,
    /// Each key's slot if the layer is paged. Otherwise it is packed.
    pub slots: Option<&'a [u32]>,
}

/// Calls a method of the source's layout, `Paged` or `Packed`, in its float format.
macro_rules! dispatch {
    ($source:expr, $call:ident $arguments:tt) => {{
        let Source { layer, heads, keys, slots } = $source;
        match (layer, slots) {
            (Layer::F32(layer), Some(slots)) => Paged { layer, heads, slots }.$call$arguments,
            (Layer::F16(layer), Some(slots)) => Paged { layer, heads, slots }.$call$arguments,
            (Layer::F32(layer), None) => Packed { layer, keys, dim: heads.dim }.$call$arguments,
            (Layer::F16(layer), None) => Packed { layer, keys, dim: heads.dim }.$call$arguments,
            (Layer::Int8(..), _) => unreachable!("quantised keys have kernels of their own"),
        }
    }};
}

pub(super) use dispatch;
