//! Converts weights and packs them into a few large allocations.

use latimer_engine_core::backend::{self, ComputeType, Registry, Role, WeightId};
use latimer_engine_core::graph::Weight;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::formats::{Encoder, Format, ROW_BLOCK};
use super::heap::Buffer;
use super::{ALIGNMENT, Heap};
use crate::platform::{Address, Matrix};
use crate::precision::Precision;

/// Drivers round each large allocation up to whole pages of 2 MiB, so weights share slabs.
const SLAB_BYTES: usize = 32 << 20;
/// About how many numbers a thread converts at a time, and how many are uploaded together.
const PIECE: usize = 1 << 16;
const UPLOAD: usize = 1 << 22;

/// Everything that has been loaded.
pub(crate) struct Weights {
    precision: Precision,
    compute_type: ComputeType,
    loaded: Registry<backend::Weights, Loaded>,
    /// Each with the bytes of it that are taken.
    slabs: Vec<(Buffer, usize)>,
    /// The threads that convert large weights, while a model loads.
    pool: Option<ThreadPool>,
}

struct Loaded {
    rows: Stored,
    description: (Role, usize, usize),
}

/// The rows of a weight.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    /// If it is quantised, this only says where each row starts.
    pub matrix: Matrix,
    pub format: Format,
    /// Null unless it is quantised. Rows are padded to a multiple of 16 here.
    pub scales: Address,
    pub has_zero_points: bool,
}

impl Weights {
    pub(crate) fn new(precision: Precision, compute_type: ComputeType) -> Self {
        Self { precision, compute_type, loaded: Registry::default(), slabs: Vec::new(), pool: None }
    }

    pub(crate) fn load(
        &mut self,
        heap: &mut Heap,
        role: Role,
        tensor: &Tensor,
    ) -> Result<WeightId> {
        let format = Format::of(role, self.compute_type);
        let precision = if role == Role::Table { Precision::F32 } else { self.precision };
        let has_zero_points = format == Format::Int4 && tensor.needs_zero_points();
        let rows = self.upload(heap, &Encoder { tensor, format, precision, has_zero_points })?;
        Ok(self.loaded.insert(Loaded { rows, description: (role, tensor.rows(), tensor.cols()) }))
    }

    /// Ends the threads that have converted weights.
    pub(crate) fn finish_loading(&mut self) {
        self.pool = None;
    }

    /// A weight that may be quantised.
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
            Stored { matrix, format: Format::Reals, .. } => Ok(matrix),
            _ => Err(Error::Graph(format!("{} was loaded for a linear layer", weight.name))),
        }
    }

    /// The bytes of device memory that they take.
    pub(crate) fn bytes(&self) -> usize {
        self.slabs.iter().map(|(slab, _)| slab.bytes).sum()
    }

    fn upload(&mut self, heap: &mut Heap, encoder: &Encoder<'_>) -> Result<Stored> {
        let &Encoder { tensor, format, precision, has_zero_points } = encoder;
        let (rows, [bytes, scale_bytes]) = (tensor.rows(), encoder.row_bytes());
        let address = self.reserve(heap, rows * bytes)?;
        let scales = match scale_bytes {
            0 => Address::NULL,
            _ => self.reserve(heap, rows.next_multiple_of(ROW_BLOCK) * scale_bytes)?,
        };
        let piece = PIECE.div_ceil(tensor.cols()).next_multiple_of(ROW_BLOCK);
        if rows > 4 * piece && self.pool.is_none() {
            // Without threads, it only takes longer.
            self.pool = ThreadPoolBuilder::new().build().ok();
        }

        let step = piece
            * (UPLOAD / (piece * tensor.cols()))
                .max(self.pool.as_ref().map_or(1, ThreadPool::current_num_threads));
        for top in (0..rows).step_by(step) {
            let convert = |first: usize| {
                let count = piece.min(rows - first);
                let mut numbers = vec![0; count * bytes];
                let mut scales = vec![0; count.next_multiple_of(ROW_BLOCK) * scale_bytes];
                encoder.encode(first, &mut numbers, &mut scales);
                (first, numbers, scales)
            };
            let firsts = top..rows.min(top + step);
            let pieces: Vec<_> = match &self.pool {
                Some(pool) if firsts.len() > piece => {
                    pool.install(|| firsts.into_par_iter().step_by(piece).map(convert).collect())
                }
                _ => firsts.step_by(piece).map(convert).collect(),
            };
            for (first, numbers, own_scales) in pieces {
                heap.platform().upload(address.plus(first * bytes), &numbers)?;
                heap.platform().upload(scales.plus(first * scale_bytes), &own_scales)?;
            }
        }
        let matrix = Matrix { address, stride: bytes / precision.size(), precision };
        Ok(Stored { matrix, format, scales, has_zero_points })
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
