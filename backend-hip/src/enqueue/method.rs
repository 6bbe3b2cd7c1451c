//! Chooses what runs a matmul, from its size and the card's.

use crate::kernels::{Kernel, OCTET, WIDEST_WAVE};
use crate::memory::Format;
use crate::platform::{CardInfo, Matmul, Platform};
use crate::precision::Precision;

/// A decoding step has no more rows than these, but for prompts. Such a matmul is never given to a
/// BLAS that would keep the step from being captured.
pub(crate) const MAX_STEP_ROWS: usize = 256;
/// Up to these multiply-adds for each compute unit, a split GEMM takes less time than BLAS and a
/// pass for the epilogue.
const SMALL_MATMUL: usize = 1_140_000;
/// Up to these inputs, a block of eight rows can ask for all its weights at once.
const SHORT_INPUTS: usize = 1536;
/// Beyond these outputs, narrow patches read the rows too often.
const MAX_NARROW_OUTPUTS: usize = 8192;
/// Beyond these rows, tiles make better use of what they read.
const MAX_SPLIT_ROWS: usize = 128;
/// No grid is higher than 65,535 blocks.
const MAX_SPLIT_OUTPUTS: usize = 1_000_000;

/// What runs a linear layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// One of `gemv.hip`.
    Gemv(Kernel),
    /// One of `gemm_split.hip`.
    Split(Patch),
    /// One of `gemm_tiles.hip` or `gemm_pipelined.hip`.
    Tiles(Patch),
    /// Of this many rows.
    Blas(usize),
}

/// A kernel, and the rows and outputs that its blocks take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Patch(pub Kernel, pub usize, pub usize);

/// The tiles of `gemm_pipelined.hip`, smallest first.
pub(super) const PIPELINED: [Patch; 3] = [
    Patch(Kernel::GemmTiles64x128, 64, 128),
    Patch(Kernel::GemmTiles128x128, 128, 128),
    Patch(Kernel::GemmTiles128x256, 128, 256),
];

/// Those that `card` has the registers for. Only gfx906 has wide waves and no matrix instructions.
pub(super) fn pipelined(card: &CardInfo) -> &'static [Patch] {
    let has_few_registers = card.wave == WIDEST_WAVE && !card.has_matrix_instructions;
    &PIPELINED[..PIPELINED.len() - usize::from(has_few_registers)]
}

impl Method {
    /// That of a linear layer whose weight is in `format`. Its x may be whole, aligned octets.
    pub(super) fn of_linear(
        platform: &Platform,
        matmul: &Matmul,
        in_octets: bool,
        format: Format,
    ) -> Self {
        let (&Matmul { x, rows, inputs, outputs, .. }, card) = (matmul, &platform.card);
        let blas = platform.has_blas() && (card.captures_blas || rows > MAX_STEP_ROWS);
        let quick = splits_quickly(card, x.precision);
        let quantised = format != Format::Reals;
        let small = rows <= 16
            || (rows <= MAX_STEP_ROWS
                && rows * inputs * outputs <= SMALL_MATMUL * card.compute_units);
        let splits = in_octets && outputs <= MAX_SPLIT_OUTPUTS;
        let split = Self::Split(Patch::of_split(card, matmul, format));
        match rows {
            _ if splits && quick && small => split,
            ..=MAX_SPLIT_ROWS if splits && quantised => split,
            1 if in_octets => Self::Gemv(Kernel::Gemv1),
            2 if in_octets => Self::Gemv(Kernel::Gemv2),
            3 | 4 if in_octets => Self::Gemv(Kernel::Gemv4),
            5 if in_octets => Self::Gemv(Kernel::Gemv5),
            6..=8 if in_octets => Self::Gemv(Kernel::Gemv8),
            _ if blas => Self::Blas(padded_rows(rows)),
            ..=MAX_SPLIT_ROWS if splits => split,
            _ => Self::Tiles(Patch::of_tiles(card, matmul)),
        }
    }

    /// That of a matmul of any size and alignment, whose y has no spare rows.
    pub(super) fn of_any(platform: &Platform, matmul: &Matmul) -> Self {
        match platform.has_blas() {
            true => Self::Blas(matmul.rows),
            false => Self::Tiles(Patch::of_tiles(&platform.card, matmul)),
        }
    }
}

/// The kernels that linear layers of any size are likely to need, with weights in `formats`.
pub(crate) fn usual_kernels(
    platform: &Platform,
    precision: Precision,
    formats: &[Format],
) -> Vec<Kernel> {
    let quick = splits_quickly(&platform.card, precision);
    let of_format = |format: &Format| match format {
        Format::Reals if quick => {
            &[Kernel::GemmSplit8x16, Kernel::GemmSplit16x16, Kernel::GemmSplit48x32][..]
        }
        Format::Reals => &[Kernel::GemmSplit16x16, Kernel::GemmSplit48x32, Kernel::Gemv1],
        Format::Int8 => &[Kernel::GemmInt88x16, Kernel::GemmInt816x16, Kernel::GemmInt848x32],
        Format::Int4 => &[Kernel::GemmInt416x16],
    };
    let mut kernels = Vec::from_iter(formats.iter().flat_map(of_format).copied());
    if !(platform.has_blas() && platform.card.has_tuned_blas) {
        kernels.extend(
            pipelined(&platform.card).iter().map(|tile| tile.0).chain([Kernel::GemmTiles32]),
        );
    }
    kernels
}

