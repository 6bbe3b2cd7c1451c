//! Chooses who runs a product, and launches it.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Epilogue, Value, Weight};

use super::arguments::Struct;
use super::epilogue::Outlet;
use super::norm::Remainder;
use super::{Enqueue, Extent, Sequel, is_in_octets};
use crate::kernels::{Kernel, OCTET, WIDEST_WAVE};
use crate::launch_limit::slices;
use crate::memory::{Matrix, Stored};
use crate::platform::{Address, Grid, Product};
use crate::precision::Precision;
use crate::tables::Table;

// As in the kernels.
const PRODUCT_OUTPUTS: usize = 4;
const PRODUCT_MAX_THREADS: usize = 512;
const SPLIT_THREADS: usize = 256;
const PANEL_THREADS: usize = 256;

/// A decoding step has no more rows than these, but for prompts. Such a product is never given to a
/// BLAS that would keep the step from being recorded.
pub(crate) const MAX_STEP_ROWS: usize = 256;
/// Up to these multiply-adds, a split product takes less time than BLAS and a pass for the
/// epilogue.
const SMALL_PRODUCT: usize = 150_000_000;
/// Fewer tiles than these leave much of a desktop card idle, so a smaller size is taken.
const ENOUGH_TILES: usize = 64;
/// The blocks of a split product that a large card runs at once.
const ENOUGH_PATCHES: usize = 256;
/// Beyond these outputs, narrow patches read the rows too often.
const MAX_NARROW_OUTPUTS: usize = 8192;
/// Beyond these rows, tiles make better use of what they read.
const MAX_SPLIT_ROWS: usize = 128;
/// No grid is higher than 65,535 blocks.
const MAX_SPLIT_OUTPUTS: usize = 1_000_000;

/// Who runs a linear layer.
#[derive(Clone, Copy)]
enum Method {
    /// One of `product.hip`.
    FewRows(Kernel),
    /// With the steps of a weight in 8 bits, or null.
    Split(Patch, Address),
    /// Of this many rows.
    Blas(usize),
    Tiles,
}

/// A kernel of `product_split.hip`, and the rows and outputs that its blocks take.
#[derive(Clone, Copy)]
struct Patch(Kernel, usize, usize);

impl Patch {
    /// The higher a patch, the less often the weight is read, and the fewer the blocks.
    fn of_numbers(product: &Product) -> Self {
        let (low, high) =
            (Self(Kernel::ProductSplit32x32, 32, 32), Self(Kernel::ProductSplit48x32, 48, 32));
        match product.rows {
            ..=16 => Self(Kernel::ProductSplit16x16, 16, 16),
            _ => low.or_higher(high, product),
        }
    }

    /// Where one patch can cover the rows, a narrow one keeps the blocks many.
    fn of_levels(product: &Product) -> Self {
        let narrow = product.outputs <= MAX_NARROW_OUTPUTS;
        let (low, high) =
            (Self(Kernel::ProductLevels32x32, 32, 32), Self(Kernel::ProductLevels48x32, 48, 32));
        match product.rows {
            ..=16 => Self(Kernel::ProductLevels16x16, 16, 16),
            ..=32 if narrow => Self(Kernel::ProductLevels32x16, 32, 16),
            ..=48 if narrow => Self(Kernel::ProductLevels48x16, 48, 16),
            _ => low.or_higher(high, product),
        }
    }

    fn or_higher(self, high: Self, product: &Product) -> Self {
        let ([down, across], [own_down, _]) = (high.grid(product), self.grid(product));
        if down < own_down && 3 * down * across > ENOUGH_PATCHES { high } else { self }
    }

    fn grid(self, product: &Product) -> [usize; 2] {
        [product.rows.div_ceil(self.1), product.outputs.div_ceil(self.2)]
    }

    /// The inputs of each part, if the blocks are too few and the inputs many.
    fn part_inputs(self, product: &Product) -> usize {
        let [down, across] = self.grid(product);
        let parts = (ENOUGH_PATCHES / (down * across)).min(product.inputs / 1024).clamp(1, 4);
        product.inputs.div_ceil(parts).next_multiple_of(8 * OCTET)
    }
}

/// The rows that a value has room for, and that BLAS multiplies. It takes milliseconds to choose
/// kernels for a size that is new to it, so it is shown few. Nothing reads the spare rows' results.
pub(super) fn roomy(rows: usize) -> usize {
    rows.next_multiple_of((rows.next_power_of_two() / 8).clamp(16, 512))
}

