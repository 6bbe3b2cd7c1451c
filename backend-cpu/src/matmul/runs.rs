//! The 8-bit kernels of the sets whose sums saturate. They add in 16 bits, as a [`Stripe`] plans.

use super::int8::{Quad, Totals, splat};
use super::load_panel;
use super::stripe::{Excess, STEP, Stripe};
use crate::simd::Simd;

/// What a tile fetches while it works.
#[derive(Clone, Copy)]
pub(super) struct Prefetch {
    /// Any address will do.
    pub from: *const u8,
    /// How far that moves with each step.
    pub bytes: usize,
}

/// Adds the products of a whole `panel` and a stripe's `quads` to `totals`.
#[inline(always)]
pub(super) fn add<S: Simd, const ROWS: usize>(
    s: S,
    (quads, stripe): (&[i32], &Stripe),
    panel: &[Quad],
    prefetch: Option<Prefetch>,
    totals: &mut Totals<S, ROWS>,
) {
    #[cfg(target_arch = "x86_64")]
    if S::IS_PLAIN_AVX2 {
        match prefetch {
            Some(prefetch) => add_avx2::<S, ROWS, 1>((quads, stripe), panel, prefetch, totals),
            None => {
                let unused = Prefetch { from: std::ptr::null(), bytes: 0 };
                add_avx2::<S, ROWS, 0>((quads, stripe), panel, unused, totals);
            }
        }
        return add_excess(s, stripe, panel, totals);
    }
    add_panels::<S, ROWS, 1>(s, (quads, stripe), [panel], prefetch, std::array::from_mut(totals));
}

/// The same for several panels at once.
#[inline(always)]
pub(super) fn add_panels<S: Simd, const ROWS: usize, const PANELS: usize>(
    s: S,
    (quads, stripe): (&[i32], &Stripe),
    panels: [&[Quad]; PANELS],
    mut prefetch: Option<Prefetch>,
    totals: &mut [Totals<S, ROWS>; PANELS],
) {
    let depth = panels[0].len() / S::PANEL;
    assert!(panels.iter().all(|panel| panel.len() == depth * S::PANEL));
    assert!(ROWS <= S::INT_ROWS && quads.len() >= depth * S::INT_ROWS);
    for (run, origins) in stripe.runs.iter().enumerate() {
        let mut short = [splat::<S, ROWS>(s, origins); PANELS];
        for quad in run * stripe.run_len..depth.min((run + 1) * stripe.run_len) {
            if let Some(Prefetch { from, bytes }) = &mut prefetch {
                (0..S::PANEL / 16).for_each(|line| s.prefetch(from.wrapping_add(64 * line)));
                *from = from.wrapping_add(*bytes / STEP);
            }
            for (short, panel) in short.iter_mut().zip(panels) {
                // SAFETY: the first assertion found weights for each quad.
                let weights = load_panel(s, unsafe {
                    panel.get_unchecked(quad * S::PANEL..(quad + 1) * S::PANEL)
                });
                for (row, short) in short.iter_mut().enumerate() {
                    // SAFETY: the second found inputs.
                    let x = s.splat_row(unsafe { *quads.get_unchecked(quad * S::INT_ROWS + row) });
                    s.dot_bounded(short, weights, x);
                }
            }
        }
        for (totals, short) in totals.iter_mut().zip(&short) {
            for row in 0..ROWS {
                for v in 0..S::VECTORS {
                    totals[row][v] = s.widen(totals[row][v], short[row][v]);
                }
            }
        }
    }
    for (totals, panel) in totals.iter_mut().zip(panels) {
        add_excess(s, stripe, panel, totals);
    }
}

#[inline(always)]
fn add_excess<S: Simd, const ROWS: usize>(
    s: S,
    stripe: &Stripe,
    panel: &[Quad],
    totals: &mut Totals<S, ROWS>,
) {
    for &Excess { quad, row, quants } in &stripe.excess {
        let weights = load_panel(s, &panel[quad * S::PANEL..][..S::PANEL]);
        for v in 0..S::VECTORS {
            totals[row][v] = s.dot(totals[row][v], weights[v], s.splat_int(quants));
        }
    }
}

