//! AWQ's packed matrices: 4-bit weights, with a scale and a zero point for each group of a row.

use half::f16;

use super::{Bytes, Element, GROUP, Group, Part, Tensor};

/// The weights in a word.
const PACKED: usize = 8;
/// The nibble of each of a word's weights, in the layout for GEMM.
const GEMM_NIBBLES: [usize; PACKED] = [0, 4, 1, 5, 2, 6, 3, 7];

/// How AWQ orders a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AwqLayout {
    /// Weights are `[input][output]`; zero points and scales are `[group][output]`.
    Gemm,
    /// Weights are `[output][input]`; the others are `[output][group]`, with their rows padded.
    Gemv,
}

/// What goes with the packed weights of a [`Part`], whose element is that of the scales.
#[derive(Clone, Debug)]
pub(super) struct Awq {
    pub zeros: Bytes,
    pub scales: Bytes,
    pub layout: AwqLayout,
    /// The inputs in a group.
    pub group: usize,
    /// The stored matrix's rows and columns, and the first row that the part has.
    pub shape: [usize; 2],
    pub first: usize,
}

impl Tensor {
    /// The matrix that AWQ stores in these parts, with `group` inputs to a scale or else all of them.
    /// There is none if their shapes disagree, or if 4-bit kernels could not take such groups.
    pub fn from_awq(layout: AwqLayout, group: Option<usize>, parts: [&Self; 3]) -> Option<Self> {
        let [Some(weights), Some(zeros), Some(scales)] = parts.map(Self::plain_matrix) else {
            return None;
        };
        let [of_weights, of_zeros, of_scales] =
            [weights, zeros, scales].map(|(part, cols)| [part.rows, cols]);
        let [rows, cols] = match layout {
            AwqLayout::Gemm => [PACKED * of_weights[1], of_weights[0]],
            AwqLayout::Gemv => [of_weights[0], PACKED * of_weights[1]],
        };
        let group = group.unwrap_or(cols);
        let groups = cols.checked_div(group)?;
        let has_groups = match layout {
            AwqLayout::Gemm => of_scales == [groups, rows],
            AwqLayout::Gemv => of_scales[0] == rows && of_scales[1] >= groups,
        };
        let fits = has_groups
            && [of_zeros[0], PACKED * of_zeros[1]] == of_scales
            && cols.is_multiple_of(group)
            && (group.is_multiple_of(GROUP) || groups == 1)
            && [weights.0.element, zeros.0.element] == [Element::I32; 2]
            && matches!(scales.0.element, Element::F16 | Element::Bf16 | Element::F32);
        let (element, [zeros, scales]) =
            (scales.0.element, [zeros, scales].map(|it| it.0.bytes.clone()));
        let awq = Some(Awq { zeros, scales, layout, group, shape: [rows, cols], first: 0 });
        let part = Part { element, rows, awq, ..weights.0.clone() };
        fits.then(|| Self { shape: vec![rows, cols], parts: vec![part] })
    }

    /// The inputs that share a scale, if all its rows are AWQ's.
    pub fn awq_group(&self) -> Option<usize> {
        let of_part = |part: &Part| Some(part.unscaled_awq()?.group);
        let first = of_part(&self.parts[0])?;
        self.parts.iter().all(|part| of_part(part) == Some(first)).then_some(first)
    }

    /// Whether any of its rows are AWQ's.
    pub fn has_awq(&self) -> bool {
        self.parts.iter().any(|part| part.awq.is_some())
    }

    /// How many of its first rows are AWQ's.
    pub fn awq_rows(&self) -> usize {
        self.parts.iter().take_while(|part| part.awq.is_some()).map(|part| part.rows).sum()
    }

    /// The groups of `row` as they are stored, if it is AWQ's.
    pub(super) fn stored_groups(&self, row: usize) -> Option<impl Iterator<Item = Group>> {
        let (part, row) = self.find(row);
        let awq = part.unscaled_awq()?;
        Some((0..awq.shape[1]).step_by(GROUP).map(move |start| {
            let (scale, zero) = awq.scale_and_zero(part.element, row, start);
            let quants = std::array::from_fn(|at| match start + at {
                column if column < awq.shape[1] => awq.quant(&part.bytes, row, column),
                _ => zero,
            });
            Group { quants, scale: f16::from_f32(scale), zero }
        }))
    }

    /// Its weights, zero points and scales in [`AwqLayout::Gemm`], each with its shape.
    pub(crate) fn to_awq(&self) -> Option<[([usize; 2], Vec<u8>); 3]> {
        let (rows, cols, group) = (self.rows(), self.cols(), self.awq_group()?);
        let (words, groups) = (rows.is_multiple_of(PACKED).then_some(rows / PACKED)?, cols / group);
        let [mut weights, mut zeros] = [cols, groups].map(|lines| vec![0; lines * rows / 2]);
        let mut scales = vec![0.0; groups * rows];
        for row in 0..rows {
            let place = |line: usize| line * rows + row - row % PACKED + GEMM_NIBBLES[row % PACKED];
            let set =
                |to: &mut [u8], line, x: u8| to[place(line) / 2] |= x << (place(line) % 2 * 4);
            for (start, own) in (0..).step_by(GROUP).zip(self.stored_groups(row)?) {
                (start..cols).zip(own.quants).for_each(|(column, x)| set(&mut weights, column, x));
                set(&mut zeros, start / group, own.zero);
                scales[start / group * rows + row] = own.scale.to_f32();
            }
        }
        let scales = Element::F16.encode(&scales);
        Some([([cols, words], weights), ([groups, words], zeros), ([groups, rows], scales)])
    }
}

impl Part {
    fn unscaled_awq(&self) -> Option<&Awq> {
        self.awq.as_ref().filter(|_| self.scales.is_none())
    }
}

impl Awq {
    /// The values of one of the `part`'s rows.
    pub(super) fn values(&self, part: &Part, row: usize) -> Vec<f32> {
        let of_group = |start: usize| {
            let (scale, zero) = self.scale_and_zero(part.element, row, start);
            let quants =
                (start..start + self.group).map(move |at| self.quant(&part.bytes, row, at));
            quants.map(move |quant| (f32::from(quant) - f32::from(zero)) * scale)
        };
        (0..self.shape[1]).step_by(self.group).flat_map(of_group).collect()
    }

    #[inline]
    fn quant(&self, packed: &[u8], row: usize, column: usize) -> u8 {
        let ([rows, _], row) = (self.shape, self.first + row);
        let nibble = match self.layout {
            AwqLayout::Gemm => column * rows + row - row % PACKED + GEMM_NIBBLES[row % PACKED],
            AwqLayout::Gemv => row * (2 * packed.len() / rows) + column,
        };
        packed[nibble / 2] >> (nibble % 2 * 4) & 15
    }

    /// Those of the group that holds `column`.
    fn scale_and_zero(&self, element: Element, row: usize, column: usize) -> (f32, u8) {
        let ([rows, _], group, size) = (self.shape, column / self.group, element.size());
        let index = match self.layout {
            AwqLayout::Gemm => group * rows + self.first + row,
            AwqLayout::Gemv => (self.first + row) * (self.scales.len() / size / rows) + group,
        };
        let mut scale = [0.0];
        element.decode(&self.scales[index * size..][..size], &mut scale);
        (scale[0], self.quant(&self.zeros, row, group))
    }
}
