//! The arithmetic of every op but attention and selection.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::Matrix;
use crate::graph::{Activation, Conv2d, ConvShape, NormKind, Pooling, Rope};
use crate::tensor::{quantise, quantise_inliers};

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub(super) fn dequantised(quants: &[i8], scale: f32) -> Vec<f32> {
    quants.iter().map(|&quant| f32::from(quant) * scale).collect()
}

/// `x`, rounded to 8 bits in so many `passes`, each of which takes what the last left over.
pub(super) fn rounded(x: &[f32], passes: usize) -> Vec<f32> {
    (0..passes).fold(vec![0.0; x.len()], |kept, _| {
        let rest = Vec::from_iter(x.iter().zip(&kept).map(|(x, kept)| x - kept));
        let mut quants = vec![0; x.len()];
        let scale = quantise(&rest, &mut quants);
        dequantised(&quants, scale).iter().zip(kept).map(|(more, kept)| kept + more).collect()
    })
}

pub(super) fn with_inliers_rounded(x: &[f32]) -> Vec<f32> {
    let (mut quants, mut outliers) = (vec![0; x.len()], Vec::new());
    let scale = quantise_inliers(x, &mut quants, |at| outliers.push(at));
    let mut rounded = dequantised(&quants, scale);
    outliers.into_iter().for_each(|at| rounded[at] = x[at]);
    rounded
}

pub(super) fn linear(x: &Matrix, weight: &Matrix) -> Matrix {
    x.iter().map(|row| weight.iter().map(|output| dot(row, output) as f32).collect()).collect()
}

pub(super) fn conv1d(x: &Matrix, filter: &Matrix, window: ConvShape, groups: usize) -> Matrix {
    let inputs = x[0].len() / groups;
    let convolve = |row: usize, channel: usize| {
        let group = channel / (filter.len() / groups);
        let taps = filter[channel].chunks(inputs).enumerate();
        let products = taps.filter_map(|(tap, weights)| {
            let source = window.source(row, tap, x.len())?;
            Some(dot(&x[source][group * inputs..][..inputs], weights))
        });
        products.sum::<f64>() as f32
    };
    let rows = 0..window.output_len(x.len());
    rows.map(|row| (0..filter.len()).map(|channel| convolve(row, channel)).collect()).collect()
}

pub(super) fn conv2d(x: &Matrix, filter: &Matrix, conv: &Conv2d) -> Matrix {
    let inputs = x[0].len() / conv.bins;
    let convolve = |row: usize, column: usize| {
        let (bin, channel) = (column / filter.len(), column % filter.len());
        let products = filter[channel].chunks(inputs).enumerate().filter_map(|(tap, weights)| {
            let (row, bin) = conv.source((row, bin), tap, x.len())?;
            Some(dot(&x[row][bin * inputs..][..inputs], weights))
        });
        products.sum::<f64>() as f32
    };
    let (rows, width) = (0..conv.time.output_len(x.len()), conv.output_bins() * filter.len());
    rows.map(|row| (0..width).map(|column| convolve(row, column)).collect()).collect()
}

pub(super) fn depthwise(x: &Matrix, filter: &Matrix, conv: &Conv2d) -> Matrix {
    let (channels, inputs) = (filter[0].len(), x[0].len() / conv.bins);
    let convolve = |row: usize, column: usize| {
        let (bin, channel) = (column / channels, column % channels);
        let products = filter.iter().enumerate().filter_map(|(tap, weights)| {
            let (row, bin) = conv.source((row, bin), tap, x.len())?;
            Some(f64::from(x[row][bin * inputs + channel % inputs]) * f64::from(weights[channel]))
        });
        products.sum::<f64>() as f32
    };
    let (rows, width) = (0..conv.time.output_len(x.len()), conv.output_bins() * channels);
    rows.map(|row| (0..width).map(|column| convolve(row, column)).collect()).collect()
}

pub(super) fn normalise(x: &[f32], kind: NormKind, epsilon: f32) -> Vec<f32> {
    let centre = if kind == NormKind::Rms { 0.0 } else { mean(x.iter().map(|&x| x.into())) };
    let centred = x.iter().map(|&x| f64::from(x) - centre);
    let deviation = (mean(centred.clone().map(|x| x * x)) + f64::from(epsilon)).sqrt();
    centred.map(|x| (x / deviation) as f32).collect()
}

pub(super) fn normalise_columns(x: &Matrix, epsilon: f32) -> Matrix {
    let columns = transposed(x).into_iter();
    transposed(&columns.map(|column| normalise(&column, NormKind::Layer, epsilon)).collect())
}

pub(super) fn activate(x: f32, activation: Activation) -> f32 {
    let x = f64::from(x);
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let y = match activation {
        Activation::Relu => x.max(0.0),
        Activation::Gelu => 0.5 * x * (1.0 + libm::erf(x * FRAC_1_SQRT_2)),
        Activation::GeluTanh => {
            0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
        Activation::GeluSigmoid => x * sigmoid(1.702 * x),
        Activation::Silu => x * sigmoid(x),
        Activation::Sigmoid => sigmoid(x),
        Activation::Tanh => x.tanh(),
        Activation::Cap(cap) => capped(x, cap),
    };
    y as f32
}

pub(super) fn capped(x: f64, cap: f32) -> f64 {
    f64::from(cap) * (x / f64::from(cap)).tanh()
}

pub(super) fn rotate(row: &mut [f32], position: usize, rope: &Rope, frequencies: &[f32]) {
    for head in row.chunks_mut(rope.head_dim) {
        for (pair, frequency) in frequencies.iter().enumerate() {
            // The angle is rounded to `f32`, as it was when the models were trained.
            let (sin, cos) = (position as f32 * frequency).sin_cos();
            let (sin, cos) = (sin * rope.amplitude, cos * rope.amplitude);
            let (a, b) = rope.columns(pair);
            (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[b] * cos + head[a] * sin);
        }
    }
}

pub(super) fn pool(x: &Matrix, pooling: Pooling) -> Vec<f32> {
    match pooling {
        Pooling::First => x[0].clone(),
        Pooling::Mean => {
            let columns = transposed(x).into_iter();
            columns.map(|column| mean(column.into_iter().map(f64::from)) as f32).collect()
        }
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn transposed(x: &Matrix) -> Matrix {
    (0..x[0].len()).map(|column| x.iter().map(|row| row[column]).collect()).collect()
}
