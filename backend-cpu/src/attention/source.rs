//! One sequence's keys and values, in whichever layout and format they are kept.

use half::f16;
use latimer_engine_core::graph::Heads;

/// The keys and values of all heads.
#[derive(Clone, Copy)]
pub(crate) enum Layer<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub layer: Layer<'a>,
    pub heads: Heads,
    pub keys: usize,
    /// Each key's slot if the layer is paged. Otherwise it is packed.
    pub slots: Option<&'a [u32]>,
}

/// Calls `score` or `mix` of the source's layout, `Paged` or `Packed`, in its format.
macro_rules! dispatch {
    ($source:expr, $call:ident $arguments:tt) => {{
        let Source { layer, heads, keys, slots } = $source;
        match (layer, slots) {
            (Layer::F32(layer), Some(slots)) => Paged { layer, heads, slots }.$call$arguments,
            (Layer::F16(layer), Some(slots)) => Paged { layer, heads, slots }.$call$arguments,
            (Layer::F32(layer), None) => Packed { layer, keys, dim: heads.dim }.$call$arguments,
            (Layer::F16(layer), None) => Packed { layer, keys, dim: heads.dim }.$call$arguments,
        }
    }};
}

pub(super) use dispatch;
