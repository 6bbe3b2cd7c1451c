//! Chooses the kernels of an attention op, and launches them.
//!
//! Plain attention takes up to three: for the batch's long sequences, its short ones, and its lone
//! queries. The general kernel serves whatever those cannot.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Attention, Cache, Keys, PositionTerm, Value, Weight};

use super::arguments::{Argument, Arguments, Struct};
use super::{Enqueue, is_in_octets};
use crate::kernels::{GROUP_ROWS, Kernel, MAX_INDEX, OCTET, WIDEST_WAVE};
use crate::launch_limit::slices;
use crate::memory::Matrix;
use crate::platform::{Address, Grid};
use crate::precision::Precision;
use crate::tables::{Cut, Place, Table, Task, Tasks};

// As in the attention kernels.
const GENERAL_THREADS: usize = 256;
const LONE_MAX_THREADS: usize = 256;
const TILE_WAVES: usize = 4;
/// The queries of a full task.
const QUERY_BYTES: usize = 16 << 10;
/// The size of a `Blend`.
const BLEND_BYTES: usize = 48;

/// With fewer blocks than these, a memory is not read as fast as a large card can.
const ENOUGH_GROUPS: usize = 300;
/// Lone queries get fewer threads each rather than wait for each other beyond this many.
const ENOUGH_THREADS: usize = 1 << 17;

/// The general kernel has a thread for each column of a head.
pub(crate) const MAX_HEAD_DIM: usize = GENERAL_THREADS;

/// `PositionTerm` in `attention_general.hip`.
struct Term {
    slopes: Address,
    biases: Option<Matrix>,
    keys: Option<Matrix>,
    values: Option<Matrix>,
    zero: usize,
    entries: usize,
    cap: f32,
}

impl Argument for Term {
    fn append_to(&self, arguments: &mut Arguments) {
        let Self { slopes, biases, keys, values, zero, entries, cap } = self;
        arguments.structure(&[slopes, biases, keys, values, zero, entries, cap]);
    }
}

/// The tables of the attention op at `node`.
pub(super) fn tables(
    node: usize,
    q: Value,
    keys: Keys,
    attention: &Attention,
    precision: Precision,
) -> Vec<Table> {
    let tasks =
        kernels(q, keys, attention, precision).into_iter().map(|(_, tasks)| Table::Tasks(tasks));
    tasks.chain(exposure(node, attention)).collect()
}

/// The kernels that share an op's queries, and the tasks of each.
fn kernels(
    q: Value,
    keys: Keys,
    attention: &Attention,
    precision: Precision,
) -> Vec<(Kernel, Tasks)> {
    let (cache, aligned) = match keys {
        Keys::Inline { k, v } => (None, is_in_octets(k) && is_in_octets(v)),
        Keys::Cached { cache, .. } => (Some(cache), true),
    };
    let dim = attention.heads.dim;
    let aligned = aligned && is_in_octets(q) && dim.is_multiple_of(OCTET);
    let plain = aligned && attention.scale > 0.0 && attention.is_plain();
    let tasks = |cut| Tasks { queries: q.rows, cache, cut };
    let (dim, [tiles, groups, alone]) = match dim {
        ..=64 if plain => {
            (64, [Kernel::AttendTiles64, Kernel::AttendGroups64, Kernel::AttendAlone64])
        }
        ..=128 if plain => {
            (128, [Kernel::AttendTiles128, Kernel::AttendGroups128, Kernel::AttendAlone128])
        }
        _ => return vec![(Kernel::AttendGeneral, tasks(Cut::Singly))],
    };
    let long = (tiles, tasks(Cut::Tiles(QUERY_BYTES / (dim * precision.size()))));
    match cache {
        // The lone queries of a beam share their memory.
        Some(Cache::CrossAttention) => vec![long, (groups, tasks(Cut::Groups(1)))],
        _ => vec![long, (groups, tasks(Cut::Groups(2))), (alone, tasks(Cut::Lone))],
    }
}

/// The threads for each of `heads` heads of lone queries, and how many heads share a block.
fn seating(heads: usize, dim: usize) -> (usize, usize) {
    let team = dim.next_multiple_of(64) / OCTET;
    match (ENOUGH_THREADS / heads).min(LONE_MAX_THREADS) {
        // So many heads fill the card anyway, and sharing one out costs more than it saves.
        few @ ..WIDEST_WAVE => {
            let threads = (few / 2).next_power_of_two().max(team);
            (threads, LONE_MAX_THREADS / threads)
        }
        many => (many / WIDEST_WAVE * WIDEST_WAVE, 1),
    }
}

