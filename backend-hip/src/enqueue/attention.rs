//! Launches the kernels of an attention op.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Attention, Cache, Keys, PositionTerm, Value, Weight};

use super::Enqueue;
use super::arguments::{Argument, Arguments, Struct};
use crate::kernels::{GROUP_ROWS, Kernel, MAX_HEAD_DIM, MAX_INDEX, OCTET, WIDEST_WAVE};
use crate::launch_limit::slices;
use crate::platform::{Address, Grid, Matrix};
use crate::program::attention::{exposure, kernels};
use crate::program::{Cut, Table};
use crate::tables::{Place, Task};

// As in the attention kernels.
const GENERAL_THREADS: usize = MAX_HEAD_DIM;
const LONE_MAX_THREADS: usize = 256;
const TILE_WAVES: usize = 4;
/// The size of a `Partial`.
const PARTIAL_BYTES: usize = 48;

/// With fewer blocks than these, a large card reads a cross-attention cache below its bandwidth.
const ENOUGH_GROUPS: usize = 300;
/// Lone queries get fewer threads each rather than wait for each other beyond this many.
const ENOUGH_THREADS: usize = 1 << 17;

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

/// The threads for each of `heads` heads of lone queries, and how many heads share a block.
fn lone_launch(heads: usize, dim: usize) -> (usize, usize) {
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
                Cut::AllTiles(_) => {
                    let grid = Grid { early: false, ..grid(1, tile_threads) };
                    self.launch(kernel, grid, &[&shared, &self.term(attention)?])?
                }
                Cut::Groups(_) => {
                    let groups = count * heads.count;
                    let parts = match tasks.cache {
                        Some(Cache::CrossAttention) => {
                            ENOUGH_GROUPS.div_ceil(groups).min(self.tables.cross_parts())
                        }
                        _ => 1,
                    };
                    let partials = groups * parts * GROUP_ROWS * heads.dim / OCTET;
                    let partials = if parts > 1 {
                        self.scratch(partials * PARTIAL_BYTES)?
                    } else {
                        Address::NULL
                    };
                    let arguments: [&dyn Argument; 3] = [&shared, &partials, &parts];
                    // Blocks that each read many keys must be spread evenly.
                    let early = parts == self.tables.cross_parts();
                    self.launch(kernel, Grid { early, ..grid(parts, tile_threads) }, &arguments)?;
                    if parts > 1 {
                        self.launch(Kernel::MergeParts, grid(1, tile_threads), &arguments)?;
                    }
                }
                Cut::Lone => {
                    let (threads, in_block) = lone_launch(count * heads.count, heads.dim);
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
            Some(PositionTerm::TransformerXl { keys, bias, zero }) => Term {
                keys: Some(table(keys)?),
                biases: Some(table(bias)?),
                zero: *zero,
                entries: keys.rows,
                ..none
            },
        })
    }
}
