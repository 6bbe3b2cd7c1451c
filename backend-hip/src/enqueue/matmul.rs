//! Chooses the kernel for a matmul, and launches it.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Epilogue, Value, Weight};

use super::arguments::Struct;
use super::epilogue::Sink;
use super::norm::DeferredEpilogue;
use super::{Enqueue, Extent};
use crate::kernels::{Kernel, OCTET, WIDEST_WAVE, is_in_octets};
use crate::launch_limit::slices;
use crate::memory::Stored;
use crate::platform::{Address, Grid, Matmul, Matrix};
use crate::precision::Precision;
use crate::program::{Fusion, Table};

// As in the kernels.
const GEMV_OUTPUTS: usize = 4;
const GEMV_MAX_THREADS: usize = 512;
const SPLIT_THREADS: usize = 256;
const PANEL_THREADS: usize = 256;

/// A decoding step has no more rows than these, but for prompts. Such a matmul is never given to a
/// BLAS that would keep the step from being captured.
pub(crate) const MAX_STEP_ROWS: usize = 256;
/// Up to these multiply-adds, a split GEMM takes less time than BLAS and a pass for the
/// epilogue.
const SMALL_MATMUL: usize = 150_000_000;
/// Fewer tiles than these leave much of a desktop card idle, so a smaller size is taken.
const ENOUGH_TILES: usize = 64;
/// The blocks of a split GEMM that a large card runs at once.
const ENOUGH_PATCHES: usize = 256;
/// Beyond these outputs, narrow patches read the rows too often.
const MAX_NARROW_OUTPUTS: usize = 8192;
/// Beyond these rows, tiles make better use of what they read.
const MAX_SPLIT_ROWS: usize = 128;
/// No grid is higher than 65,535 blocks.
const MAX_SPLIT_OUTPUTS: usize = 1_000_000;

/// What runs a linear layer.
#[derive(Clone, Copy)]
enum Method {
    /// One of `gemv.hip`.
    Gemv(Kernel),
    /// With the scales of an 8-bit weight, or null.
    Split(Patch, Address),
    /// Of this many rows.
    Blas(usize),
    Tiles,
}

/// A kernel of `gemm_split.hip`, and the rows and outputs that its blocks take.
#[derive(Clone, Copy)]
struct Patch(Kernel, usize, usize);

impl Patch {
    /// The higher a patch, the less often the weight is read, and the fewer the blocks.
    fn of_floats(matmul: &Matmul) -> Self {
        let (low, high) =
            (Self(Kernel::GemmSplit32x32, 32, 32), Self(Kernel::GemmSplit48x32, 48, 32));
        match matmul.rows {
            ..=16 => Self(Kernel::GemmSplit16x16, 16, 16),
            _ => low.or_higher(high, matmul),
        }
    }

    /// Where one patch can cover the rows, a narrow one keeps the blocks many.
    fn of_int8(matmul: &Matmul) -> Self {
        let narrow = matmul.outputs <= MAX_NARROW_OUTPUTS;
        let (low, high) =
            (Self(Kernel::GemmInt832x32, 32, 32), Self(Kernel::GemmInt848x32, 48, 32));
        match matmul.rows {
            ..=16 => Self(Kernel::GemmInt816x16, 16, 16),
            ..=32 if narrow => Self(Kernel::GemmInt832x16, 32, 16),
            ..=48 if narrow => Self(Kernel::GemmInt848x16, 48, 16),
            _ => low.or_higher(high, matmul),
        }
    }

    fn or_higher(self, high: Self, matmul: &Matmul) -> Self {
        let ([down, across], [own_down, _]) = (high.grid(matmul), self.grid(matmul));
        if down < own_down && 3 * down * across > ENOUGH_PATCHES { high } else { self }
    }

    fn grid(self, matmul: &Matmul) -> [usize; 2] {
        [matmul.rows.div_ceil(self.1), matmul.outputs.div_ceil(self.2)]
    }

    /// The inputs of each part, if the blocks are too few and the inputs many.
    fn part_inputs(self, matmul: &Matmul) -> usize {
        let [down, across] = self.grid(matmul);
        let parts = (ENOUGH_PATCHES / (down * across)).min(matmul.inputs / 1024).clamp(1, 4);
        matmul.inputs.div_ceil(parts).next_multiple_of(8 * OCTET)
    }
}

/// The rows that a value has room for, and that BLAS multiplies. It takes milliseconds to choose
/// kernels for a size that is new to it, so sizes are rounded up to a few. Nothing reads the spare
/// rows' results.
pub(super) fn padded_rows(rows: usize) -> usize {
    rows.next_multiple_of((rows.next_power_of_two() / 8).clamp(16, 512))
}

