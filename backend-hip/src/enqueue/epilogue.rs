//! Epilogues: as arguments of a matmul's kernel, and as passes of their own.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Activation, Epilogue, Weight};

use super::arguments::{Argument, Arguments};
use super::{Enqueue, Extent};
use crate::kernels::{Kernel, OCTET};
use crate::platform::{Address, Matrix};
use crate::precision::Precision;
use crate::tables::Destination;

/// As in `finish_matmul`.
const MAX_DEPTH: usize = 4;

/// `Epilogue` in `epilogue.hip`.
#[derive(Clone, Copy)]
pub(super) struct EpilogueArgs {
    bias: Option<Matrix>,
    gate: Option<Matrix>,
    residual: Option<Matrix>,
    activation: Option<Activation>,
}

impl Argument for EpilogueArgs {
    fn append_to(&self, arguments: &mut Arguments) {
        let activation: usize = self.activation.map_or(0, |activation| match activation {
            Activation::Relu => 1,
            Activation::Gelu => 2,
            Activation::GeluTanh => 3,
            Activation::GeluSigmoid => 4,
            Activation::Silu => 5,
            Activation::Sigmoid => 6,
            Activation::Tanh | Activation::Cap(_) => 7,
        });
        let cap = if let Some(Activation::Cap(cap)) = self.activation { cap } else { 1.0 };
        arguments.structure(&[&self.bias, &self.gate, &self.residual, &activation, &cap]);
    }
}

/// As in `epilogue.hip`.
#[derive(Clone, Copy)]
pub(super) struct Sink {
    y: Matrix,
    epilogue_args: EpilogueArgs,
    destinations: Address,
    layer: usize,
    first_cached: usize,
}

impl Sink {
    /// Sends the columns from `first_cached` on to one layer of a cache.
    pub(super) fn caching(self, destinations: Address, layer: usize, first_cached: usize) -> Self {
        Self { destinations, layer, first_cached, ..self }
    }

    /// The sink of the rows from `first` on.
    pub(super) fn skip_rows(self, first: usize) -> Self {
        let skip = |matrix: Option<Matrix>| matrix.map(|matrix| matrix.skip_rows(first));
        let EpilogueArgs { gate, residual, .. } = self.epilogue_args;
        let destinations = match self.destinations {
            Address::NULL => Address::NULL,
            table => table.plus(first * size_of::<Destination>()),
        };
        let epilogue_args =
            EpilogueArgs { gate: skip(gate), residual: skip(residual), ..self.epilogue_args };
        Self { y: self.y.skip_rows(first), epilogue_args, destinations, ..self }
    }
}

impl Argument for Sink {
    fn append_to(&self, arguments: &mut Arguments) {
        let Self { y, epilogue_args, destinations, layer, first_cached } = self;
        arguments.structure(&[y, epilogue_args, destinations, layer, first_cached]);
    }
}

impl Enqueue<'_> {
    pub(super) fn sink(&self, y: Matrix, epilogue: &Epilogue) -> Result<Sink> {
        let epilogue_args = self.epilogue_args(epilogue)?;
        Ok(Sink { y, epilogue_args, destinations: Address::NULL, layer: 0, first_cached: 0 })
    }

    /// Passes on the sums that a library left in the sink's `y`, saturated if they are halves.
    pub(super) fn finish_matmul(&self, sink: &Sink, extent: Extent) -> Result<()> {
        let idle = matches!(
            sink.epilogue_args,
            EpilogueArgs { bias: None, gate: None, residual: None, activation: None }
        );
        if idle && sink.y.precision == Precision::F32 && sink.destinations == Address::NULL {
            return Ok(());
        }
        // Once the card is full of threads, each takes several rows.
        let fills =
            extent.rows * extent.width / OCTET >= 4096 * self.heap.platform().card.compute_units;
        let depth = if fills { MAX_DEPTH } else { 1 };
        let cells = Extent { rows: extent.rows.div_ceil(depth), ..extent };
        self.launch_cells(Kernel::FinishMatmul, cells, &[sink, &extent.rows, &depth])
    }

    pub(super) fn pointwise(
        &self,
        x: Matrix,
        epilogue: &Epilogue,
        y: Matrix,
        extent: Extent,
    ) -> Result<()> {
        self.launch_cells(Kernel::Pointwise, extent, &[&x, &y, &self.epilogue_args(epilogue)?])
    }

    pub(super) fn copy(&self, x: Matrix, y: Matrix, extent: Extent) -> Result<()> {
        self.pointwise(x, &Epilogue::default(), y, extent)
    }

    /// A vector, as a matrix that repeats it in every row.
    pub(super) fn vector(&self, vector: Option<&Weight>) -> Result<Option<Matrix>> {
        vector.map(|vector| Ok(Matrix { stride: 0, ..self.weights.get(vector)? })).transpose()
    }

    pub(super) fn epilogue_args(&self, epilogue: &Epilogue) -> Result<EpilogueArgs> {
        Ok(EpilogueArgs {
            bias: self.vector(epilogue.bias.as_ref())?,
            gate: epilogue.gate.map(|gate| self.value(gate)),
            residual: epilogue.residual.map(|residual| self.value(residual)),
            activation: epilogue.activation,
        })
    }
}
