//! Norms, which may also complete the matmul before them.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Norm, NormKind, Value};

use super::Enqueue;
use super::arguments::{Argument, Arguments};
use crate::kernels::{Kernel, OCTET, WIDEST_WAVE};
use crate::platform::{Address, Grid, Matrix};
use crate::program::{Table, fits_one_pass};

// As in `norm.hip`.
const NORM_THREADS: usize = 256;
const WAVE_OCTETS: usize = 5;

/// As in `norm.hip`. The default leaves nothing to do.
#[derive(Default)]
pub(super) struct DeferredEpilogue {
    pub parts: Address,
    pub count: usize,
    pub part_stride: usize,
    pub bias: Address,
    pub residual: Option<Matrix>,
}

impl Argument for DeferredEpilogue {
    fn append_to(&self, arguments: &mut Arguments) {
        let Self { parts, count, part_stride, bias, residual } = self;
        arguments.structure(&[parts, count, part_stride, bias, residual]);
    }
}

impl Enqueue<'_> {
    /// Only a norm that [`fits_one_pass`] may be left a `deferred`.
    pub(super) fn norm(
        &self,
        x: Value,
        norm: &Norm,
        y: Matrix,
        deferred: DeferredEpilogue,
    ) -> Result<()> {
        let (scale, shift) = (self.vector(Some(&norm.scale))?, self.vector(norm.shift.as_ref())?);
        let (input, centred) = (self.value(x), norm.kind == NormKind::Layer);
        let launch = |kernel, grid, own: &[&dyn Argument]| {
            let shared: [&dyn Argument; 5] = [&input, &y, &scale, &shift, &norm.epsilon];
            self.launch(kernel, grid, &[&shared, own].concat())
        };
        let width = norm.scale.cols;
        let by_rows = |threads| Grid::new([self.layout.rows(x.rows), x.width / width, 1], threads);
        let (rows, card) = (self.layout.rows(x.rows), &self.heap.platform().card);
        let fits_a_wave =
            x.width <= WAVE_OCTETS * OCTET * card.wave && deferred.parts == Address::NULL;
        if fits_one_pass(x, norm) && fits_a_wave && rows >= 8 * card.compute_units {
            let grid = Grid::new([rows.div_ceil(NORM_THREADS / card.wave), 1, 1], NORM_THREADS);
            launch(Kernel::NormWaves, grid, &[&centred, &x.width, &deferred, &rows])
        } else if fits_one_pass(x, norm) {
            let threads = (x.width / OCTET).next_multiple_of(WIDEST_WAVE);
            launch(Kernel::NormOctets, by_rows(threads), &[&centred, &x.width, &deferred])
        } else if norm.kind == NormKind::Time {
            let starts = self.table(&Table::Starts(x.rows));
            launch(Kernel::NormColumns, self.strips(x), &[&starts, &x.width])
        } else {
            launch(Kernel::NormRows, by_rows(NORM_THREADS), &[&centred, &width])
        }
    }
}