fn exposure(node: usize, attention: &Attention) -> Option<Table> {
    let (heads, exposed) = (attention.heads.count, attention.expose.clone());
    (!exposed.is_empty()).then_some(Table::Exposure { node, heads, exposed })
}

impl Enqueue<'_> {
    pub(super) fn attend(
        &mut self,
        node: usize,
        q: Value,
        keys: Keys,
        attention: &Attention,
    ) -> Result<()> {
        let (k, v, layer) = match keys {
            Keys::Inline { k, v } => (Some(self.value(k)), Some(self.value(v)), 0),
            Keys::Cached { layer, .. } => (None, None, layer),
        };
        let Attention { heads, kv_heads, scale, mask, .. } = attention;
        let reach = |limit: Option<usize>| limit.unwrap_or(MAX_INDEX).min(MAX_INDEX);
        let (before, after) = (reach(mask.before), reach(mask.after));
        let (queries, y, lists) = (self.value(q), self.result(node), self.lists());

        let (tables, tile_threads) = (self.tables, TILE_WAVES * self.heap.platform().card.wave);
        let launches = |(kernel, tasks)| {
            let Place { entries, per_launch, .. } = tables.find(&Table::Tasks(tasks));
            slices(entries, per_launch).map(move |slice| (kernel, tasks, slice))
        };
        for (kernel, tasks, slice) in
            kernels(q, keys, attention, y.precision).into_iter().flat_map(launches)
        {
            let address = self.table(&Table::Tasks(tasks)).plus(slice.start * size_of::<Task>());
            let count = slice.len();
            #[rustfmt::skip]
            let shared = Struct(&[
                &queries, &k, &v, &y, &address, &lists,
                &layer, &heads.count, kv_heads, &heads.dim, &before, &after, scale,
            ]);
            let grid = |depth, threads| Grid::new([count, heads.count, depth], threads);
            match tasks.cut {
                Cut::Tiles(_) => {
                    self.launch(kernel, Grid { early: false, ..grid(1, tile_threads) }, &[&shared])?
                }
                Cut::Groups(_) => {
                    let groups = count * heads.count;
                    let parts = match tasks.cache {
                        Some(Cache::CrossAttention) => {
                            ENOUGH_GROUPS.div_ceil(groups).min(self.tables.memory_parts())
                        }
                        _ => 1,
                    };
                    let blends = groups * parts * GROUP_ROWS * heads.dim / OCTET;
                    let blends =
                        if parts > 1 { self.scratch(blends * BLEND_BYTES)? } else { Address::NULL };
                    let arguments: [&dyn Argument; 3] = [&shared, &blends, &parts];
                    // Blocks that each read many keys must be spread evenly.
                    let early = parts == self.tables.memory_parts();
                    self.launch(kernel, Grid { early, ..grid(parts, tile_threads) }, &arguments)?;
                    if parts > 1 {
                        self.launch(Kernel::MergeParts, grid(1, tile_threads), &arguments)?;
                    }
                }
                Cut::Lone => {
                    let (threads, in_block) = seating(count * heads.count, heads.dim);
                    let blocks = (count * heads.count).div_ceil(in_block);
                    self.launch(
                        kernel,
                        Grid::new([blocks, 1, 1], threads * in_block),
                        &[&shared, &count, &threads, &in_block],
                    )?;
                }
                Cut::Singly => {
                    let term = self.term(attention)?;
                    let exposure = exposure(node, attention).map(|table| self.table(&table));
                    let results = self.workspace.results.address();
                    self.launch(
                        kernel,
                        grid(1, GENERAL_THREADS),
                        &[&shared, &term, &exposure.unwrap_or(Address::NULL), &results],
                    )?;
                }
            }
        }
        Ok(())
    }

    fn term(&self, attention: &Attention) -> Result<Term> {
        let table = |weight: &Weight| self.weights.get(weight);
        let none = Term {
            slopes: Address::NULL,
            biases: None,
            keys: None,
            values: None,
            zero: 0,
            entries: 1,
            cap: attention.cap.unwrap_or(0.0),
        };
        Ok(match &attention.position {
            None => none,
            Some(PositionTerm::Alibi { slopes }) => Term { slopes: table(slopes)?.address, ..none },
            Some(PositionTerm::Bias { table: biases, zero }) => {
                Term { biases: Some(table(biases)?), zero: *zero, entries: biases.cols, ..none }
            }
            Some(PositionTerm::Shaw { keys, values, zero }) => Term {
                keys: Some(table(keys)?),
                values: values.as_ref().map(table).transpose()?,
                zero: *zero,
                entries: keys.rows,
                ..none
            },
        })
    }
}
