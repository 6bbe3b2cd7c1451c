//! Plain attention of whole sequences to themselves, which is much of an encoder's work.
//!
//! Here a vector's lanes are queries, and keys and values are broadcast. So the softmax needs no
//! sums across lanes, and all that is read more than once stays in the first-level cache: a task's
//! queries as `[dimension][query]`, its sums likewise, and one block's weights as `[key][query]`.
//! Keys and values stream past, packed in the order in which they are read.

use std::ops::Range;
use std::slice::from_raw_parts;

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Attention, Mask};

use super::FLOOR;
use crate::buffer::Buffer;
use crate::simd::Simd;
use crate::simd::math::exp;
use crate::threads::{Tile, Workers};
use crate::view::View;

/// The most rows of a register tile. Keys and dimensions are padded to whole tiles.
const MAX_ROWS: usize = 8;
/// The register tiles in a block of keys.
const TILES: usize = 8;
/// Many sequences of up to this many rows are a task each.
const SHORT_ROWS: usize = 128;
/// How many numbers ahead of a kernel its keys and values are fetched.
const PREFETCH: usize = 256;

/// One attention op with its operands resolved.
pub(crate) struct Wide<'a> {
    pub q: View<'a>,
    pub k: View<'a>,
    pub v: View<'a>,
    pub attention: &'a Attention,
}

/// A register tile: a vector of queries to a column, and a key or a dimension to a row.
type Sums<S, const V: usize> = [[<S as Simd>::Floats; V]; MAX_ROWS];

