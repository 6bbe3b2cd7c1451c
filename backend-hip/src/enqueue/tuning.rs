//! Lets the card choose what runs a large matmul, by timing each candidate on the first of its size.
//!
//! Every tile adds in the same order, so the choice among tiles changes no result.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use latimer_engine_core::Result;

use super::Enqueue;
use super::epilogue::Sink;
use super::method::{MAX_STEP_ROWS, Method, PIPELINED, pipelined};
use crate::kernel_cache::KernelCache;
use crate::platform::Matmul;
use crate::{Blas, Settings};

/// A smaller matmul is too short to be timed from the host.
const LEAST_MULTIPLY_ADDS: usize = 1 << 30;
/// The rows that are timed, for each compute unit. More would only take longer.
const MOST_ROWS_PER_UNIT: usize = 64;
/// A candidate's time is the least of so many rounds of so many launches.
const ROUNDS: usize = 3;
const LAUNCHES: usize = 3;
/// A tile replaces BLAS only if it takes this share of the time, so that noise seldom decides.
const WORTHWHILE: f32 = 0.9;

/// The choices that one backend has made.
pub(crate) struct Tuning {
    /// Each size's place in [`PIPELINED`], or nothing for BLAS.
    chosen: HashMap<Size, Option<usize>>,
    may_replace_blas: bool,
    /// How many matmuls have had a tile, if tiles are taken in turn.
    turns: Option<usize>,
}

/// What a choice is kept for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Size {
    /// A power of two.
    rows: usize,
    inputs: usize,
    outputs: usize,
    has_blas: bool,
}

impl Tuning {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            chosen: HashMap::new(),
            may_replace_blas: settings.blas == Blas::Auto,
            turns: settings.takes_tiles_in_turn.then_some(0),
        }
    }
}

impl Enqueue<'_> {
    /// What is quickest in place of the `usual` method. A size's first run is never captured, so it
    /// may wait for the card.
    pub(super) fn tuned(&mut self, usual: Method, matmul: &Matmul, sink: &Sink) -> Result<Method> {
        let (&Matmul { x, rows, inputs, outputs, .. }, card) = (matmul, &self.heap.platform().card);
        let has_blas = match usual {
            _ if !x.is_in_chunks(inputs) => return Ok(usual),
            Method::Tiles(_) => false,
            Method::Blas(_) if self.tuning.may_replace_blas && !card.has_tuned_blas => true,
            _ => return Ok(usual),
        };
        if let Some(turns) = self.tuning.turns.as_mut().filter(|_| !has_blas) {
            *turns += 1;
            return Ok(Method::Tiles(PIPELINED[*turns % pipelined(card).len()]));
        }
        if rows <= MAX_STEP_ROWS || rows * inputs * outputs < LEAST_MULTIPLY_ADDS {
            return Ok(usual);
        }

        let timed = matmul
            .slice(0..self.rows_per_launch(matmul).min(MOST_ROWS_PER_UNIT * card.compute_units));
        let size = Size { rows: timed.rows.next_power_of_two(), inputs, outputs, has_blas };
        if !self.tuning.chosen.contains_key(&size) {
            let key = [format!("{size:?} in {:?}, {} units", x.precision, card.compute_units)];
            let quickest = || self.quickest(&timed, sink, has_blas).map(Vec::from_iter);
            let kept = KernelCache::of_user().get_or_make(&card.description, &key, quickest)?;
            self.tuning.chosen.insert(size, kept.first().map(|&index| index.into()));
        }
        Ok(self.tuning.chosen[&size].map_or(usual, |index| Method::Tiles(PIPELINED[index])))
    }

    /// The place of the quickest tile, unless BLAS is as quick. A matmul's result overlaps none of
    /// its operands, so it can be repeated.
    fn quickest(&self, matmul: &Matmul, sink: &Sink, has_blas: bool) -> Result<Option<u8>> {
        let platform = self.heap.platform();
        let blas = has_blas.then_some(Method::Blas(matmul.rows));
        let tiles = pipelined(&platform.card);
        let methods = Vec::from_iter(tiles.iter().copied().map(Method::Tiles).chain(blas));
        let mut times = vec![Duration::MAX; methods.len()];
        for _ in 0..ROUNDS {
            for (&method, time) in methods.iter().zip(&mut times) {
                platform.wait()?;
                let start = Instant::now();
                (0..LAUNCHES).try_for_each(|_| self.multiply_by(method, matmul, sink))?;
                platform.wait()?;
                *time = start.elapsed().min(*time);
            }
        }
        let Matmul { rows, inputs, outputs, .. } = matmul;
        tracing::debug!("{rows}x{inputs}x{outputs} takes {times:?} by {methods:?}");
        let (tiles, blas) = times.split_at(tiles.len());
        let best = (0..).zip(tiles).min_by_key(|&(_, time)| time);
        let beats_blas = |time: &Duration| blas.iter().all(|own| *time < own.mul_f32(WORTHWHILE));
        Ok(best.filter(|(_, time)| beats_blas(time)).map(|(index, _)| index))
    }
}
