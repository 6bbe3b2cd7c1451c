//! Cases for selection. The logits are exact in every compute type, so the tokens must be too.

use std::sync::Arc;

use super::Suite;
use super::script::{Script, batch_of};
use crate::graph::Builder;
use crate::select::{Bias, Choice, Penalty, Rules, Sampling, Selection};
use crate::{Result, TokenId, TokenMask};

const ROWS: usize = 6;

pub(super) fn add(suite: &mut Suite) {
    for size in [7, 1000, 51_865] {
        let mut case =
            |name: &str, describe: fn(&mut Script<'_>, usize, usize) -> (Rules, Choice)| {
                suite.case(format!("select {name} from {size}"), move |script| {
                    let logits = script.numbers(ROWS * size, 3.0);
                    select(script, logits, |script, index| describe(script, size, index))
                });
            };
        case("the best", |_, _, index| {
            (Rules::default(), Choice::Best([0, 1, 2, 10, 33, 200][index % 6]))
        });
        case("under bans", |script, size, index| (bans(script, size, index), Choice::Best(10)));
        case("with a penalty", |script, size, index| {
            let mut tokens = script.tokens(size.min(600), size);
            tokens.sort();
            tokens.dedup();
            let offsets = script.numbers(tokens.len(), (index % 3) as f32);
            let tokens = tokens.into_iter().zip(offsets).collect();
            let penalty = Penalty { tokens, factor: [2.0, 0.5][index % 2] };
            (Rules { penalty: Some(penalty), ..Rules::default() }, Choice::Best(10))
        });
        case("across a timestamp boundary", |script, size, index| {
            let boundary = TokenId((size - 1 - size * (index % 6).pow(2) / 400 - index % 3) as u32);
            let rules =
                Rules { timestamp_boundary: Some(boundary), ..bans(script, size, index / 6) };
            (rules, Choice::Best(10))
        });
        case("a biased or forced token", |script, size, index| {
            let bias =
                Bias { token: script.tokens(1, size)[0], weight: [1.0, 0.3, 0.001][index % 3] };
            (Rules { bias: Some(bias), ..bans(script, size, index / 3) }, Choice::Best(4))
        });
        case("a sample", |script, size, index| {
            let sampling = Sampling {
                temperature: [0.2, 1.0, 3.0][index % 3],
                top_k: [None, Some(1), Some(5), Some(300)][index / 3 % 4],
                top_p: [None, Some(0.6)][index / 12],
            };
            (bans(script, size, index), Choice::Sample { sampling, seed: script.rng.u64(..) })
        });
    }

    suite.case("select the lower id among equals", |script| {
        let logits = script.numbers(ROWS * 5000, 0.6).iter().map(|x| x.round() + 0.0).collect();
        select(script, logits, |_, _| (Rules::default(), Choice::Best(40)))
    });

    suite.case("select a few among very many equals, and from a slope", |script| {
        let logit = |at: usize| {
            if at < 3 * 3000 { f32::from(at % 3 == 1) } else { (at % 3000 / 20) as f32 / 8.0 }
        };
        let logits = (0..ROWS * 3000).map(logit).collect();
        select(script, logits, |_, index| {
            (Rules::default(), Choice::Best([1, 5, 32, 7][index / ROWS]))
        })
    });

    suite.case("select nothing when all is banned or a logit is not a number", |script| {
        let mut logits = script.numbers(ROWS * 100, 1.0);
        (logits[100 + 37], logits[200 + 99]) = (f32::NAN, f32::INFINITY);
        select(script, logits, |_, index| {
            let banned = (index % ROWS == 0).then_some(TokenId(0)..TokenId(100));
            let sampling = Sampling { temperature: 1.0, top_k: None, top_p: None };
            let choice =
                if index < 12 { Choice::Best(3) } else { Choice::Sample { sampling, seed: 7 } };
            (Rules { banned: banned.into_iter().collect(), ..Rules::default() }, choice)
        })
    });
}

/// No bans, a mask that bans, a mask that allows, or ranges.
fn bans(script: &mut Script<'_>, size: usize, kind: usize) -> Rules {
    let tokens = script.tokens(size / 3, size);
    let (mask, banned) = match kind % 4 {
        0 => (None, Vec::new()),
        1 => (Some(TokenMask::banning(size, tokens)), Vec::new()),
        2 => (Some(TokenMask::allowing(size, tokens)), Vec::new()),
        _ => {
            let at = |share: usize| TokenId((size * share / 7) as u32);
            (None, vec![at(0)..at(2), at(1)..at(3), at(5)..at(4), at(6)..TokenId(u32::MAX)])
        }
    };
    Rules { mask: mask.map(Arc::new), banned: banned.into(), ..Rules::default() }
}

/// Makes four selections from each row of `logits`, each with a few probes.
fn select(
    script: &mut Script<'_>,
    logits: Vec<f32>,
    describe: impl Fn(&mut Script<'_>, usize) -> (Rules, Choice),
) -> Result<()> {
    let size = logits.len() / ROWS;
    let mut g = Builder::default();
    let x = g.input(size);
    let gathered = g.gather_rows(x);
    g.select(gathered);
    let program = script.compile(g)?;

    let features = [logits];
    let mut batch = batch_of(&features);
    for index in 0..4 * ROWS {
        let (rules, choice) = describe(script, index);
        let probes = script.tokens([0, 1, 100][index % 3], size);
        batch.selections.push(Selection { row: index % ROWS, rules, choice, probes });
    }
    script.run(program, &batch)
}
