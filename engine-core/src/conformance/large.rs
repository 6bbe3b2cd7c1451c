//! Cases at the shapes of Whisper large-v3: its encoder, and steps of one and of 16 beams of five.
//! And at those of Parakeet.

use super::{Suite, attention, caches, conformer, fused, matmul};
use crate::graph::{Attention, Heads, Mask};

const WIDTH: usize = 1280;
const HEADS: Heads = Heads { count: 20, dim: 64 };

pub(super) fn add(suite: &mut Suite) {
    conformer::add_attention(suite, Heads { count: 8, dim: 128 }, &[375, 38]);
    conformer::add_transducer(suite, 640, 8193, true);
    for rows in [5, 80] {
        matmul::add_linear(suite, (rows, WIDTH, 3 * WIDTH));
        matmul::add_linear(suite, (rows, WIDTH, 4 * WIDTH));
        fused::add_norms(suite, (rows, WIDTH, WIDTH));
        fused::add_norms(suite, (rows, 4 * WIDTH, WIDTH));
    }
    matmul::add_linear(suite, (5, WIDTH, 51_866));
    matmul::add_linear(suite, (1500, WIDTH, WIDTH));
    suite.case("attention over 1500 rows in 20 heads", |script| {
        let (g, width) = attention::graph(Attention::new(HEADS));
        script.run_random(g, &[1500], width)
    });
    suite.case("cross-attention over 1500 rows in 20 heads", |script| {
        caches::cross_attend(script, &Attention::new(HEADS), 1500, false)
    });
    suite.case("paged attention after 440 rows in 20 heads", |script| {
        caches::decode(
            script,
            &Attention { mask: Mask::CAUSAL, ..Attention::new(HEADS) },
            false,
            440,
        )
    });
}
