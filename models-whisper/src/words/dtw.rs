//! From attention weights to the path through the audio that the tokens take.

use std::ops::Range;

use latimer_engine_core::decode::AttentionRow;

/// The keys on each side of one that its median is usually taken over.
pub(super) const REACH: usize = 3;

/// How strongly each token is drawn to each of the first `keys` keys, summed over the heads.
///
/// A row has `stride` weights for each head. A head's weights are shared out anew over those keys,
/// measured against what the other tokens give the same key, and smoothed along time.
pub(super) fn affinity(
    rows: &[AttentionRow],
    stride: usize,
    keys: usize,
    reach: usize,
) -> Vec<Vec<f32>> {
    let mut sums = vec![vec![0.0; keys]; rows.len()];
    for head in 0..rows.first().map_or(0, |row| row.len() / stride) {
        let share = |row: &AttentionRow| {
            let weights = &row[head * stride..][..keys];
            let total = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
            weights.iter().map(|weight| weight / total).collect()
        };
        let mut shares: Vec<Vec<f32>> = rows.iter().map(share).collect();
        standardise_columns(&mut shares, keys);
        for (sums, shares) in sums.iter_mut().zip(&shares) {
            sums.iter_mut().zip(medians(shares, reach)).for_each(|(sum, median)| *sum += median);
        }
    }
    sums
}

fn standardise_columns(rows: &mut [Vec<f32>], columns: usize) {
    let (mut sums, mut squares) = (vec![0.0; columns], vec![0.0; columns]);
    for row in &*rows {
        for ((&x, sum), square) in row.iter().zip(&mut sums).zip(&mut squares) {
            *sum += f64::from(x);
            *square += f64::from(x).powi(2);
        }
    }
    let count = rows.len() as f64;
    let moments = sums.iter().zip(&squares).map(|(sum, square)| {
        let mean = sum / count;
        (mean, (square / count - mean * mean).max(f64::MIN_POSITIVE).sqrt().recip())
    });
    let moments: Vec<(f64, f64)> = moments.collect();
    for row in rows {
        for (x, (mean, scale)) in row.iter_mut().zip(&moments) {
            *x = ((f64::from(*x) - mean) * scale) as f32;
        }
    }
}

/// The running median of `row`, which is mirrored at its ends.
fn medians(row: &[f32], reach: usize) -> Vec<f32> {
    if row.len() <= reach {
        return row.to_vec();
    }
    let (before, after) = (&row[1..][..reach], &row[row.len() - 1 - reach..row.len() - 1]);
    let padded: Vec<f32> =
        before.iter().rev().chain(row).chain(after.iter().rev()).copied().collect();
    if reach == REACH {
        return padded.windows(2 * REACH + 1).map(usual_median).collect();
    }
    let median = |window: &[f32]| *window.to_vec().select_nth_unstable_by(reach, f32::total_cmp).1;
    padded.windows(2 * reach + 1).map(median).collect()
}

/// Exchanges without branches, so that the compiler can take several windows at once.
fn usual_median(window: &[f32]) -> f32 {
    let mut sorted: [f32; 2 * REACH + 1] = std::array::from_fn(|index| window[index]);
    for pass in 0..=REACH {
        for low in 0..2 * REACH - pass {
            let (a, b) = (sorted[low], sorted[low + 1]);
            // Unlike `min` and `max`, which look for NaNs, each of these is one instruction.
            (sorted[low], sorted[low + 1]) = (if a < b { a } else { b }, if b > a { b } else { a });
        }
    }
    sorted[REACH]
}

/// The columns of each row that the best path crosses. A path runs from the first cell to the last,
/// by steps down, right or both, and the best has the largest sum.
pub(super) fn path(rows: &[Vec<f32>]) -> Vec<Range<usize>> {
    // For each cell, where the best path to it entered its row, and where it left the row above.
    let mut ways: Vec<Vec<(usize, usize)>> = Vec::with_capacity(rows.len());
    let mut above: Vec<f32> = Vec::new();
    for row in rows {
        let (mut totals, mut way) = (Vec::<f32>::new(), Vec::new());
        for (column, gain) in row.iter().enumerate() {
            let left = totals.last().zip(way.last()).map(|(&total, &way)| (total, way));
            let descents = [column, column.wrapping_sub(1)].into_iter();
            let descents = descents.filter_map(|exit| Some((*above.get(exit)?, (column, exit))));
            let best =
                left.into_iter().chain(descents).reduce(|a, b| if b.0 > a.0 { b } else { a });
            let (total, step) = best.unwrap_or_default();
            totals.push(total + gain);
            way.push(step);
        }
        above = totals;
        ways.push(way);
    }
    let mut column = above.len() - 1;
    let retrace = |way: &Vec<(usize, usize)>| {
        let (exit, entry);
        (exit, (entry, column)) = (column, way[column]);
        entry..exit + 1
    };
    let mut path: Vec<Range<usize>> = ways.iter().rev().map(retrace).collect();
    path.reverse();
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_median_ignores_spikes_and_mirrors_the_ends() {
        let row = [0.0, 1.0, 2.0, 90.0, 4.0, 5.0, 6.0, 7.0];
        assert_eq!(medians(&row, 3), [2.0, 2.0, 2.0, 4.0, 5.0, 6.0, 6.0, 5.0]);
        assert_eq!(medians(&row, 1), [1.0, 1.0, 2.0, 4.0, 5.0, 5.0, 6.0, 6.0]);
        assert_eq!(medians(&row, 0), row);
    }

    #[test]
    fn the_path_follows_the_ridge_and_never_goes_back() {
        let ridge = |columns: &[usize]| {
            (0..9).map(|column| if columns.contains(&column) { 1.0 } else { -1.0 }).collect()
        };
        let rows = [ridge(&[0, 1, 8]), ridge(&[2, 3, 4]), ridge(&[0, 5]), ridge(&[6, 7, 8])];
        assert_eq!(path(&rows), [0..2, 2..5, 5..6, 6..9]);
        assert_eq!(path(&[vec![1.0], vec![1.0], vec![1.0]]), [0..1, 0..1, 0..1]);
    }
}