impl Wide<'_> {
    pub(crate) fn suits(attention: &Attention) -> bool {
        attention.mask == Mask::FULL && attention.is_plain()
    }

    /// Fills `out` for `sequences`, which cover its rows in order.
    pub(crate) fn run<S: Simd>(
        &self,
        s: S,
        workers: &mut Workers<'_>,
        sequences: &[Range<usize>],
        space: &mut Buffer<f32>,
        out: &mut [f32],
    ) -> Result<()> {
        if sequences.len() >= 4 * workers.threads()
            && sequences.iter().all(|rows| rows.len() <= SHORT_ROWS)
        {
            self.run_short(s, workers, sequences, out);
            return Ok(());
        }
        let (heads, key_heads) = (self.attention.heads, self.attention.key_heads());
        let (depth, block) = (self.depth::<S>(), TILES * S::WIDE_ROWS);
        let head_len = |rows: &Range<usize>| self.head_len::<S>(rows.len());
        let mut free =
            space.scratch(sequences.iter().map(|rows| key_heads.count * head_len(rows)).sum())?;
        let mut packed: Vec<&mut [f32]> = (sequences.iter())
            .filter_map(|rows| free.split_off_mut(..key_heads.count * head_len(rows)))
            .collect();

        // A task packs one block of every head, so that it reads whole rows.
        let blocks = sequences.iter().zip(&mut packed).flat_map(|(rows, packed)| {
            let heads = packed.chunks_exact_mut(head_len(rows));
            let mut heads: Vec<_> = heads.map(|head| head.chunks_mut(2 * block * depth)).collect();
            rows.clone().step_by(block).map(move |top| {
                let blocks: Vec<_> = heads.iter_mut().filter_map(Iterator::next).collect();
                (top..rows.end.min(top + block), blocks)
            })
        });
        workers.each_item(blocks, |(keys, mut blocks), _| self.pack(s, keys, &mut blocks));

        let queries = S::WIDE_VECTORS * S::LANES;
        let starts = sequences.iter().flat_map(|rows| rows.clone().step_by(queries));
        let cuts: Vec<usize> = starts.chain([self.q.rows()]).collect();
        workers.each_tile(out, heads.width(), &cuts, heads.dim, &|mut tile, scratch| {
            let sequence = sequences.partition_point(|rows| rows.end <= tile.rows().start);
            let (rows, head) = (&sequences[sequence], tile.cols().start / heads.dim);
            let blocks = &packed[sequence][self.attention.key_head(head) * head_len(rows)..];
            let [space] = scratch.split([self.space_len::<S>()]);
            let part = (tile.rows(), head);
            self.attend_any(s, (&blocks[..head_len(rows)], rows.len()), part, &mut tile, space);
        });
        Ok(())
    }

    /// A task packs a sequence and attends with all its heads, so its rows come into one core's cache
    /// once, and in order.
    fn run_short<S: Simd>(
        &self,
        s: S,
        workers: &mut Workers<'_>,
        sequences: &[Range<usize>],
        out: &mut [f32],
    ) {
        let (heads, block) = (self.attention.heads, TILES * S::WIDE_ROWS);
        let starts = sequences.iter().filter(|rows| !rows.is_empty()).map(|rows| rows.start);
        let cuts = Vec::from_iter(starts.chain([self.q.rows()]));
        workers.each_tile(out, heads.width(), &cuts, heads.width(), &|mut tile, scratch| {
            let (rows, len) = (tile.rows(), self.head_len::<S>(tile.rows().len()));
            enter!(s, {
                for row in rows.clone() {
                    [self.k, self.v, self.q].iter().for_each(|x| s.prefetch_all(x.row(row)));
                    s.prefetch_all(tile.row(row));
                }
            });
            let [packed, space] =
                scratch.split([self.attention.kv_heads * len, self.space_len::<S>()]);
            let block_len = 2 * block * self.depth::<S>();
            let mut of_heads =
                Vec::from_iter(packed.chunks_mut(len).map(|it| it.chunks_mut(block_len)));
            for top in rows.clone().step_by(block) {
                let mut blocks = Vec::from_iter(of_heads.iter_mut().filter_map(Iterator::next));
                self.pack(s, top..rows.end.min(top + block), &mut blocks);
            }
            for head in 0..heads.count {
                let blocks = &packed[self.attention.key_head(head) * len..][..len];
                for top in rows.clone().step_by(S::WIDE_VECTORS * S::LANES) {
                    let queries = top..rows.end.min(top + S::WIDE_VECTORS * S::LANES);
                    self.attend_any(s, (blocks, rows.len()), (queries, head), &mut tile, space);
                }
            }
        });
    }

    /// The floats of one head's packed keys and values.
    fn head_len<S: Simd>(&self, keys: usize) -> usize {
        2 * keys.next_multiple_of(S::WIDE_ROWS) * self.depth::<S>()
    }

    /// The floats that [`attend`](Self::attend) works in.
    fn space_len<S: Simd>(&self) -> usize {
        (2 * self.depth::<S>() + TILES * S::WIDE_ROWS) * S::WIDE_VECTORS * S::LANES
    }

    /// The padded dimensions of a head.
    fn depth<S: Simd>(&self) -> usize {
        self.attention.heads.dim.next_multiple_of(S::WIDE_ROWS)
    }

    /// Writes each head's block: `keys` as `[tile][dimension][key]`, and then their values as
    /// `[tile][key][dimension]`.
    fn pack<S: Simd>(&self, s: S, keys: Range<usize>, blocks: &mut [&mut [f32]]) {
        enter!(s, {
            let (heads, depth, side) =
                (self.attention.key_heads(), self.depth::<S>(), S::WIDE_ROWS);
            let padded = keys.len().next_multiple_of(side);
            if padded > keys.len() || depth > heads.dim {
                blocks.iter_mut().for_each(|block| block[padded * depth..].fill(0.0));
            }
            for (head, block) in blocks.iter_mut().enumerate() {
                let k = self.k.slice_rows(keys.clone()).slice_cols(heads.columns(head));
                for top in (0..k.rows()).step_by(side) {
                    let (k, tile) = (k.slice_rows(top..k.rows().min(top + side)), top * depth);
                    turn(s, k, s.splat(1.0), &mut block[tile..tile + side * depth], side);
                }
            }
            for (index, row) in keys.enumerate() {
                for (block, value) in blocks.iter_mut().zip(self.v.row(row).chunks(heads.dim)) {
                    let values = &mut block[padded * depth..];
                    let (whole, rest) = value.split_at(heads.dim / side * side);
                    for (tile, part) in whole.chunks_exact(side).enumerate() {
                        values[(tile * padded + index) * side..][..side].copy_from_slice(part);
                    }
                    if !rest.is_empty() {
                        values[whole.len() * padded + index * side..][..rest.len()]
                            .copy_from_slice(rest);
                    }
                }
            }
        });
    }

    /// [`attend`](Self::attend) with as few vectors as hold the queries.
    fn attend_any<S: Simd>(
        &self,
        s: S,
        keys: (&[f32], usize),
        part: (Range<usize>, usize),
        tile: &mut Tile<'_>,
        space: &mut [f32],
    ) {
        enter!(
            s,
            match part.0.len().div_ceil(S::LANES) {
                1 => self.attend::<S, 1>(s, keys, part, tile, space),
                3 if S::WIDE_VECTORS == 3 => self.attend::<S, 3>(s, keys, part, tile, space),
                _ => self.attend::<S, 2>(s, keys, part, tile, space),
            }
        );
    }

    /// Fills one `head` of some `rows` of `tile` from that head's `blocks`, which hold `keys` keys.
    #[inline(always)]
    fn attend<S: Simd, const V: usize>(
        &self,
        s: S,
        (blocks, keys): (&[f32], usize),
        (rows, head): (Range<usize>, usize),
        tile: &mut Tile<'_>,
        space: &mut [f32],
    ) {
        let (width, depth, side) = (V * S::LANES, self.depth::<S>(), S::WIDE_ROWS);
        let most = TILES * side;
        let (queries, rest) = space.split_at_mut(depth * width);
        let (sums, weights) = rest.split_at_mut(depth * width);
        let (zero, mut shifts) = (s.splat(0.0), [s.splat(FLOOR); V]);
        sums.fill(0.0);
        let cols = self.attention.heads.columns(head);
        let q = self.q.slice_rows(rows.clone()).slice_cols(cols.clone());
        let cols = cols.start - tile.cols().start..cols.end - tile.cols().start;
        turn(s, q, s.splat(self.attention.scale), queries, width);

        let mut totals = [zero; V];
        for (first, block) in (0..).step_by(most).zip(blocks.chunks(2 * most * depth)) {
            let (block_keys, values) = block.split_at(block.len() / 2);
            let weights = &mut weights[..values.len() / depth * width];
            let tiles = block_keys.chunks_exact(side * depth);
            for (keys, scores) in tiles.zip(weights.chunks_exact_mut(side * width)) {
                store(s, &multiply::<S, V>(s, keys, queries, [[zero; V]; MAX_ROWS]), scores);
            }
            weights[most.min(keys - first) * width..].fill(f32::NEG_INFINITY);
            let decays = exponentiate(s, weights, &mut shifts, &mut totals);
            let tiles = values.chunks_exact(values.len() / depth * side);
            for (values, sums) in tiles.zip(sums.chunks_exact_mut(side * width)) {
                let (mut start, sums) = ([[zero; V]; MAX_ROWS], &mut sums[..side * width]);
                for row in 0..side {
                    for v in 0..V {
                        start[row][v] = s.mul(s.load(&sums[(row * V + v) * S::LANES..]), decays[v]);
                    }
                }
                store(s, &multiply::<S, V>(s, values, weights, start), sums);
            }
        }

        for (top, total) in (0..).step_by(S::LANES).zip(totals) {
            let factor = s.div(s.splat(1.0), total);
            for left in (0..q.cols()).step_by(S::LANES) {
                let results = inlined!(s.transpose(), |lane| match left + lane < q.cols() {
                    true => s.mul(s.load(&sums[(left + lane) * width + top..]), factor),
                    false => zero,
                });
                for (row, &result) in rows.clone().skip(top).zip(&results[..S::LANES]) {
                    s.store(result, &mut tile.row(row)[cols.clone()][left..]);
                }
            }
        }
    }
}

