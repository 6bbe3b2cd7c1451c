//! Converts weights and packs them into a few large allocations.

use latimer_engine_core::backend::{self, Registry, Role, WeightId};
use latimer_engine_core::graph::Weight;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use super::heap::Buffer;
use super::{ALIGNMENT, Heap};
use crate::platform::{Address, Matrix};
use crate::precision::Precision;

/// Drivers round each large allocation up to whole pages of 2 MiB, so weights share slabs.
const SLAB_BYTES: usize = 32 << 20;
/// How many numbers are converted at a time: few enough to stay in the processor's cache.
const PIECE: usize = 1 << 16;

/// Everything that has been loaded.
pub(crate) struct Weights {
    precision: Precision,
    /// Whether a linear layer's weight is held in 8 bits.
    quantised: bool,
    loaded: Registry<backend::Weights, Loaded>,
    /// Each with the bytes of it that are taken.
    slabs: Vec<(Buffer, usize)>,
}

struct Loaded {
    rows: Stored,
    description: (Role, usize, usize),
}

/// The rows of a weight.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    /// With scales, its elements are the bytes of `quantised.hip`, whatever its precision says.
    pub matrix: Matrix,
    /// A float for each row, padded to whole octets.
    pub scales: Option<Address>,
}

impl Weights {
    pub(crate) fn new(precision: Precision, quantised: bool) -> Self {
        Self { precision, quantised, loaded: Registry::default(), slabs: Vec::new() }
    }

    pub(crate) fn load(
        &mut self,
        heap: &mut Heap,
        role: Role,
        tensor: &Tensor,
    ) -> Result<WeightId> {
        let rows = match role {
            Role::Table => self.load_floats(heap, Precision::F32, tensor)?,
            _ if role.is_matrix() && self.quantised => self.load_int8(heap, tensor)?,
            _ => self.load_floats(heap, self.precision, tensor)?,
        };
        Ok(self.loaded.insert(Loaded { rows, description: (role, tensor.rows(), tensor.cols()) }))
    }

    /// A weight that may be in 8 bits.
    pub(crate) fn stored(&self, weight: &Weight) -> Result<Stored> {
        let loaded = self.loaded.get(weight.id)?;
        if loaded.description != (weight.role, weight.rows, weight.cols) {
            return Err(Error::Graph(format!("{} was loaded by another backend", weight.name)));
        }
        Ok(loaded.rows)
    }

    /// A weight that must be in floats.
    pub(crate) fn get(&self, weight: &Weight) -> Result<Matrix> {
        match self.stored(weight)? {
            Stored { matrix, scales: None } => Ok(matrix),
            _ => Err(Error::Graph(format!("{} was loaded for a linear layer", weight.name))),
        }
    }

    /// The bytes of device memory that they take.
    pub(crate) fn bytes(&self) -> usize {
        self.slabs.iter().map(|(slab, _)| slab.bytes).sum()
    }

    fn load_floats(
        &mut self,
        heap: &mut Heap,
        precision: Precision,
        tensor: &Tensor,
    ) -> Result<Stored> {
        let (rows, cols) = (tensor.rows(), tensor.cols());
        let stride = Matrix::padded(cols);
        let address = self.reserve(heap, rows * stride * precision.size())?;
        let matrix = Matrix { address, stride, precision };

        let step = PIECE.div_ceil(stride).min(rows);
        let (mut values, mut halves) = (vec![0.0; step * stride], Vec::new());
        for first in (0..rows).step_by(step) {
            let piece = &mut values[..step.min(rows - first) * stride];
            for (padded, row) in piece.chunks_exact_mut(stride).zip(first..) {
                tensor.read_row(row, &mut padded[..cols]);
            }
            let bytes = precision.encode(piece, &mut halves);
            heap.platform().upload(matrix.skip(first * stride).address, bytes)?;
        }
        Ok(Stored { matrix, scales: None })
    }

    fn load_int8(&mut self, heap: &mut Heap, tensor: &Tensor) -> Result<Stored> {
        let (rows, cols) = (tensor.rows(), tensor.cols());
        let stride = cols.next_multiple_of(16);
        let address = self.reserve(heap, rows * stride)?;

        let step = PIECE.div_ceil(stride).min(rows);
        let (mut scales, mut scratch) = (vec![0.0; Matrix::padded(rows)], vec![0.0; cols]);
        for first in (0..rows).step_by(step) {
            let mut piece = vec![0i8; step.min(rows - first) * stride];
            for (padded, row) in piece.chunks_exact_mut(stride).zip(first..) {
                scales[row] = tensor.read_row_int8(row, &mut scratch, &mut padded[..cols]);
            }
            for word in piece.as_chunks_mut().0 {
                let [a, b, c, d] = word.map(|quant: i8| quant.wrapping_add_unsigned(128));
                *word = [a, c, b, d];
            }
            heap.platform().upload(address.plus(first * stride), bytemuck::cast_slice(&piece))?;
        }
        let place = self.reserve(heap, size_of_val(&*scales))?;
        heap.platform().upload(place, bytemuck::cast_slice(&scales))?;
        Ok(Stored {
            matrix: Matrix { address, stride, precision: self.precision },
            scales: Some(place),
        })
    }

    fn reserve(&mut self, heap: &mut Heap, bytes: usize) -> Result<Address> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let with_room = self.slabs.iter_mut().find(|(slab, taken)| slab.bytes - taken >= bytes);
        if let Some((slab, taken)) = with_room {
            *taken += bytes;
            return Ok(slab.address.plus(*taken - bytes));
        }
        let slab = heap.allocate(if bytes > SLAB_BYTES / 2 { bytes } else { SLAB_BYTES })?;
        let address = slab.address;
        self.slabs.push((slab, bytes));
        Ok(address)
    }
}
