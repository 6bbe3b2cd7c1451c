//! Cases for linear layers and convolutions, with their epilogues.

use super::Suite;
use super::script::batch_of;
use crate::backend::Role;
use crate::graph::{Activation, Builder, ConvShape, InputRounding};

pub(super) fn add(suite: &mut Suite) {
    let shapes = [
        (1, 1, 1),
        (1, 512, 384),
        (2, 3, 5),
        (5, 384, 1031),
        (6, 1030, 67),
        (7, 64, 64),
        (16, 130, 96),
        (33, 257, 129),
        (203, 96, 200),
        (100, 1283, 70),
        (3, 5120, 40),
        // Each height of the patches in which a GPU multiplies a step's rows.
        (13, 1288, 50),
        (37, 328, 70),
        (83, 40, 1411),
        (9, 72, 2059),
        (21, 712, 70),
        (50, 200, 45),
        // Enough for a GPU to take its middle and its largest tiles, in more than one band.
        (515, 136, 451),
        (1025, 72, 899),
    ];
    shapes.into_iter().for_each(|shape| add_linear(suite, shape));

    for (rows, inputs, outputs) in [(3, 40, 72), (5, 128, 128), (70, 37, 131), (130, 9, 1347)] {
        suite.case(
            format!("linear with every epilogue, on slices, {rows}x{inputs}x{outputs}"),
            move |script| {
                let mut g = Builder::default();
                let width = 2 * outputs + inputs + 3;
                let (gate, rest) = g.input(width).split(outputs);
                let (x, rest) = rest.split(inputs);
                let (residual, _) = rest.split(outputs);
                let y = g.linear(x, &script.weight(Role::Matrix, outputs, inputs)?);
                let y = g.bias(y, &script.vector(outputs)?);
                let y = g.activate(y, Activation::Gelu);
                let y = g.multiply(y, gate);
                let y = g.add(residual, y);
                g.output(y);
                script.run_random(g, &[rows], width)
            },
        );
    }

    suite.case("linear at full scale, where 16-bit sums of 8-bit products saturate", |script| {
        let signs = |rng: &mut fastrand::Rng, rows: usize| -> Vec<f32> {
            let sign = |index: usize| if index < 200 || rng.bool() { 1.0 } else { -1.0 };
            (0..rows * 200).map(sign).collect()
        };
        let (weight, x) = (signs(&mut script.rng, 70), signs(&mut script.rng, 9));
        let mut g = Builder::default();
        let input = g.input(200);
        let y = g.linear(input, &script.load(Role::Matrix, 70, &weight)?);
        g.output(y);
        let program = script.compile(g)?;
        script.run(program, &batch_of(&[x]))
    });

    for rows in [1, 7, 163] {
        suite.case(format!("two-pass linear of {rows} rows that have an outlier"), move |script| {
            let mut g = Builder::default();
            let x = g.input(70);
            // No output depends on the outlier, so only what it does to the others shows.
            let weights = script.numbers(300 * 70, 0.2);
            let weights = Vec::from_iter(
                (0..).zip(weights).map(|(at, x)| if at % 70 == 0 { 0.0 } else { x }),
            );
            let weight = script.load(Role::SensitiveMatrix, 300, &weights)?;
            let y = g.linear(x, &weight.with(InputRounding::TwoPasses));
            let y = g.bias(y, &script.vector(300)?);
            g.output(y);
            let (program, mut features) = (script.compile(g)?, script.features(&[rows], 70));
            features[0].iter_mut().step_by(70).for_each(|x| *x = 64.0);
            script.run(program, &batch_of(&features))
        });
    }

    for rows in [1, 2, 20] {
        suite.case(format!("linear of {rows} rows whose outliers are kept apart"), move |script| {
            let weight = script.weight(Role::SensitiveMatrix, 150, 701)?;
            let (mut g, mut features) = (Builder::default(), script.features(&[rows], 701));
            let x = g.input(701);
            let y = g.linear(x, &weight.with(InputRounding::Inliers));
            g.output(y);
            for (x, size) in
                features[0].iter_mut().step_by(175).zip([20.0, -30.0, 1.0].repeat(rows * 2))
            {
                *x = size;
            }
            let program = script.compile(g)?;
            script.run(program, &batch_of(&features))
        });
    }

    for (rows, inputs) in [(1, 100), (2, 104), (13, 104)] {
        suite.case(
            format!("linear of {rows} rows whose weights need zero points"),
            move |script| {
                let weights = script.numbers(70 * inputs, 0.1);
                let weights = Vec::from_iter(weights.into_iter().map(f32::abs));
                let (weight, mut g) =
                    (script.load(Role::Matrix, 70, &weights)?, Builder::default());
                let x = g.input(inputs);
                let (y, table) = (g.linear(x, &weight), g.embed_positions(&weight, x.rows));
                g.output(y);
                g.output(table);
                script.run_random(g, &[rows], inputs)
            },
        );
    }

    suite.case("one program at growing and shrinking row counts", |script| {
        let mut g = Builder::default();
        let x = g.input(48);
        let y = g.linear(x, &script.weight(Role::Matrix, 48, 48)?);
        let y = g.add(y, x);
        g.output(y);
        let program = script.compile(g)?;
        [1, 4, 300, 2, 17, 4, 4].iter().try_for_each(|&rows| {
            let features = script.features(&[rows], 48);
            script.run(program, &batch_of(&features))
        })
    });

    let convolutions = [
        (80, 64, 3, 1, 1, 1),
        (33, 70, 3, 2, 1, 1),
        (1, 16, 10, 5, 0, 1),
        (24, 36, 4, 1, 2, 3),
        (144, 144, 5, 3, 2, 2),
        (7, 7, 1, 1, 0, 7),
        (24, 840, 2, 1, 1, 12),
    ];
    for (inputs, outputs, taps, stride, padding, groups) in convolutions {
        let name =
            format!("conv1d {inputs} to {outputs}, {taps} taps, stride {stride}, {groups} groups");
        suite.case(name, move |script| {
            let mut g = Builder::default();
            let (_, x) = g.input(1 + inputs).split(1);
            let filter = script.weight(Role::Filter, outputs, taps * inputs / groups)?;
            let y = g.conv1d(x, &filter, ConvShape { taps, stride, padding }, groups);
            let y = g.bias(y, &script.vector(outputs)?);
            let y = g.activate(y, Activation::Gelu);
            let positions = g.embed_positions(&script.weight(Role::Table, 220, outputs)?, y.rows);
            let y = g.add(y, positions);
            g.output(y);
            script.run_random(g, &[211, 10, 37], 1 + inputs)
        });
    }

    suite.case("a convolution that keeps lengths, added to its input", |script| {
        let mut g = Builder::default();
        let (x, window) = (g.input(24), ConvShape { taps: 17, stride: 1, padding: 8 });
        let y = g.conv1d(x, &script.weight(Role::Filter, 24, 17 * 6)?, window, 4);
        let y = g.add(y, x);
        g.output(y);
        script.run_random(g, &[3, 40], 24)
    });

    suite.case("two convolutions in a row", |script| {
        let mut g = Builder::default();
        let x = g.input(16);
        let window = |stride| ConvShape { taps: 3, stride, padding: 1 };
        let y = g.conv1d(x, &script.weight(Role::Filter, 32, 3 * 16)?, window(1), 1);
        let y = g.conv1d(y, &script.weight(Role::Filter, 32, 3 * 32)?, window(2), 1);
        g.output(y);
        script.run_random(g, &[1, 30, 31], 16)
    });
}

pub(super) fn add_linear(suite: &mut Suite, (rows, inputs, outputs): (usize, usize, usize)) {
    suite.case(format!("linear {rows}x{inputs}x{outputs}"), move |script| {
        let mut g = Builder::default();
        let x = g.input(inputs);
        let y = g.linear(x, &script.weight(Role::Matrix, outputs, inputs)?);
        g.output(y);
        script.run_random(g, &[rows], inputs)
    });
}
