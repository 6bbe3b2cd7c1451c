//! Chooses the kernels of an attention op.
//!
//! Plain attention takes up to three: for the batch's long sequences, its short ones, and its lone
//! queries. Wide heads and Transformer-XL's attention each take one for all. The general kernel
//! serves whatever those cannot.

use latimer_engine_core::graph::{Attention, Cache, Keys, PositionTerm, Value};

use super::table::{Cut, Table, Tasks};
use crate::kernels::{Kernel, OCTET, is_in_octets};
use crate::precision::Precision;

/// The queries of a full task, as in the attention kernels.
const QUERY_BYTES: usize = 16 << 10;

/// The tables of the attention op at `node`.
pub(super) fn tables(
    node: usize,
    q: Value,
    keys: Keys,
    attention: &Attention,
    storage: (Precision, bool),
) -> Vec<Table> {
    let tasks =
        kernels(q, keys, attention, storage).into_iter().map(|(_, tasks)| Table::Tasks(tasks));
    tasks.chain(exposure(node, attention)).chain(merged(q, attention)).collect()
}

/// The kernels that share an op's queries, and the tasks of each. Its keys may be in 8 bits.
pub(crate) fn kernels(
    q: Value,
    keys: Keys,
    attention: &Attention,
    (precision, is_quantised): (Precision, bool),
) -> Vec<(Kernel, Tasks)> {
    let (cache, aligned) = match keys {
        Keys::Inline { k, v } => (None, is_in_octets(k) && is_in_octets(v)),
        Keys::Cached { cache, .. } => (Some(cache), true),
    };
    let dim = attention.heads.dim;
    let aligned = aligned && is_in_octets(q) && dim.is_multiple_of(OCTET);
    let plain = aligned && attention.scale > 0.0 && attention.is_plain();
    let tasks = |cut| Tasks { queries: q.rows, cache, cut };
    let is_relative = matches!(
        attention,
        Attention { position: Some(PositionTerm::TransformerXl { .. }), scale: 1e-6.., expose, .. }
            if expose.is_empty()
    );
    let (dim, [tiles, groups, alone]) = match dim {
        _ if attention.merges_cross => return vec![(Kernel::AttendMerged, tasks(Cut::Singly))],
        _ if is_quantised && plain => {
            return vec![(Kernel::AttendGroupsInt8, tasks(Cut::AllGroups))];
        }
        ..=64 if plain => {
            (64, [Kernel::AttendTiles64, Kernel::AttendGroups64, Kernel::AttendAlone64])
        }
        ..=128 if plain => {
            (128, [Kernel::AttendTiles128, Kernel::AttendGroups128, Kernel::AttendAlone128])
        }
        ..=256 if plain => return vec![(Kernel::AttendAlone256, tasks(Cut::AllLone))],
        ..=128 if aligned && is_relative && !is_quantised => {
            let cut = Cut::AllTiles(QUERY_BYTES / (128 * precision.size()));
            return vec![(Kernel::AttendRelative, tasks(cut))];
        }
        _ => return vec![(Kernel::AttendGeneral, tasks(Cut::Singly))],
    };
    let long = (tiles, tasks(Cut::Tiles(QUERY_BYTES / (dim * precision.size()))));
    match cache {
        // The lone queries of a beam share an encoder output.
        Some(Cache::CrossAttention) => vec![long, (groups, tasks(Cut::Groups(1)))],
        _ => vec![long, (groups, tasks(Cut::Groups(2))), (alone, tasks(Cut::Lone))],
    }
}

/// The table that says where the op at `node` puts the weights that it exposes, if it does.
pub(crate) fn exposure(node: usize, attention: &Attention) -> Option<Table> {
    let (heads, exposed) = (attention.heads.count, attention.expose.clone());
    (!exposed.is_empty()).then_some(Table::Exposure { node, heads, exposed })
}

/// The tasks in which an op's queries meet the cross-attention cache, if it merges that.
pub(crate) fn merged(q: Value, attention: &Attention) -> Option<Table> {
    let tasks = Tasks { queries: q.rows, cache: Some(Cache::CrossAttention), cut: Cut::Singly };
    attention.merges_cross.then_some(Table::Tasks(tasks))
}
