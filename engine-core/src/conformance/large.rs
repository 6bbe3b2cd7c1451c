//! Cases at the shapes of Whisper large-v3: its encoder, and steps of one and of 16 beams of five.

use super::{Suite, attention, caches, products, sequels};
use crate::graph::{Attention, Heads, Mask};

const WIDTH: usize = 1280;
const HEADS: Heads = Heads { count: 20, dim: 64 };

pub(super) fn add(suite: &mut Suite) {
    for rows in [5, 80] {
        products::add_linear(suite, (rows, WIDTH, 3 * WIDTH));
        products::add_linear(suite, (rows, WIDTH, 4 * WIDTH));
        sequels::add_norms(suite, (rows, WIDTH, WIDTH));
        sequels::add_norms(suite, (rows, 4 * WIDTH, WIDTH));
    }
    products::add_linear(suite, (5, WIDTH, 51_866));
    products::add_linear(suite, (1500, WIDTH, WIDTH));
    suite.case("attention over 1500 rows in 20 heads", |script| {
        let (g, width) = attention::graph(Attention::new(HEADS));
        script.run_random(g, &[1500], width)
    });
    suite.case("attention to a memory of 1500 in 20 heads", |script| {
        caches::attend_to_memories(script, &Attention::new(HEADS), 1500)
    });
    suite.case("pooled attention after 440 rows in 20 heads", |script| {
        caches::decode(
            script,
            &Attention { mask: Mask::CAUSAL, ..Attention::new(HEADS) },
            false,
            440,
        )
    });
}