impl Enqueue<'_> {
    /// Queues the linear layer at `node`, and its [`Sequel`].
    pub(super) fn linear(
        &mut self,
        node: usize,
        x: Value,
        weight: &Weight,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let (program, y) = (self.program, self.result(node));
        let Stored { matrix, steps } = self.weights.stored(weight)?;
        let mut product = Product {
            x: self.value(x),
            weight: matrix,
            y,
            rows: self.layout.rows(x.rows),
            inputs: weight.cols,
            outputs: weight.rows,
            groups: 1,
        };
        let first_launch = product.slice(0..self.rows_per_launch(&product));
        let (method, outlet) =
            (self.method(&first_launch, is_in_octets(x), steps), self.outlet(y, epilogue)?);
        if let Some(steps) = steps.filter(|_| !matches!(method, Method::Split(..))) {
            product.weight = self.expand(&product, steps)?;
        }
        match program.sequels[node] {
            None => self.multiply_by(method, &product, &outlet),
            Some(Sequel::KvWrite { cache, layer, first }) => {
                let destinations = self.table(&Table::Entries(cache, x.rows));
                self.multiply_by(method, &product, &outlet.caching(destinations, layer, first))
            }
            Some(Sequel::Norm(sums, ref norm)) => {
                let unfinished = Remainder {
                    count: 1,
                    bias: self
                        .vector(epilogue.bias.as_ref())?
                        .map_or(Address::NULL, |bias| bias.address),
                    residual: epilogue.residual.map(|residual| self.value(residual)),
                    ..Remainder::default()
                };
                let remainder = self.begin(method, &product, &outlet, unfinished)?;

                self.norm(sums, norm, self.result(node + 1), remainder)
            }
        }
    }

    /// A product of any size and alignment.
    pub(super) fn multiply(&self, product: &Product, outlet: &Outlet) -> Result<()> {
        let method = if self.heap.platform().has_blas() {
            Method::Blas(product.rows)
        } else {
            Method::Tiles
        };
        self.multiply_by(method, product, outlet)
    }

    fn rows_per_launch(&self, product: &Product) -> usize {
        let &Product { rows, inputs, outputs, groups, .. } = product;
        self.program.launch_limit.per_launch(rows, inputs * outputs * groups)
    }

    fn method(&self, product: &Product, in_octets: bool, steps: Option<Address>) -> Method {
        let (&Product { x, rows, inputs, outputs, .. }, platform) = (product, self.heap.platform());
        let blas = platform.has_blas() && (platform.card.records_blas || rows > MAX_STEP_ROWS);
        let quick = platform.card.has_matrix_instructions && x.precision != Precision::Single;
        let small =
            rows <= 16 || (rows <= MAX_STEP_ROWS && rows * inputs * outputs <= SMALL_PRODUCT);
        let splits = in_octets && outputs <= MAX_SPLIT_OUTPUTS;
        let split = match steps {
            Some(steps) => Method::Split(Patch::of_levels(product), steps),
            None => Method::Split(Patch::of_numbers(product), Address::NULL),
        };
        match rows {
            _ if splits && quick && small => split,
            ..=MAX_SPLIT_ROWS if splits && steps.is_some() => split,
            1 if in_octets => Method::FewRows(Kernel::Product1),
            2 if in_octets => Method::FewRows(Kernel::Product2),
            3 | 4 if in_octets => Method::FewRows(Kernel::Product4),
            5 if in_octets => Method::FewRows(Kernel::Product5),
            6..=8 if in_octets => Method::FewRows(Kernel::Product8),
            _ if blas => Method::Blas(roomy(rows)),
            ..=MAX_SPLIT_ROWS if splits => split,
            _ => Method::Tiles,
        }
    }

    /// The product's weight, which is in 8 bits, as numbers in the node's scratch memory.
    fn expand(&mut self, product: &Product, steps: Address) -> Result<Matrix> {
        let &Product { x, weight, inputs, outputs, .. } = product;
        let stride = Matrix::padded(inputs);
        let numbers =
            Matrix { address: self.scratch(outputs * stride * x.precision.size())?, stride, ..x };
        let extent = Extent { rows: outputs, width: stride };
        self.launch_cells(
            Kernel::Expand,
            extent,
            &[&weight, &steps, &numbers, &Address::NULL, &1.0f32],
        )?;
        Ok(numbers)
    }

    /// Does as much of a product as the norm after it cannot do better, and returns the rest.
    fn begin(
        &mut self,
        method: Method,
        product: &Product,
        outlet: &Outlet,
        unfinished: Remainder,
    ) -> Result<Remainder> {
        let is_one_launch = self.rows_per_launch(product) == product.rows;
        match method {
            Method::Blas(rows) if is_one_launch => {
                self.heap.platform().multiply(&Product { rows, ..*product }).map(|()| unfinished)
            }
            Method::Split(patch, steps) if is_one_launch => {
                let part_inputs = patch.part_inputs(product);
                let (count, part_stride) =
                    (product.inputs.div_ceil(part_inputs), product.rows * product.outputs);
                let parts = self.scratch(count * part_stride * size_of::<f32>())?;
                self.multiply_split(patch, product, outlet, [steps, parts], part_inputs)?;
                Ok(Remainder { parts, count, part_stride, ..unfinished })
            }
            _ => self.multiply_by(method, product, outlet).map(|()| Remainder::default()),
        }
    }

    fn multiply_by(&self, method: Method, product: &Product, outlet: &Outlet) -> Result<()> {
        let per_launch = self.rows_per_launch(product);
        if per_launch == product.rows {
            return self.multiply_at_once(method, product, outlet);
        }
        slices(product.rows, per_launch).try_for_each(|rows| {
            // A slice has no spare rows after it.
            let method =
                if let Method::Blas(_) = method { Method::Blas(rows.len()) } else { method };
            self.multiply_at_once(
                method,
                &product.slice(rows.clone()),
                &outlet.skip_rows(rows.start),
            )
        })
    }

    fn multiply_at_once(&self, method: Method, product: &Product, outlet: &Outlet) -> Result<()> {
        match method {
            Method::FewRows(kernel) => self.multiply_few_rows(kernel, product, outlet),
            Method::Split(patch, steps) => {
                self.multiply_split(patch, product, outlet, [steps, Address::NULL], product.inputs)
            }
            Method::Tiles => self.multiply_in_tiles(product, outlet),
            Method::Blas(rows) => {
                self.heap.platform().multiply(&Product { rows, ..*product })?;
                let extent = Extent { rows: product.rows, width: product.groups * product.outputs };
                self.finish_product(outlet, extent)
            }
        }
    }

    fn multiply_few_rows(&self, kernel: Kernel, product: &Product, outlet: &Outlet) -> Result<()> {
        let Product { x, weight, rows, inputs, outputs, .. } = *product;
        let octets = inputs / OCTET;
        let rounds = octets.div_ceil(PRODUCT_MAX_THREADS);
        let threads = octets.div_ceil(rounds).next_multiple_of(WIDEST_WAVE);
        self.launch(
            kernel,
            Grid::new([outputs.div_ceil(PRODUCT_OUTPUTS), 1, 1], threads),
            &[&Struct(&[&x, &weight, outlet, &rows, &inputs, &outputs, &threads])],
        )
    }

    fn multiply_split(
        &self,
        patch: Patch,
        product: &Product,
        outlet: &Outlet,
        [steps, parts]: [Address; 2],
        part_inputs: usize,
    ) -> Result<()> {
        let (Product { x, weight, rows, inputs, outputs, .. }, [down, across]) =
            (*product, patch.grid(product));
        self.launch(
            patch.0,
            Grid::new([down, across, inputs.div_ceil(part_inputs)], SPLIT_THREADS),
            &[&Struct(&[
                &x,
                &weight,
                outlet,
                &steps,
                &parts,
                &rows,
                &inputs,
                &outputs,
                &part_inputs,
            ])],
        )
    }

    fn multiply_in_tiles(&self, product: &Product, outlet: &Outlet) -> Result<()> {
        let Product { x, weight, rows, inputs, outputs, groups, .. } = *product;
        let tiles = |side| rows.div_ceil(side) * outputs.div_ceil(side);
        let is_pipelined = x.is_in_chunks(inputs);
        let suits = |side| {
            let is_filled = rows.min(outputs) > side / 2 && tiles(side) * groups >= ENOUGH_TILES;
            is_filled && (side < 128 || is_pipelined)
        };
        let (kernel, side) = [(Kernel::ProductTiles128, 128), (Kernel::ProductTiles64, 64)]
            .into_iter()
            .find(|&(_, side)| suits(side))
            .unwrap_or((Kernel::ProductTiles32, 32));
        self.launch(
            kernel,
            Grid::new([tiles(side), groups, 1], PANEL_THREADS),
            &[&Struct(&[&x, &weight, outlet, &rows, &inputs, &outputs])],
        )
    }
}
