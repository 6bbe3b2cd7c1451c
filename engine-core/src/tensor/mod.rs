//! Weights as they are stored, read a row at a time in the form that a backend wants.

mod awq;
mod bytes;
mod element;
mod groups;
mod identity;
mod quantise;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use awq::Awq;
pub use awq::AwqLayout;
pub(crate) use bytes::Bytes;
pub use element::Element;
pub use groups::{GROUP, Group, MIDDLE};
pub use identity::Origin;
pub use quantise::{ROUNDER, quantise, quantise_inliers};

/// A stored array of at least one number. Cloning and stacking copy no data.
///
/// It reads as a matrix: its first dimension gives the rows and the others the columns, except
/// that a vector or scalar is a single row.
#[derive(Clone, Debug)]
pub struct Tensor {
    shape: Vec<usize>,
    /// Runs of rows, in order. They may come from different files, in different formats.
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
struct Part {
    bytes: Bytes,
    element: Element,
    rows: usize,
    /// Whether the numbers are stored column after column.
    by_columns: bool,
    /// What the stored numbers were multiplied by: one factor for all rows, or one for each.
    scales: Option<Arc<[f32]>>,
    /// If the bytes are 4-bit weights, what else it takes to read them.
    awq: Option<Awq>,
}

impl Tensor {
    /// A tensor of `values`, unless they are none or do not fill `shape` exactly.
    pub fn from_values(shape: &[usize], values: &[f32]) -> Option<Self> {
        Self::from_rounded(shape, values, Element::F32)
    }

    /// Like [`from_values`](Self::from_values), with each value rounded to an `element`.
    pub fn from_rounded(shape: &[usize], values: &[f32], element: Element) -> Option<Self> {
        Self::new(shape.to_vec(), element, element.encode(values).into())
    }

    /// A view of `bytes`, unless they are none or do not fill `shape` exactly.
    pub(crate) fn new(shape: Vec<usize>, element: Element, bytes: Bytes) -> Option<Self> {
        let size = shape.iter().try_fold(element.size(), |size, &dim| size.checked_mul(dim))?;
        let rows = if shape.len() < 2 { 1 } else { shape[0] };
        let fits = size > 0 && size == bytes.len();
        let part = Part { bytes, element, rows, by_columns: false, scales: None, awq: None };
        fits.then(|| Self { shape, parts: vec![part] })
    }

    /// The tensor whose values are the stored ones divided by `scales`, of which there must be
    /// one, or one for each row.
    pub(crate) fn scaled(mut self, scales: Vec<f32>) -> Option<Self> {
        let [part] = &mut self.parts[..] else { return None };
        let fits = scales.len() == 1 || scales.len() == part.rows;
        part.scales = Some(scales.into());
        fits.then_some(self)
    }

    /// `tensors` joined along their first dimension, if they agree in the others.
    pub fn stack(tensors: &[Self]) -> Option<Self> {
        let inner = tensors.first()?.shape.get(1..)?;
        if tensors.iter().any(|tensor| tensor.shape.get(1..) != Some(inner)) {
            return None;
        }
        let shape = [&[tensors.iter().map(|tensor| tensor.shape[0]).sum()], inner].concat();
        if inner.is_empty() {
            let values: Vec<f32> = tensors.iter().flat_map(Self::to_vec).collect();
            return Self::from_values(&shape, &values);
        }
        let parts = tensors.iter().flat_map(|tensor| tensor.parts.clone()).collect();
        Some(Self { shape, parts })
    }

    /// Some of the rows of a matrix that is stored row by row without scales, or as AWQ.
    pub fn slice(&self, rows: Range<usize>) -> Option<Self> {
        let &[total, cols] = &self.shape[..] else { return None };
        let (mut parts, mut start) = (Vec::new(), 0);
        for part in &self.parts {
            let [from, to] =
                [rows.start, rows.end].map(|it| it.clamp(start, start + part.rows) - start);
            if from < to {
                parts.push(part.slice(from..to)?);
            }
            start += part.rows;
        }
        (!rows.is_empty() && rows.end <= total)
            .then(|| Self { shape: vec![rows.len(), cols], parts })
    }

    /// Those `runs` of a vector's numbers, or of the rows of a matrix that can be [sliced](Self::slice).
    pub fn gather(&self, runs: &[Range<usize>]) -> Option<Self> {
        if self.shape.len() > 1 {
            let slices = runs.iter().map(|run| self.slice(run.clone()));
            return Self::stack(&slices.collect::<Option<Vec<_>>>()?);
        }
        let all = self.to_vec();
        let values =
            runs.iter().map(|run| all.get(run.clone())).collect::<Option<Vec<_>>>()?.concat();
        Self::from_values(&[values.len()], &values)
    }

    /// The transpose of a matrix that is stored plainly. Nothing is copied.
    pub fn transposed(&self) -> Option<Self> {
        let (part, cols) = self.plain_matrix()?;
        let parts = vec![Part { rows: cols, by_columns: true, ..part.clone() }];
        Some(Self { shape: vec![cols, part.rows], parts })
    }

