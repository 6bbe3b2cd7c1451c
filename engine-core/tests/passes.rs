//! What the builder accepts, what fusion makes of it, and where the planner puts it.

use latimer_engine_core::backend::{ComputeType, Role};
use latimer_engine_core::graph::{
    Activation, Attention, Builder, Cache, Heads, Mask, Rope, Weight,
};
use latimer_engine_core::passes::{Plan, fuse};
use latimer_engine_core::reference::Reference;
use latimer_engine_core::tensor::Tensor;

fn weight(name: &str, role: Role, rows: usize, cols: usize) -> Weight {
    let tensor = Tensor::from_values(&[rows, cols], &vec![0.0; rows * cols]).unwrap();
    Weight::load(&mut Reference::new(ComputeType::Float32), name, role, &tensor).unwrap()
}

fn matrix(name: &str) -> Weight {
    weight(name, Role::Matrix, 8, 8)
}

#[track_caller]
fn assert_fuses_to(builder: Builder, expected: &str) {
    let expected: Vec<&str> = expected.trim().lines().map(str::trim).collect();
    assert_eq!(fuse(builder.finish().unwrap()).to_string().trim(), expected.join("\n"));
}

#[test]
fn a_gated_feed_forward_block_becomes_three_products() {
    let mut g = Builder::default();
    let x = g.input(8);
    let up = g.linear(x, &matrix("up"));
    let up = g.bias(up, &weight("b", Role::Table, 1, 8));
    let up = g.activate(up, Activation::Silu);
    let gate = g.linear(x, &matrix("gate"));
    let hidden = g.multiply(up, gate);
    let down = g.linear(hidden, &matrix("down"));
    let sum = g.add(x, down);
    g.output(sum);
    assert_fuses_to(
        g,
        "%0 [input, 8] = input
         %1 [input, 8] = linear %0 gate
         %2 [input, 8] = linear %0 up bias=b activation=silu gate=%1
         %3 [input, 8] = linear %2 down residual=%0
         output %3",
    );
}

#[test]
fn a_value_that_is_read_twice_or_in_part_or_out_of_order_is_not_absorbed() {
    let mut g = Builder::default();
    let x = g.input(8);
    let twice = g.linear(x, &matrix("a"));
    let relu = g.activate(twice, Activation::Relu);
    let sum = g.add(relu, twice);
    let late = g.activate(sum, Activation::Tanh);
    let sliced = g.linear(late, &matrix("b"));
    let part = g.activate(sliced.split(3).1, Activation::Relu);
    g.output(part);
    assert_fuses_to(
        g,
        "%0 [input, 8] = input
         %1 [input, 8] = linear %0 a
         %2 [input, 8] = pointwise %1 activation=relu residual=%1
         %3 [input, 8] = pointwise %2 activation=tanh
         %4 [input, 8] = linear %3 b
         %5 [input, 5] = pointwise %4[3..8] activation=relu
         output %5",
    );
}

#[test]
fn keys_are_rotated_as_they_are_written() {
    let heads = Heads { count: 2, dim: 4 };
    let rope = Rope {
        frequencies: weight("f", Role::Table, 1, 2),
        head_dim: 4,
        interleaved: false,
        amplitude: 1.0,
    };
    let mut g = Builder::default();
    let (q, rest) = g.input(24).split(8);
    let (k, v) = rest.split(8);
    let (q, k) = (g.rope(q, rope.clone()), g.rope(k, rope));
    let keys = g.kv_write(k, v, heads, Cache::SelfAttention, 0);
    let y = g.attention(q, keys, Attention { mask: Mask::CAUSAL, ..Attention::new(heads) });
    g.output(y);
    assert_fuses_to(
        g,
        "%0 [input, 24] = input
         %1 [input, 8] = rope %0[0..8] f
         kv_write %0[8..16] %0[16..24] selfattention[0] rope=f
         %3 [input, 8] = attention %1 selfattention[0] heads=2/2x4 causal
         output %3",
    );
}

#[test]
fn the_first_misfit_is_reported_with_its_node() {
    let mut g = Builder::default();
    let x = g.input(9);
    let y = g.linear(x, &matrix("m"));
    g.add(x, y);
    assert_eq!(
        g.finish().unwrap_err().to_string(),
        "invalid graph: %1: the matrix does not fit its input"
    );
}

#[test]
fn values_that_are_alive_together_never_share_memory() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let mut g = Builder::default();
        let mut values = vec![g.input(1)];
        for _ in 0..40 {
            let mut recent = || values[values.len() - 1 - rng.usize(..values.len().min(9))];
            let sum = g.add(recent(), recent());
            values.push(sum);
        }
        let graph = g.finish().unwrap();
        let sizes: Vec<usize> = values.iter().map(|_| rng.usize(..100)).collect();
        let mut plan = Plan::new(&graph);
        let arena = plan.place(8, |node| sizes[node]);

        // Each node signs its place. Whoever reads it later must still find the signature whole.
        let mut memory = vec![usize::MAX; arena];
        for (index, node) in graph.nodes().iter().enumerate() {
            assert!(
                plan.range(index).start.is_multiple_of(8)
                    && plan.range(index).len() == sizes[index]
            );
            memory[plan.range(index)].fill(index);
            for input in node.op.inputs() {
                assert!(
                    memory[plan.range(input.node)].iter().all(|&signature| signature == input.node)
                );
            }
        }
    }
}

#[test]
fn a_chain_of_any_length_needs_room_for_two_values() {
    let mut g = Builder::default();
    let input = g.input(1);
    (0..50).fold(input, |x, _| g.activate(x, Activation::Relu));
    assert_eq!(Plan::new(&g.finish().unwrap()).place(1, |_| 10), 20);
}
