//! Cases for the ops of a conformer and its transducer.

use super::script::{Observation, Script, batch_of};
use super::{Suite, attention};
use crate::backend::Role;
use crate::biasing::{Biasing, Boost};
use crate::graph::{
    Activation, Attention, Builder, Conv2d, ConvShape, Heads, InputRounding, Lstm, PositionTerm,
    Transducer,
};
use crate::{Result, TokenId};

pub(super) fn add(suite: &mut Suite) {
    let shape = |taps, stride| ConvShape { taps, stride, padding: taps / 2 };
    let convolutions = [
        (1, 1, 144, shape(9, 1), ConvShape::POINTWISE),
        (1, 1, 13, shape(4, 3), ConvShape::POINTWISE),
        (16, 16, 72, shape(3, 2), shape(3, 2)),
        (9, 9 * 24, 24, shape(3, 2), shape(3, 2)),
        (7, 7 * 5, 5, shape(5, 1), shape(2, 3)),
    ];
    for (bins, inputs, channels, time, frequency) in convolutions {
        let inputs = if bins == 1 { channels } else { inputs };
        let name =
            format!("depthwise conv of {inputs} columns in {bins} bins, {channels} channels");
        suite.case(name, move |script| {
            let mut g = Builder::default();
            let x = g.input(inputs);
            let filter = script.weight(Role::Table, time.taps * frequency.taps, channels)?;
            let y = g.depthwise(x, Conv2d { filter, time, frequency, bins });
            let y = g.bias(y, &script.vector(y.width)?);
            let y = g.activate(y, Activation::Silu);
            let y = if (y.rows, y.width) == (x.rows, x.width) { g.add(y, x) } else { y };
            g.output(y);
            script.run_random(g, &[41, 1, 2, 18], inputs)
        });
    }

    add_attention(suite, Heads { count: 2, dim: 128 }, &[67, 1, 14]);
    add_attention(suite, Heads { count: 1, dim: 24 }, &[290, 33]);
    add_attention(suite, Heads { count: 3, dim: 6 }, &[5, 50]);
    add_transducer(suite, 24, 37, true);
    add_transducer(suite, 13, 9, false);
}

/// The tables reach exactly as far as the longest sequence needs.
pub(super) fn add_attention(suite: &mut Suite, heads: Heads, lengths: &'static [usize]) {
    let name = format!("attention with Transformer-XL's positions, heads of {}", heads.dim);
    suite.case(name, move |script| {
        let zero = lengths.iter().max().map_or(0, |longest| longest - 1);
        let keys = script.numbers((2 * zero + 1) * heads.width(), 1.0);
        let keys = script.load(Role::PositionKeys, 2 * zero + 1, &keys)?;
        let bias = script.weight(Role::Table, heads.count, keys.rows)?;
        let position = Some(PositionTerm::TransformerXl { keys, bias, zero });
        let (g, width) = attention::graph(Attention { position, ..Attention::new(heads) });
        let program = script.compile(g)?;
        let too_long = script.features(&[zero + 2], width);
        let is_refused = script.backend.run(program, &batch_of(&too_long)).is_err();
        script.observe(Observation::Refused(is_refused));
        let features = script.features(lengths, width);
        script.run(program, &batch_of(&features))
    });
}

pub(super) fn add_transducer(suite: &mut Suite, width: usize, vocabulary: usize, is_tdt: bool) {
    let name = format!("{} of width {width}", if is_tdt { "TDT" } else { "RNN-T" });
    suite.case(name, move |script| {
        let transducer = random_transducer(script, width, vocabulary, is_tdt)?;
        let mut g = Builder::default();
        let (_, x) = g.input(1 + width).split(1);
        g.transduce(x, transducer.clone());
        let (program, features) = (script.compile(g)?, script.features(&[14, 1, 9, 11], 1 + width));

        let mut boosts = |next| {
            let tokens = script.tokens(vocabulary / 3, vocabulary - 1).into_iter();
            Vec::from_iter(tokens.map(|token| Boost { token, bonus: 1.0, next }))
        };
        let states = [1, 2, 0].map(&mut boosts).into();
        let biasing = Biasing::new(vocabulary, script.tokens(vocabulary / 2, vocabulary), states)?;
        let mut batch = batch_of(&features);
        batch.sequences[2..].iter_mut().for_each(|sequence| sequence.biasing = Some(&biasing));

        let emissions = transducer.emissions(&script.backend.run(program, &batch)?.values[0]);
        let exact = emissions.iter().flat_map(|it| [it.token.index(), it.frame, it.duration]);
        script.observe(Observation::Tokens(exact.map(|number| TokenId(number as u32)).collect()));
        script.observe(Observation::Numbers(emissions.iter().map(|it| it.log_prob).collect()));
        Ok(())
    });
}

/// Its blank is the last token, and is favoured so that it comes about as often as the rest.
fn random_transducer(
    script: &mut Script<'_>,
    width: usize,
    vocabulary: usize,
    is_tdt: bool,
) -> Result<Transducer> {
    let role = Transducer::role(script.backend.capabilities().compute_type);
    let matrix = |script: &mut Script<'_>, rows: usize| {
        let values = script.numbers(rows * width, 2.0 / (width as f32).sqrt());
        script.load(role, rows, &values).map(|weight| weight.with(InputRounding::TwoPasses))
    };
    let mut layers = Vec::new();
    for _ in 0..1 + usize::from(is_tdt) {
        let (input, recurrent) = (matrix(script, 4 * width)?, matrix(script, 4 * width)?);
        layers.push(Lstm { input, recurrent, bias: script.vector(4 * width)? });
    }
    let durations = is_tdt.then(|| script.load(Role::Table, 1, &[0.0, 1.0, 3.0])).transpose()?;
    let mut head_bias = script.numbers(vocabulary + 3 * usize::from(is_tdt), 0.2);
    head_bias[vocabulary - 1] = (vocabulary as f32).ln().round() / 2.0 + 1.0;
    Ok(Transducer {
        embedding: matrix(script, vocabulary)?,
        layers,
        projection: matrix(script, width)?,
        head: matrix(script, head_bias.len())?,
        head_bias: script.load(Role::Table, 1, &head_bias)?,
        durations,
        blank: TokenId(vocabulary as u32 - 1),
        max_symbols: 3,
    })
}