/// The runs of one panel in assembly, since the compiler would spill sums. Row `r` has them in
/// `ymm{r}` and `ymm1{r}`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn add_avx2<S: Simd, const ROWS: usize, const PREFETCH: usize>(
    (quads, stripe): (&[i32], &Stripe),
    panel: &[Quad],
    prefetch: Prefetch,
    totals: &mut Totals<S, ROWS>,
) {
    let depth = panel.len() / S::PANEL;
    assert!(S::IS_PLAIN_AVX2 && STEP == 2 && ROWS <= S::INT_ROWS);
    assert!(depth > 0 && panel.len().is_multiple_of(STEP * S::PANEL));
    assert!(quads.len() >= depth * S::INT_ROWS && stripe.runs.len() * stripe.run_len >= depth);
    // SAFETY: `totals` could not exist without AVX2. The assertions found inputs and a run for each
    // step of the panel. Only `totals` is written.
    unsafe {
        std::arch::asm!(
            "2:",
            "lea {stop}, [{weights} + {run_bytes}]",
            "cmp {stop}, {end}",
            "cmova {stop}, {end}",
            ".irp r, 0, 1, 2, 3, 4, 5",
            ".if \\r < {ROWS}",
            "vpbroadcastd ymm\\r, dword ptr [{origins} + 4 * \\r]",
            "vmovdqa ymm1\\r, ymm\\r",
            ".endif",
            ".endr",
            "3:",
            ".if {PREFETCH}",
            "prefetcht0 [{ahead}]",
            "prefetcht0 [{ahead} + 64]",
            "add {ahead}, {ahead_bytes}",
            ".endif",
            ".irp q, 0, 1",
            "vmovdqu ymm6, [{weights} + 64 * \\q]",
            "vmovdqu ymm7, [{weights} + 64 * \\q + 32]",
            ".irp r, 0, 1, 2, 3, 4, 5",
            ".if \\r < {ROWS}",
            "vpbroadcastd ymm8, dword ptr [{inputs} + {QUAD_BYTES} * \\q + 4 * \\r]",
            "vpmaddubsw ymm9, ymm6, ymm8",
            "vpmaddubsw ymm8, ymm7, ymm8",
            "vpaddw ymm\\r, ymm\\r, ymm9",
            "vpaddw ymm1\\r, ymm1\\r, ymm8",
            ".endif",
            ".endr",
            ".endr",
            "sub {weights}, -128",
            "add {inputs}, 2 * {QUAD_BYTES}",
            "cmp {weights}, {stop}",
            "jb 3b",
            "vmovdqu ymm8, [{ones}]",
            ".irp r, 0, 1, 2, 3, 4, 5",
            ".if \\r < {ROWS}",
            "vpmaddwd ymm\\r, ymm\\r, ymm8",
            "vpmaddwd ymm1\\r, ymm1\\r, ymm8",
            "vpaddd ymm\\r, ymm\\r, [{totals} + {ROW_BYTES} * \\r]",
            "vpaddd ymm1\\r, ymm1\\r, [{totals} + {ROW_BYTES} * \\r + 32]",
            "vmovdqa [{totals} + {ROW_BYTES} * \\r], ymm\\r",
            "vmovdqa [{totals} + {ROW_BYTES} * \\r + 32], ymm1\\r",
            ".endif",
            ".endr",
            "add {origins}, {RUN_BYTES}",
            "cmp {weights}, {end}",
            "jb 2b",
            ROWS = const ROWS,
            PREFETCH = const PREFETCH,
            QUAD_BYTES = const 4 * S::INT_ROWS,
            ROW_BYTES = const 32 * crate::simd::MAX_VECTORS,
            RUN_BYTES = const 4 * super::stripe::MAX_ROWS,
            weights = inout(reg) panel.as_ptr() => _,
            inputs = inout(reg) quads.as_ptr() => _,
            origins = inout(reg) stripe.runs.as_ptr() => _,
            ahead = inout(reg) prefetch.from => _,
            stop = out(reg) _,
            end = in(reg) panel.as_ptr_range().end,
            run_bytes = in(reg) stripe.run_len * S::PANEL * size_of::<Quad>(),
            ahead_bytes = in(reg) prefetch.bytes,
            totals = in(reg) totals.as_mut_ptr(),
            ones = in(reg) &[1i16; 16],
            out("ymm0") _, out("ymm1") _, out("ymm2") _, out("ymm3") _, out("ymm4") _, out("ymm5") _,
            out("ymm6") _, out("ymm7") _, out("ymm8") _, out("ymm9") _,
            out("ymm10") _, out("ymm11") _, out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(nostack),
        );
    }
}
