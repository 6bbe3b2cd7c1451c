//! Compares the replays of a graph with direct launches of the same kernels.
//!
//! The reported faults show in graphs of hundreds of nodes, whose inputs are uploaded just before
//! each replay. So this decodes with a model that is very narrow, but deeper than real ones.

use latimer_engine_core::backend::{Backend, Batch, Input, ProgramId, Role, Sequence, StateSpec};
use latimer_engine_core::graph::{
    Activation, Attention, Builder, Cache, Heads, KvShape, Mask, Norm, NormKind, Weight,
};
use latimer_engine_core::passes::fuse;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result, TokenId};

use crate::backend::Gpu;

/// These make over 500 launches. A step of Whisper large-v3 has some 390.
const LAYERS: usize = 76;
const WIDTH: usize = 16;
const HEADS: Heads = Heads { count: 1, dim: WIDTH };
const SEQUENCES: usize = 2;
/// The first is launched directly in any case.
const STEPS: usize = 5;

/// The launches in the graph if every replay gave the bits that direct launches give, and
/// otherwise what went wrong. `gpu` must not replay graphs yet.
pub(super) fn check(gpu: &mut Gpu) -> Result<Result<usize, String>> {
    let decoder = compile_decoder(gpu)?;
    let direct = decode(gpu, decoder)?;
    gpu.replay_up_to(usize::MAX);
    let replayed = match decode(gpu, decoder) {
        Ok(replayed) => replayed,
        // If that has broken the card, direct launches now fail too.
        Err(Error::Compute(failure)) => {
            gpu.replay_up_to(0);
            return decode(gpu, decoder).map(|_| Err(failure));
        }
        Err(error) => return Err(error),
    };
    Ok(match gpu.largest_graph() {
        None => Err("its runtime could not capture a graph".into()),
        Some(_) if replayed != direct => Err("a replayed graph gave wrong numbers".into()),
        Some(launches) => Ok(launches),
    })
}

/// Every layer has the same weights.
fn compile_decoder(gpu: &mut Gpu) -> Result<ProgramId> {
    let mut weight = |role, rows: usize| {
        let value = |index: usize| (index * index % 103) as f32 / 128.0 - 0.4;
        let values: Vec<f32> = (rows..rows + rows * WIDTH).map(value).collect();
        let tensor = Tensor::from_values(&[rows, WIDTH], &values).expect("they fill the shape");
        Weight::load(gpu, "graph check", role, &tensor)
    };
    let (qkv, square) = (weight(Role::Matrix, 3 * WIDTH)?, weight(Role::Matrix, WIDTH)?);
    let scale = weight(Role::Table, 1)?;
    let norm = Norm { kind: NormKind::Layer, scale, shift: None, epsilon: 1e-5 };
    let attention = Attention { mask: Mask::CAUSAL, ..Attention::new(HEADS) };

    let mut graph = Builder::default();
    let mut x = graph.embed_tokens(&qkv, 1.0);
    for layer in 0..LAYERS {
        let normed = graph.norm(x, norm.clone());
        let (q, rest) = graph.linear(normed, &qkv).split(WIDTH);
        let (k, v) = rest.split(WIDTH);
        let keys = graph.kv_write(k, v, HEADS, Cache::SelfAttention, layer);
        let attended = graph.attention(q, keys, attention.clone());
        let projected = graph.linear(attended, &square);
        x = graph.add(projected, x);
        let normed = graph.norm(x, norm.clone());
        let hidden = graph.linear(normed, &square);
        let hidden = graph.activate(hidden, Activation::Gelu);
        let projected = graph.linear(hidden, &square);
        x = graph.add(projected, x);
    }
    graph.output(x);
    gpu.compile(fuse(graph.finish()?))
}

/// The outputs of every step, in a KV cache of their own. Tokens, lengths and slots all change
/// from one step to the next, and the launches do not.
fn decode(gpu: &mut Gpu, decoder: ProgramId) -> Result<Vec<Vec<f32>>> {
    let kv = KvShape::new(LAYERS, HEADS);
    let kv_cache = Some(gpu.allocate(StateSpec::KvCache { slots: SEQUENCES * STEPS, kv })?);
    let (mut slots, mut outputs) = ([const { Vec::new() }; SEQUENCES], Vec::new());
    for position in 0..STEPS {
        let new_slots = (position * SEQUENCES) as u32..;
        let tokens: Vec<_> = new_slots.clone().take(SEQUENCES).map(TokenId).collect();
        slots.rotate_left(1);
        slots.iter_mut().zip(new_slots).for_each(|(slots, slot)| slots.push(slot));
        let sequences = tokens.chunks(1).zip(&slots).map(|(token, slots)| Sequence {
            position,
            slots,
            ..Sequence::new(Input::Tokens(token))
        });
        let batch = Batch { sequences: sequences.collect(), kv_cache, ..Batch::default() };
        outputs.extend(gpu.run(decoder, &batch)?.values);
    }
    Ok(outputs)
}
