//! Norms, which may also complete the product before them.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Norm, NormKind, Value};

use super::arguments::{Argument, Arguments};
use super::{Enqueue, is_in_octets};
use crate::kernels::{Kernel, OCTET, WIDEST_WAVE};
use crate::memory::Matrix;
use crate::platform::{Address, Grid};
use crate::tables::Table;

// As in `norm.hip`.
const NORM_THREADS: usize = 256;
const NORM_MAX_OCTETS: usize = 512;

/// As in `norm.hip`. The default leaves nothing to do.
#[derive(Default)]
pub(super) struct Remainder {
    pub parts: Address,
    pub count: usize,
    pub part_stride: usize,
    pub bias: Address,
    pub residual: Option<Matrix>,
}

impl Argument for Remainder {
    fn append_to(&self, arguments: &mut Arguments) {
        let Self { parts, count, part_stride, bias, residual } = self;
        arguments.structure(&[parts, count, part_stride, bias, residual]);
    }
}

/// Whether `norm_octets` can normalise `x`.
pub(super) fn fits_one_pass(x: Value, norm: &Norm) -> bool {
    norm.kind != NormKind::Time
        && norm.scale.cols == x.width
        && is_in_octets(x)
        && x.width <= NORM_MAX_OCTETS * OCTET
}

impl Enqueue<'_> {
    /// Only a norm that [`fits_one_pass`] may be left a `remainder`.
    pub(super) fn norm(
        &self,
        x: Value,
        norm: &Norm,
        y: Matrix,
        remainder: Remainder,
    ) -> Result<()> {
        let (scale, shift) = (self.vector(Some(&norm.scale))?, self.vector(norm.shift.as_ref())?);
        let (input, centred) = (self.value(x), norm.kind == NormKind::Layer);
        let launch = |kernel, grid, own: &[&dyn Argument]| {
            let shared: [&dyn Argument; 5] = [&input, &y, &scale, &shift, &norm.epsilon];
            self.launch(kernel, grid, &[&shared, own].concat())
        };
        let width = norm.scale.cols;
        let by_rows = |threads| Grid::new([self.layout.rows(x.rows), x.width / width, 1], threads);
        if fits_one_pass(x, norm) {
            let threads = (x.width / OCTET).next_multiple_of(WIDEST_WAVE);
            launch(Kernel::NormOctets, by_rows(threads), &[&centred, &x.width, &remainder])
        } else if norm.kind == NormKind::Time {
            let starts = self.table(&Table::Starts(x.rows));
            launch(Kernel::NormColumns, self.strips(x), &[&starts, &x.width])
        } else {
            launch(Kernel::NormRows, by_rows(NORM_THREADS), &[&centred, &width])
        }
    }
}
