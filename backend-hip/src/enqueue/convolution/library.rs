//! Convolutions by a vendor's library, which takes one sequence at a time and no padded rows.
//!
//! Alone among ops, this depends on each sequence's length. That is sound because the library
//! refuses graph capture.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{ConvShape, Rows, Value, Weight};

use crate::enqueue::{Enqueue, Extent};
use crate::memory::ALIGNMENT;
use crate::platform::{Address, Convolver, Matrix, Operands, Problem};

impl Enqueue<'_> {
    /// Leaves the sums in `y`, which has `output` rows. The platform must have a convolver.
    pub(super) fn convolve_by_library(
        &mut self,
        x: Value,
        filter: &Weight,
        window: ConvShape,
        groups: usize,
        output: Rows,
        y: Matrix,
    ) -> Result<()> {
        let (layout, precision) = (self.layout, y.precision);
        let problem = |sequence| Problem {
            rows: layout.span(x.rows, sequence).len(),
            inputs: x.width,
            outputs: filter.rows,
            groups,
            window,
            precision,
        };
        let sequences = (0..layout.sequences()).filter(|&s| !layout.span(output, s).is_empty());
        let mut workspace_bytes = 0;
        for sequence in sequences.clone() {
            workspace_bytes = workspace_bytes.max(self.convolver().workspace(&problem(sequence))?);
        }

        let [mut x_dense, mut filter_dense, mut y_dense] = [
            Dense::new(self.value(x), self.extent(x.rows, x.width)),
            Dense::new(self.weights.get(filter)?, Extent { rows: filter.rows, width: filter.cols }),
            Dense::new(y, self.extent(output, filter.rows)),
        ];
        let copies = x_dense.bytes() + filter_dense.bytes() + y_dense.bytes();
        let mut workspace = self.scratch(copies + workspace_bytes)?;
        for dense in [&mut x_dense, &mut filter_dense, &mut y_dense] {
            if dense.is_copy() {
                dense.matrix.address = workspace;
                workspace = workspace.plus(dense.bytes());
            }
        }

        for dense in [&x_dense, &filter_dense].into_iter().filter(|dense| dense.is_copy()) {
            self.copy(dense.original, dense.matrix, dense.extent)?;
        }
        for sequence in sequences {
            let start = |dense: &Dense, rows| {
                dense.matrix.skip(layout.span(rows, sequence).start * dense.extent.width).address
            };
            let operands = Operands {
                x: start(&x_dense, x.rows),
                filter: filter_dense.matrix.address,
                y: start(&y_dense, output),
                workspace: if workspace_bytes > 0 { workspace } else { Address::NULL },
                workspace_bytes,
            };
            self.convolver().convolve(&problem(sequence), &operands)?;
        }
        if y_dense.is_copy() {
            self.copy(y_dense.matrix, y, y_dense.extent)?;
        }
        Ok(())
    }

    fn convolver(&self) -> &dyn Convolver {
        self.heap.platform().convolver().expect("the caller has checked for one")
    }
}

/// A matrix with no gaps between its rows: the original if it has none, and otherwise a copy.
struct Dense {
    original: Matrix,
    matrix: Matrix,
    extent: Extent,
}

impl Dense {
    /// A copy has yet to be given its address.
    fn new(original: Matrix, extent: Extent) -> Self {
        Self { original, matrix: Matrix { stride: extent.width, ..original }, extent }
    }

    fn is_copy(&self) -> bool {
        self.original.stride != self.extent.width
    }

    /// The scratch memory that it takes.
    fn bytes(&self) -> usize {
        let numbers = if self.is_copy() { self.extent.rows * self.extent.width } else { 0 };
        (numbers * self.matrix.precision.size()).next_multiple_of(ALIGNMENT)
    }
}
