//! Cases for the ops of a densely connected convolutional network, such as CAM++.

use super::Suite;
use crate::backend::Role;
use crate::graph::{Activation, Builder, Conv2d, ConvShape, Pooling};

pub(super) fn add(suite: &mut Suite) {
    let shape = |taps, stride, padding| ConvShape { taps, stride, padding };
    let convolutions = [
        (16, 1, 72, shape(3, 1, 1), shape(6, 4, 1)),
        (8, 32, 64, shape(3, 1, 1), shape(4, 2, 1)),
        (7, 5, 5, shape(3, 1, 1), shape(3, 1, 1)),
        (9, 3, 13, shape(2, 3, 0), shape(1, 2, 0)),
    ];
    for (bins, inputs, outputs, time, frequency) in convolutions {
        suite.case(
            format!("conv2d of {bins} bins, {inputs} to {outputs} channels"),
            move |script| {
                let mut g = Builder::default();
                let (_, x) = g.input(3 + bins * inputs).split(3);
                let filter =
                    script.weight(Role::Filter, outputs, time.taps * frequency.taps * inputs)?;
                let y = g.conv2d(x, Conv2d { filter, time, frequency, bins });
                let y = g.bias(y, &script.vector(y.width)?);
                let y = g.activate(y, Activation::Relu);
                let y = if (y.rows, y.width) == (x.rows, x.width) { g.add(y, x) } else { y };
                g.output(y);
                script.run_random(g, &[41, 2, 3, 18], 3 + x.width)
            },
        );
    }
    for (left, right) in [(128, 32), (13, 5)] {
        suite.case(format!("{left} columns concatenated with {right} broadcast"), move |script| {
            let mut g = Builder::default();
            let (x, rest) = g.input(left + right).split(left);
            let means = g.pool(rest, Pooling::Mean);
            let means = g.broadcast(means, x.rows);
            let y = g.concat(x, means);
            g.output(y);
            script.run_random(g, &[41, 1, 18], left + right)
        });
    }
}