impl Enqueue<'_> {
    /// Queues the linear layer at `node`, and its [`Fusion`].
    pub(super) fn linear(
        &mut self,
        node: usize,
        x: Value,
        weight: &Weight,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let (program, y) = (self.program, self.result(node));
        let Stored { matrix, scales } = self.weights.stored(weight)?;
        let mut matmul = Matmul {
            x: self.value(x),
            weight: matrix,
            y,
            rows: self.layout.rows(x.rows),
            inputs: weight.cols,
            outputs: weight.rows,
            groups: 1,
        };
        let first_launch = matmul.slice(0..self.rows_per_launch(&matmul));
        let (method, sink) =
            (self.method(&first_launch, is_in_octets(x), scales), self.sink(y, epilogue)?);
        if let Some(scales) = scales.filter(|_| !matches!(method, Method::Split(..))) {
            matmul.weight = self.dequantise(&matmul, scales)?;
        }
        match program.fusions[node] {
            None => self.multiply_by(method, &matmul, &sink),
            Some(Fusion::KvWrite { cache, layer, first }) => {
                let destinations = self.table(&Table::Entries(cache, x.rows));
                self.multiply_by(method, &matmul, &sink.caching(destinations, layer, first))
            }
            Some(Fusion::Norm(sums, ref norm)) => {
                let unfinished = DeferredEpilogue {
                    count: 1,
                    bias: self
                        .vector(epilogue.bias.as_ref())?
                        .map_or(Address::NULL, |bias| bias.address),
                    residual: epilogue.residual.map(|residual| self.value(residual)),
                    ..DeferredEpilogue::default()
                };
                let deferred = self.begin(method, &matmul, &sink, unfinished)?;

                self.norm(sums, norm, self.result(node + 1), deferred)
            }
        }
    }

    /// A matmul of any size and alignment.
    pub(super) fn multiply(&self, matmul: &Matmul, sink: &Sink) -> Result<()> {
        let method =
            if self.heap.platform().has_blas() { Method::Blas(matmul.rows) } else { Method::Tiles };
        self.multiply_by(method, matmul, sink)
    }

    fn rows_per_launch(&self, matmul: &Matmul) -> usize {
        let &Matmul { rows, inputs, outputs, groups, .. } = matmul;
        self.program.launch_limit.per_launch(rows, inputs * outputs * groups)
    }

    fn method(&self, matmul: &Matmul, in_octets: bool, scales: Option<Address>) -> Method {
        let (&Matmul { x, rows, inputs, outputs, .. }, platform) = (matmul, self.heap.platform());
        let blas = platform.has_blas() && (platform.card.captures_blas || rows > MAX_STEP_ROWS);
        let quick = platform.card.has_matrix_instructions && x.precision != Precision::F32;
        let small =
            rows <= 16 || (rows <= MAX_STEP_ROWS && rows * inputs * outputs <= SMALL_MATMUL);
        let splits = in_octets && outputs <= MAX_SPLIT_OUTPUTS;
        let split = match scales {
            Some(scales) => Method::Split(Patch::of_int8(matmul), scales),
            None => Method::Split(Patch::of_floats(matmul), Address::NULL),
        };
        match rows {
            _ if splits && quick && small => split,
            ..=MAX_SPLIT_ROWS if splits && scales.is_some() => split,
            1 if in_octets => Method::Gemv(Kernel::Gemv1),
            2 if in_octets => Method::Gemv(Kernel::Gemv2),
            3 | 4 if in_octets => Method::Gemv(Kernel::Gemv4),
            5 if in_octets => Method::Gemv(Kernel::Gemv5),
            6..=8 if in_octets => Method::Gemv(Kernel::Gemv8),
            _ if blas => Method::Blas(padded_rows(rows)),
            ..=MAX_SPLIT_ROWS if splits => split,
            _ => Method::Tiles,
        }
    }

    /// Dequantises the matmul's 8-bit weight into the node's scratch memory.
    fn dequantise(&mut self, matmul: &Matmul, scales: Address) -> Result<Matrix> {
        let &Matmul { x, weight, inputs, outputs, .. } = matmul;
        let stride = Matrix::padded(inputs);
        let numbers =
            Matrix { address: self.scratch(outputs * stride * x.precision.size())?, stride, ..x };
        let extent = Extent { rows: outputs, width: stride };
        self.launch_cells(
            Kernel::Dequantise,
            extent,
            &[&weight, &scales, &numbers, &Address::NULL, &1.0f32],
        )?;
        Ok(numbers)
    }

    /// Launches a matmul that a norm follows. Returns what is left for the norm's kernel to finish.
    fn begin(
        &mut self,
        method: Method,
        matmul: &Matmul,
        sink: &Sink,
        unfinished: DeferredEpilogue,
    ) -> Result<DeferredEpilogue> {
        let is_one_launch = self.rows_per_launch(matmul) == matmul.rows;
        match method {
            Method::Blas(rows) if is_one_launch => {
                self.heap.platform().multiply(&Matmul { rows, ..*matmul }).map(|()| unfinished)
            }
            Method::Split(patch, scales) if is_one_launch => {
                let part_inputs = patch.part_inputs(matmul);
                let (count, part_stride) =
                    (matmul.inputs.div_ceil(part_inputs), matmul.rows * matmul.outputs);
                let parts = self.scratch(count * part_stride * size_of::<f32>())?;
                self.gemm_split(patch, matmul, sink, [scales, parts], part_inputs)?;
                Ok(DeferredEpilogue { parts, count, part_stride, ..unfinished })
            }
            _ => self.multiply_by(method, matmul, sink).map(|()| DeferredEpilogue::default()),
        }
    }

    fn multiply_by(&self, method: Method, matmul: &Matmul, sink: &Sink) -> Result<()> {
        let per_launch = self.rows_per_launch(matmul);
        if per_launch == matmul.rows {
            return self.multiply_at_once(method, matmul, sink);
        }
        slices(matmul.rows, per_launch).try_for_each(|rows| {
            // A slice has no spare rows after it.
            let method =
                if let Method::Blas(_) = method { Method::Blas(rows.len()) } else { method };
            self.multiply_at_once(method, &matmul.slice(rows.clone()), &sink.skip_rows(rows.start))
        })
    }

    fn multiply_at_once(&self, method: Method, matmul: &Matmul, sink: &Sink) -> Result<()> {
        match method {
            Method::Gemv(kernel) => self.gemv(kernel, matmul, sink),
            Method::Split(patch, scales) => {
                self.gemm_split(patch, matmul, sink, [scales, Address::NULL], matmul.inputs)
            }
            Method::Tiles => self.gemm_tiled(matmul, sink),
            Method::Blas(rows) => {
                self.heap.platform().multiply(&Matmul { rows, ..*matmul })?;
                let extent = Extent { rows: matmul.rows, width: matmul.groups * matmul.outputs };
                self.finish_matmul(sink, extent)
            }
        }
    }

    fn gemv(&self, kernel: Kernel, matmul: &Matmul, sink: &Sink) -> Result<()> {
        let Matmul { x, weight, rows, inputs, outputs, .. } = *matmul;
        let octets = inputs / OCTET;
        let rounds = octets.div_ceil(GEMV_MAX_THREADS);
        let threads = octets.div_ceil(rounds).next_multiple_of(WIDEST_WAVE);
        self.launch(
            kernel,
            Grid::new([outputs.div_ceil(GEMV_OUTPUTS), 1, 1], threads),
            &[&Struct(&[&x, &weight, sink, &rows, &inputs, &outputs, &threads])],
        )
    }

    fn gemm_split(
        &self,
        patch: Patch,
        matmul: &Matmul,
        sink: &Sink,
        [scales, parts]: [Address; 2],
        part_inputs: usize,
    ) -> Result<()> {
        let (Matmul { x, weight, rows, inputs, outputs, .. }, [down, across]) =
            (*matmul, patch.grid(matmul));
        self.launch(
            patch.0,
            Grid::new([down, across, inputs.div_ceil(part_inputs)], SPLIT_THREADS),
            &[&Struct(&[
                &x,
                &weight,
                sink,
                &scales,
                &parts,
                &rows,
                &inputs,
                &outputs,
                &part_inputs,
            ])],
        )
    }

    fn gemm_tiled(&self, matmul: &Matmul, sink: &Sink) -> Result<()> {
        let Matmul { x, weight, rows, inputs, outputs, groups, .. } = *matmul;
        let tiles = |side| rows.div_ceil(side) * outputs.div_ceil(side);
        let is_pipelined = x.is_in_chunks(inputs);
        let suits = |side| {
            let is_filled = rows.min(outputs) > side / 2 && tiles(side) * groups >= ENOUGH_TILES;
            is_filled && (side < 128 || is_pipelined)
        };
        let (kernel, side) = [(Kernel::GemmTiles128, 128), (Kernel::GemmTiles64, 64)]
            .into_iter()
            .find(|&(_, side)| suits(side))
            .unwrap_or((Kernel::GemmTiles32, 32));
        self.launch(
            kernel,
            Grid::new([tiles(side), groups, 1], PANEL_THREADS),
            &[&Struct(&[&x, &weight, sink, &rows, &inputs, &outputs])],
        )
    }
}