    /// This tensor with every value multiplied by `factor`, as it is read.
    #[must_use]
    pub fn times(mut self, factor: f32) -> Self {
        for part in &mut self.parts {
            let scales = part.scales.as_deref().unwrap_or(&[1.0]);
            part.scales = Some(scales.iter().map(|scale| scale / factor).collect());
        }
        self
    }

    /// The format that the first row is stored in.
    pub fn element(&self) -> Element {
        self.parts[0].element
    }

    /// The dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.parts.iter().map(|part| part.rows).sum()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.shape.iter().product::<usize>() / self.rows()
    }

    /// Writes the values of `row` to `out`, which holds [`cols`](Self::cols) numbers.
    pub fn read_row(&self, row: usize, out: &mut [f32]) {
        let (element, bytes, scale) = self.locate(row);
        element.decode(&bytes, out);
        if let Some(scale) = scale {
            out.iter_mut().for_each(|value| *value /= scale);
        }
    }

    /// Writes `row` to `quants` in 8 bits, and returns its scale. A row that is stored
    /// so is copied; any other passes through `scratch` and is [quantised](quantise()).
    #[inline(always)]
    pub fn read_row_int8(&self, row: usize, scratch: &mut [f32], quants: &mut [i8]) -> f32 {
        if self.parts.iter().any(|part| part.element == Element::I8)
            && let (Element::I8, bytes, Some(scale)) = self.locate(row)
        {
            quants.copy_from_slice(bytemuck::cast_slice(&bytes));
            return scale.recip();
        }
        self.read_row(row, scratch);
        quantise(scratch, quants)
    }

    /// All the values, row after row.
    pub fn to_vec(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.rows() * self.cols()];
        for (row, out) in values.chunks_exact_mut(self.cols()).enumerate() {
            self.read_row(row, out);
        }
        values
    }

    /// Whether `other` is this very tensor under another name, rather than an equal one.
    pub fn is(&self, other: &Self) -> bool {
        let same = |(a, b): (&Part, &Part)| {
            std::ptr::eq(&*a.bytes, &*b.bytes)
                && a.by_columns == b.by_columns
                && a.scales == b.scales
                && a.awq.as_ref().map(|it| it.first) == b.awq.as_ref().map(|it| it.first)
                && a.rows == b.rows
        };
        self.shape == other.shape && self.parts.iter().zip(&other.parts).all(same)
    }

    /// Whether `other` stores the same numbers in the same way.
    pub fn equals(&self, other: &Self) -> bool {
        let same = |row| self.locate(row) == other.locate(row);
        let equal = self.is(other) || (self.shape == other.shape && (0..self.rows()).all(same));
        [self, other].into_iter().for_each(Self::evict);
        equal
    }

    /// Gives mapped pages back to the system, so that a loaded model is not resident twice.
    pub(crate) fn evict(&self) {
        for part in &self.parts {
            let others = part.awq.iter().flat_map(|awq| [&awq.zeros, &awq.scales]);
            others.chain([&part.bytes]).for_each(Bytes::evict);
        }
    }

    /// The one part and the columns of a matrix that is stored row after row, unquantised.
    fn plain_matrix(&self) -> Option<(&Part, usize)> {
        match (&self.parts[..], &self.shape[..]) {
            ([part @ Part { scales: None, by_columns: false, awq: None, .. }], &[_, cols]) => {
                Some((part, cols))
            }
            _ => None,
        }
    }

    fn locate(&self, row: usize) -> (Element, Cow<'_, [u8]>, Option<f32>) {
        let (part, row) = self.find(row);
        let scale = part.scales.as_ref().map(|scales| scales[row % scales.len()]);
        match &part.awq {
            Some(awq) => (Element::F32, Element::F32.encode(&awq.values(part, row)).into(), scale),
            None => (part.element, part.row(row), scale),
        }
    }

    /// The part that holds `row`, and its index there.
    fn find(&self, mut row: usize) -> (&Part, usize) {
        for part in &self.parts {
            if row < part.rows {
                return (part, row);
            }
            row -= part.rows;
        }
        panic!("a row past the end of a tensor of shape {:?}", self.shape);
    }
}

impl Part {
    fn slice(&self, rows: Range<usize>) -> Option<Self> {
        let (mut part, size) =
            (Self { rows: rows.len(), ..self.clone() }, self.bytes.len() / self.rows);
        match &mut part.awq {
            Some(awq) => awq.first += rows.start,
            None => part.bytes = self.bytes.slice(rows.start * size..rows.end * size)?,
        }
        (self.scales.is_none() && !self.by_columns).then_some(part)
    }

    fn row(&self, row: usize) -> Cow<'_, [u8]> {
        let size = self.bytes.len() / self.rows;
        match (self.by_columns, self.element.size()) {
            (false, _) => Cow::Borrowed(&self.bytes[row * size..][..size]),
            (true, 1) => self.scattered_row::<1>(row),
            (true, 2) => self.scattered_row::<2>(row),
            (true, _) => self.scattered_row::<4>(row),
        }
    }

    fn scattered_row<const SIZE: usize>(&self, row: usize) -> Cow<'_, [u8]> {
        let numbers = self.bytes.as_chunks::<SIZE>().0[row..].iter().step_by(self.rows);
        Vec::from_iter(numbers.copied()).into_flattened().into()
    }
}
