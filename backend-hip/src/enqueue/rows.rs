//! The ops that take one launch: gathers, pooling, rotations, writes to state, selection.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Keys, Pooling, Rope, Rows, Value};

use super::arguments::{Argument, Arguments};
use super::{Enqueue, Extent, floats};
use crate::kernels::{Kernel, OCTET};
use crate::launch_limit::slices;
use crate::platform::{Address, Grid, Matrix};
use crate::program::{KvWrite, Table};
use crate::tables::SelectParams;

// As in the kernels.
const STRIP_COLUMNS: usize = 16;
const STRIP_THREADS: usize = 256;
const SELECT_THREADS: usize = 1024;

/// The multiply-adds that take as long as selection's passes over one logit.
const LOGIT_COST: usize = 256;

/// `Rope` in `rope.hip`. The default is no rotation.
#[derive(Default)]
struct Rotation {
    frequencies: Address,
    positions: Address,
    pairs: usize,
    head_dim: usize,
    interleaved: bool,
    amplitude: f32,
}

impl Argument for Rotation {
    fn append_to(&self, arguments: &mut Arguments) {
        let Self { frequencies, positions, pairs, head_dim, interleaved, amplitude } = self;
        arguments.structure(&[frequencies, positions, pairs, head_dim, interleaved, amplitude]);
    }
}

impl Enqueue<'_> {
    pub(super) fn gather(
        &self,
        table: Matrix,
        entries: &Table,
        scale: f32,
        y: Matrix,
        extent: Extent,
    ) -> Result<()> {
        self.launch_cells(Kernel::Gather, extent, &[&table, &y, &self.table(entries), &scale])
    }

    pub(super) fn pool(&self, x: Value, pooling: Pooling, y: Matrix) -> Result<()> {
        let (input, starts) = (self.value(x), Table::Starts(x.rows));
        match pooling {
            Pooling::First => {
                self.gather(input, &starts, 1.0, y, self.extent(Rows::Sequences, x.width))
            }
            Pooling::Mean => {
                let starts = self.table(&starts);
                self.launch(Kernel::MeanColumns, self.strips(x), &[&input, &y, &starts, &x.width])
            }
        }
    }

    pub(super) fn rotate(&self, x: Value, rope: &Rope, y: Matrix) -> Result<()> {
        let (extent, rotation) = (self.extent(x.rows, x.width), self.rotation(rope, x.rows)?);
        self.launch_per_cell(Kernel::Rotate, extent, OCTET, &[&self.value(x), &y, &rotation])
    }

    /// It may also rotate some `queries` into their place, as it does the keys.
    pub(super) fn write_cache(
        &self,
        write: KvWrite,
        rope: Option<&Rope>,
        queries: Option<(Value, Matrix)>,
    ) -> Result<()> {
        let KvWrite { k, v, cache, layer } = write;
        let rotation = rope.map(|rope| self.rotation(rope, k.rows)).transpose()?;
        let entries = self.table(&Table::Entries(cache, k.rows));
        if self.program.quantises(Keys::Cached { cache, layer }) {
            let extent = self.extent(k.rows, 2 * k.width);
            return self.launch_cells(
                Kernel::QuantiseCache,
                extent,
                &[&self.value(k), &self.value(v), &entries, &layer],
            );
        }
        let (q, rotated) = queries.map(|(q, y)| (self.value(q), y)).unzip();
        self.launch_per_cell(
            Kernel::WriteCache,
            self.extent(k.rows, k.width + queries.map_or(0, |(q, _)| q.width)),
            if rotation.is_some() { OCTET } else { 1 },
            &[
                &self.value(k),
                &self.value(v),
                &q,
                &rotated,
                &entries,
                &self.program.layer(cache, layer),
                &k.width,
                &rotation.unwrap_or_default(),
            ],
        )
    }

    pub(super) fn store(&self, x: Value) -> Result<()> {
        let (extent, stored) = (self.extent(x.rows, x.width), self.table(&Table::Stored(x.rows)));
        self.launch_cells(Kernel::Store, extent, &[&self.value(x), &stored])
    }

    pub(super) fn select(&mut self, logits: Value) -> Result<()> {
        let (rows, stride) = (self.layout.rows(logits.rows), Matrix::padded(logits.width));
        let scores = match self.program.selects_in_place {
            true => self.value(logits),
            false => floats(self.scratch(rows * stride * size_of::<f32>())?, stride),
        };
        let (selections, results) =
            (self.table(&Table::Selections), self.workspace.results.address());
        let per_launch = self.program.launch_limit.per_launch(rows, LOGIT_COST * logits.width);
        slices(rows, per_launch).try_for_each(|rows| {
            let [own_logits, scores] =
                [self.value(logits), scores].map(|x| x.skip_rows(rows.start));
            let selections = selections.plus(rows.start * size_of::<SelectParams>());
            self.launch(
                Kernel::SelectTokens,
                Grid::new([rows.len(), 1, 1], SELECT_THREADS),
                &[&own_logits, &scores, &selections, &self.lists(), &results, &logits.width],
            )
        })
    }

    /// The grid of the kernels in `columns.hip`.
    pub(super) fn strips(&self, x: Value) -> Grid {
        Grid::new([self.layout.sequences(), x.width.div_ceil(STRIP_COLUMNS), 1], STRIP_THREADS)
    }

    fn rotation(&self, rope: &Rope, rows: Rows) -> Result<Rotation> {
        Ok(Rotation {
            frequencies: self.weights.get(&rope.frequencies)?.address,
            positions: self.table(&Table::Positions(rows)),
            pairs: rope.frequencies.cols,
            head_dim: rope.head_dim,
            interleaved: rope.interleaved,
            amplitude: rope.amplitude,
        })
    }
}