fn splits_quickly(card: &CardInfo, precision: Precision) -> bool {
    card.has_matrix_instructions && precision != Precision::F32
}

/// The rows that a value has room for, and that BLAS multiplies. It takes milliseconds to choose
/// kernels for a size that is new to it, so sizes are rounded up to a few. Nothing reads the spare
/// rows' results.
pub(super) fn padded_rows(rows: usize) -> usize {
    rows.next_multiple_of((rows.next_power_of_two() / 8).clamp(16, 512))
}

impl Patch {
    /// The higher a patch, the less often the weight is read, and the fewer the blocks. Where one
    /// can cover the rows, a narrow one keeps the blocks many and widens a weight only once.
    fn of_split(card: &CardInfo, matmul: &Matmul, format: Format) -> Self {
        let narrow = matmul.outputs <= MAX_NARROW_OUTPUTS;
        let (low, high) = match (format, matmul.rows) {
            (Format::Reals, ..=8) => return Self(Kernel::GemmSplit8x16, 8, 16),
            (Format::Reals, ..=16) => return Self(Kernel::GemmSplit16x16, 16, 16),
            (Format::Reals, _) => (Kernel::GemmSplit32x32, Kernel::GemmSplit48x32),
            (Format::Int8, ..=8) => return Self(Kernel::GemmInt88x16, 8, 16),
            (Format::Int8, ..=16) => return Self(Kernel::GemmInt816x16, 16, 16),
            (Format::Int8, ..=32) if narrow => return Self(Kernel::GemmInt832x16, 32, 16),
            (Format::Int8, ..=48) if narrow => return Self(Kernel::GemmInt848x16, 48, 16),
            (Format::Int8, _) => (Kernel::GemmInt832x32, Kernel::GemmInt848x32),
            (Format::Int4, ..=8) => return Self(Kernel::GemmInt4Lean, 8, 16),
            (Format::Int4, ..=16) => return Self(Kernel::GemmInt416x16, 16, 16),
            (Format::Int4, _) => return Self(Kernel::GemmInt432x16, 32, 16),
        };
        let (low, high) = (Self(low, 32, 32), Self(high, 48, 32));
        let is_lower = high.grid(matmul)[0] < low.grid(matmul)[0];
        if is_lower && 3 * high.blocks(matmul) > high.blocks_at_once(card) { high } else { low }
    }

    /// The largest tile of which there are enough to keep the card busy.
    pub(super) fn of_tiles(card: &CardInfo, matmul: &Matmul) -> Self {
        let (units, is_aligned) = (card.compute_units, matmul.x.is_in_chunks(matmul.inputs));
        let square = Self(Kernel::GemmTiles64, 64, 64);
        let candidates =
            [(PIPELINED[1], 2 * units), (PIPELINED[0], units / 2), (square, units / 2)];
        let suits = |&(tile, least): &(Self, usize)| {
            let is_filled = matmul.rows > tile.1 / 2 && matmul.outputs > tile.2 / 2;
            is_filled && tile.blocks(matmul) >= least && (is_aligned || tile == square)
        };
        candidates.into_iter().find(suits).map_or(Self(Kernel::GemmTiles32, 32, 32), |it| it.0)
    }

    /// The kernel of a split GEMM whose blocks have so many inputs each.
    pub(super) fn kernel(self, part_inputs: usize) -> Kernel {
        match self.0 {
            Kernel::GemmSplit8x16 if part_inputs > SHORT_INPUTS => Kernel::GemmSplitLean,
            Kernel::GemmInt88x16 if part_inputs > SHORT_INPUTS => Kernel::GemmInt8Lean,
            kernel => kernel,
        }
    }

    pub(super) fn grid(self, matmul: &Matmul) -> [usize; 2] {
        [matmul.rows.div_ceil(self.1), matmul.outputs.div_ceil(self.2)]
    }

    fn blocks(self, matmul: &Matmul) -> usize {
        matmul.groups * self.grid(matmul).iter().product::<usize>()
    }

    /// The inputs of each part of a split GEMM, if the blocks are too few and the inputs many.
    pub(super) fn part_inputs(self, card: &CardInfo, matmul: &Matmul) -> usize {
        let parts = (self.blocks_at_once(card) / self.blocks(matmul)).min(matmul.inputs / 1024);
        matmul.inputs.div_ceil(parts.clamp(1, 4)).next_multiple_of(8 * OCTET)
    }

    /// The blocks of a split GEMM that the card runs at once.
    fn blocks_at_once(self, card: &CardInfo) -> usize {
        card.compute_units * if self.1 == 8 { 4 } else { 2 }
    }
}