/// Writes the columns of `x`, times `scale`, as rows of `width` that fill `to`, with zeros beyond.
#[inline(always)]
fn turn<S: Simd>(s: S, x: View<'_>, scale: S::Floats, to: &mut [f32], width: usize) {
    for top in (0..width).step_by(S::LANES) {
        for (left, rows) in (0..).step_by(S::LANES).zip(to.chunks_mut(S::LANES * width)) {
            let columns =
                inlined!(s.transpose(), |lane| match top + lane < x.rows() && left < x.cols() {
                    true => s.mul(s.load(&x.row(top + lane)[left..]), scale),
                    false => s.splat(0.0),
                });
            for (row, &column) in rows.chunks_exact_mut(width).zip(&columns[..S::LANES]) {
                s.store(column, &mut row[top..]);
            }
        }
    }
}

/// Adds the matmul of `scalars`, as `[step][row]`, and `vectors`, as `[step][column]`, to `sums`.
#[inline(always)]
fn multiply<S: Simd, const V: usize>(
    s: S,
    scalars: &[f32],
    vectors: &[f32],
    mut sums: Sums<S, V>,
) -> Sums<S, V> {
    // Up to a cache line of scalars.
    let (side, steps) = (S::WIDE_ROWS, 2);
    let (count, len) = (steps * side, steps * V * S::LANES);
    for turn in 0..(scalars.len() / count).min(vectors.len() / len) {
        // SAFETY: both have this many whole parts. Checks, or zipped chunks, cost a fifth of the
        // speed.
        let (scalars, vectors) = unsafe {
            (
                from_raw_parts(scalars.as_ptr().add(turn * count), count),
                from_raw_parts(vectors.as_ptr().add(turn * len), len),
            )
        };
        s.prefetch(scalars.as_ptr().wrapping_add(PREFETCH).cast());
        for step in 0..steps {
            let mut columns = [s.splat(0.0); V];
            for v in 0..V {
                columns[v] = s.load(&vectors[(step * V + v) * S::LANES..]);
            }
            for row in 0..side {
                let x = s.splat(scalars[step * side + row]);
                for v in 0..V {
                    sums[row][v] = s.mul_add(x, columns[v], sums[row][v]);
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn store<S: Simd, const V: usize>(s: S, sums: &Sums<S, V>, to: &mut [f32]) {
    let to = &mut to[..S::WIDE_ROWS * V * S::LANES];
    for row in 0..S::WIDE_ROWS {
        for v in 0..V {
            s.store(sums[row][v], &mut to[(row * V + v) * S::LANES..]);
        }
    }
}

/// Turns a block's `scores` into weights relative to `shifts`, the largest so far, and adds them to
/// `totals`. Returns the factors by which earlier blocks' weights have shrunk.
#[inline(always)]
fn exponentiate<S: Simd, const V: usize>(
    s: S,
    scores: &mut [f32],
    shifts: &mut [S::Floats; V],
    totals: &mut [S::Floats; V],
) -> [S::Floats; V] {
    let mut decays = *shifts;
    for scores in scores.chunks_exact(2 * V * S::LANES) {
        for v in 0..V {
            let (a, b) = (s.load(&scores[v * S::LANES..]), s.load(&scores[(V + v) * S::LANES..]));
            shifts[v] = s.max(s.max(a, b), shifts[v]);
        }
    }
    for v in 0..V {
        decays[v] = exp(s, s.sub(decays[v], shifts[v]));
        totals[v] = s.mul(totals[v], decays[v]);
    }
    for scores in scores.chunks_exact_mut(V * S::LANES) {
        for v in 0..V {
            let weights = exp(s, s.sub(s.load(&scores[v * S::LANES..]), shifts[v]));
            totals[v] = s.add(totals[v], weights);
            s.store(weights, &mut scores[v * S::LANES..]);
        }
    }
    decays
}
