//! Launches the kernels of an attention op.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Attention, Cache, Keys, PositionTerm, Value, Weight};

use super::Enqueue;
use super::arguments::{Argument, Arguments, Struct};
use crate::kernels::{
    GROUP_ROWS, Kernel, MAX_INDEX, MAX_PARTS, OCTET, QUANTISED_REALS, WIDEST_WAVE,
};
use crate::launch_limit::slices;
use crate::platform::{Address, Grid, Matrix};
use crate::program::attention::{exposure, kernels, merged};
use crate::program::{Cut, Table};
use crate::tables::{Place, Task};

// As in the attention kernels.
const GENERAL_THREADS: usize = 256;
const LONE_MAX_TEAMS: usize = 32;
const LONE_MAX_THREADS: usize = 512;
const TILE_WAVES: usize = 4;
/// The size of a `Partial`.
const PARTIAL_BYTES: usize = 48;

/// The threads of a block that several heads of lone queries share.
const LONE_SHARED_THREADS: usize = 256;
/// With fewer blocks than these for each compute unit, a card reads a cross-attention cache below its
/// bandwidth.
const ENOUGH_GROUPS: usize = 2;
/// Lone queries get fewer threads each rather than wait for each other beyond this many for each unit.
const ENOUGH_THREADS: usize = 1024;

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
fn lone_launch(heads: usize, dim: usize, units: usize) -> (usize, usize) {
    let team = dim.next_power_of_two().max(64) / OCTET;
    match (ENOUGH_THREADS * units / heads).min(LONE_MAX_TEAMS * team).min(LONE_MAX_THREADS) {
        // So many heads fill the card anyway, and sharing one out costs more than it saves.
        few @ ..WIDEST_WAVE => {
            let threads = (few / 2).next_power_of_two().max(team);
            (threads, LONE_SHARED_THREADS / threads)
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
            Keys::Cached { cache, layer } => (None, None, self.program.layer(cache, layer)),
        };
        let Attention { heads, kv_heads, scale, mask, .. } = attention;
        let reach = |limit: Option<usize>| limit.unwrap_or(MAX_INDEX).min(MAX_INDEX);
        let (before, after) = (reach(mask.before), reach(mask.after));
        let (queries, y, lists) = (self.value(q), self.result(node), self.lists());

        let (tables, tile_threads) = (self.tables, TILE_WAVES * self.heap.platform().card.wave);
        let units = self.heap.platform().card.compute_units;
        let is_quantised = self.program.quantises(keys);
        let entry_dim = if is_quantised { QUANTISED_REALS } else { heads.dim };
        let launches = |(kernel, tasks)| {
            let Place { entries, per_launch, .. } = tables.find(&Table::Tasks(tasks));
            slices(entries, per_launch).map(move |slice| (kernel, tasks, slice))
        };
        let kernels = kernels(q, keys, attention, (y.precision, is_quantised));
        for (kernel, tasks, slice) in kernels.into_iter().flat_map(launches) {
            let address = self.table(&Table::Tasks(tasks)).plus(slice.start * size_of::<Task>());
            let (count, all_heads) = (slice.len(), slice.len() * heads.count);
            #[rustfmt::skip]
            let shared = Struct(&[
                &queries, &k, &v, &y, &address, &lists,
                &layer, &heads.count, kv_heads, &heads.dim, &before, &after, scale, &entry_dim,
            ]);
            let grid = |depth, threads| Grid::new([count, heads.count, depth], threads);

            // A tile of an 8-bit cache waits in registers, so it takes more blocks to keep memory busy.
            let parts = match (tasks.cut, tasks.cache) {
                (Cut::Groups(_) | Cut::AllGroups, Some(cache @ Cache::CrossAttention)) => {
                    let enough = ENOUGH_GROUPS * units * if is_quantised { 2 } else { 1 };
                    enough.div_ceil(all_heads).min(tables.most_parts(cache))
                }
                (Cut::Lone | Cut::AllLone, Some(cache)) => {
                    (3 * units / 2 / all_heads).clamp(1, tables.most_parts(cache))
                }
                _ => 1,
            };
            let partials = match parts {
                1 => Address::NULL,
                _ => self
                    .scratch(all_heads * parts * GROUP_ROWS * heads.dim / OCTET * PARTIAL_BYTES)?,
            };
            match tasks.cut {
                Cut::Tiles(_) => {
                    self.launch(kernel, Grid { early: false, ..grid(1, tile_threads) }, &[&shared])?
                }
                Cut::AllTiles(_) => {
                    let grid = Grid { early: false, ..grid(1, tile_threads) };
                    self.launch(kernel, grid, &[&shared, &self.term(attention)?])?
                }
                Cut::Groups(_) | Cut::AllGroups => {
                    // Blocks that each read many keys must be spread evenly.
                    let early = parts >= tables.most_parts(Cache::CrossAttention);
                    let grid = Grid { early, ..grid(parts, tile_threads) };
                    self.launch(kernel, grid, &[&shared, &partials, &parts])?;
                }
                Cut::Lone | Cut::AllLone => {
                    let (threads, in_block) = lone_launch(all_heads, heads.dim, units);
                    let grid =
                        Grid::new([all_heads.div_ceil(in_block), 1, parts], threads * in_block);
                    let launch = Struct(&[&partials, &parts, &count, &threads, &in_block]);
                    self.launch(kernel, grid, &[&shared, &launch])?;
                }
                Cut::Singly => {
                    let grid = grid(heads.dim.div_ceil(GENERAL_THREADS), GENERAL_THREADS);
                    let term = self.term(attention)?;
                    if let (Some(table), Keys::Cached { layer, .. }) = (merged(q, attention), keys)
                    {
                        let merged = self.table(&table).plus(slice.start * size_of::<Task>());
                        self.launch(kernel, grid, &[&shared, &merged, &layer, &term.cap])?;
                        continue;
                    }
                    let exposure = exposure(node, attention).map(|table| self.table(&table));
                    let (exposure, results) =
                        (exposure.unwrap_or(Address::NULL), self.workspace.results.address());
                    self.launch(kernel, grid, &[&shared, &term, &exposure, &results])?;
                }
            }
            if parts > 1 {
                let rows =
                    if matches!(tasks.cut, Cut::Lone | Cut::AllLone) { 1 } else { GROUP_ROWS };
                let threads = (MAX_PARTS * heads.dim / OCTET).next_multiple_of(WIDEST_WAVE);
                self.launch(
                    Kernel::MergeParts,
                    grid(rows, threads),
                    &[&shared, &partials, &parts],
                )?;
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
