//! Cases for the ops that work a row at a time.

use super::Suite;
use super::script::{Script, batch_of};
use crate::Result;
use crate::backend::{Batch, Input, Role, Sequence};
use crate::graph::{Activation, Builder, Norm, NormKind, Pooling, Rope, Rows};
use crate::select::Selection;

pub(super) fn add(suite: &mut Suite) {
    suite.case("runs that start before the last one's outputs are taken", |script| {
        let mut g = Builder::default();
        let x = g.input(24);
        let y = g.bias(x, &script.vector(24)?);
        g.output(y);
        let program = script.compile(g)?;
        // A size recurs, and then one needs more room than any before it.
        let features = [3, 3, 3, 700, 2].map(|rows| script.features(&[rows], 24));
        let started = features.each_ref().map(|own| script.backend.start(program, &batch_of(own)));
        for outputs in started.into_iter().rev() {
            script.observe_outputs(outputs?()?);
        }
        Ok(())
    });

    for (role, width) in [(Role::Matrix, 64), (Role::Matrix, 37), (Role::Table, 37)] {
        suite.case(format!("embed from a {role:?} of width {width}"), move |script| {
            let mut g = Builder::default();
            let tokens = g.embed_tokens(&script.weight(role, 301, width)?, 2.5);
            let positions = g.embed_positions(&script.weight(Role::Table, 50, width)?, Rows::Input);
            g.output(tokens);
            g.output(positions);
            let program = script.compile(g)?;
            let (first, second) = (script.tokens(41, 301), script.tokens(1, 301));
            let at =
                |tokens, position| Sequence { position, ..Sequence::new(Input::Tokens(tokens)) };
            let sequences = vec![at(&first, 3), at(&second, 49)];
            script.run(program, &Batch { sequences, ..Batch::default() })
        });
    }

    for kind in [NormKind::Layer, NormKind::Rms, NormKind::Time] {
        for (width, skipped, shifted) in
            [(5, 3, true), (384, 3, true), (1281, 3, false), (1280, 8, true), (24, 16, false)]
        {
            suite.case(format!("{kind:?} norm of width {width}"), move |script| {
                let mut g = Builder::default();
                let x = g.input(skipped + width);
                // An offset shows a variance that is computed without centring.
                let x = g.bias(x, &script.load(Role::Table, 1, &vec![2.0; x.width])?);
                let (_, x) = x.split(skipped);
                let shift = shifted.then(|| script.vector(width)).transpose()?;
                let y =
                    g.norm(x, Norm { kind, scale: script.vector(width)?, shift, epsilon: 0.01 });
                g.output(y);
                script.run_random(g, &[70, 9], skipped + width)
            });
        }
    }

    for (kind, heads, dim) in [(NormKind::Rms, 3, 128), (NormKind::Layer, 5, 6)] {
        suite.case(format!("{kind:?} norm of {heads} heads of {dim}"), move |script| {
            let mut g = Builder::default();
            let (_, x) = g.input((1 + heads) * dim).split(dim);
            let shift = (kind == NormKind::Layer).then(|| script.vector(dim)).transpose()?;
            let y = g.norm(x, Norm { kind, scale: script.vector(dim)?, shift, epsilon: 0.01 });
            g.output(y);
            script.run_random(g, &[7, 2], (1 + heads) * dim)
        });
    }

    let activations = [
        Activation::Relu,
        Activation::Gelu,
        Activation::GeluTanh,
        Activation::GeluSigmoid,
        Activation::Silu,
        Activation::Sigmoid,
        Activation::Tanh,
        Activation::Cap(3.0),
    ];
    for activation in activations {
        suite.case(format!("{activation:?} near zero and far from it"), move |script| {
            let mut g = Builder::default();
            let x = g.input(67);
            let y = g.activate(x, activation);
            g.output(y);
            let program = script.compile(g)?;
            [0.05, 1.5, 40.0, 5000.0].iter().try_for_each(|&spread| {
                let features = [script.numbers(9 * 67, spread)];
                script.run(program, &batch_of(&features))
            })
        });
    }

    suite.case("sum and product of values that are read again", |script| {
        let mut g = Builder::default();
        let (a, b) = g.input(2 * 45).split(45);
        let sum = g.add(a, b);
        let product = g.multiply(sum, a);
        let both = g.add(product, sum);
        [sum, product, both.split(7).1].into_iter().for_each(|value| g.output(value));
        script.run_random(g, &[130], 2 * 45)
    });

    for (head_dim, pairs, interleaved) in
        [(64, 32, false), (64, 32, true), (10, 3, false), (10, 3, true)]
    {
        suite.case(
            format!("rope of {pairs} pairs in {head_dim}, interleaved {interleaved}"),
            move |script| {
                let mut g = Builder::default();
                let (x, _) = g.input(4 * head_dim).split(3 * head_dim);
                let y = g.rope(x, rope(script, head_dim, pairs, interleaved)?);
                g.output(y);
                let program = script.compile(g)?;
                let features = script.features(&[21, 2], 4 * head_dim);
                let mut batch = batch_of(&features);
                batch.sequences[1].position = 4000;
                script.run(program, &batch)
            },
        );
    }

    suite.case("pool each sequence", |script| {
        let mut g = Builder::default();
        let (_, x) = g.input(300).split(7);
        for pooling in [Pooling::First, Pooling::Mean] {
            let y = g.pool(x, pooling);
            g.output(y);
        }
        script.run_random(g, &[1, 77, 4], 300)
    });

    suite.case("gather some rows, and none", |script| {
        let mut g = Builder::default();
        let (_, x) = g.input(40).split(3);
        let y = g.gather_rows(x);
        let y = g.linear(y, &script.weight(Role::Matrix, 11, 37)?);
        g.output(y);
        let program = script.compile(g)?;
        let features = script.features(&[6, 3], 40);
        let mut batch = batch_of(&features);
        script.run(program, &batch)?;
        batch.selections = [8, 0, 5, 5].map(|row| Selection { row, ..Selection::default() }).into();
        script.run(program, &batch)
    });
}

pub(super) fn rope(
    script: &mut Script<'_>,
    head_dim: usize,
    pairs: usize,
    interleaved: bool,
) -> Result<Rope> {
    let frequencies: Vec<f32> =
        (0..pairs).map(|pair| 1e-4f32.powf(pair as f32 / pairs as f32)).collect();
    let frequencies = script.load(Role::Table, 1, &frequencies)?;
    Ok(Rope { frequencies, head_dim, interleaved, amplitude: 1.2 })
}
