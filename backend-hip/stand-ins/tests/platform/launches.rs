//! The work of one launch, on a card so small that a long one would trip Windows' watchdog.

use latimer_engine_core::backend::{Batch, Input, Role, Sequence};
use latimer_engine_core::graph::{Attention, Builder, Heads, Keys, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_stand_ins::{Card, Event, Flaw, Journal, inject_flaw, trial};
use libtest_mimic::Trial;

use crate::probe::{BUILTIN, open, site_with};

const UNITS: i32 = 2;
/// A compute unit of RDNA 3 does 256 in a cycle. These are a tenth of that, at 1 GHz.
const MULTIPLY_ADDS_IN_A_SECOND: u64 = UNITS as u64 * 25_600_000_000;

pub(crate) fn trials() -> Vec<Trial> {
    let site = || site_with(|card| *card = Card { compute_units: UNITS, ..Card::new("gfx1103") });
    vec![trial("no_launch_takes_a_small_gpu_a_quarter_of_a_second", site, large_layers)]
}

/// Attention and a matmul of Whisper large-v3, on four windows.
fn large_layers() {
    let (width, hidden, windows, rows) = (1280, 5120, 4, 1500);
    let mut backend = open(BUILTIN).unwrap();
    assert_eq!(backend.capabilities().batch_rows, rows, "more would be no faster");
    let weight = Tensor::from_values(&[hidden, width], &vec![0.0; hidden * width]).unwrap();
    let weight = Weight::load(&mut *backend, "weight", Role::Matrix, &weight).unwrap();
    let mut graph = Builder::default();
    let (x, heads) = (graph.input(width), Heads { count: 20, dim: 64 });
    let x = graph.attention(x, Keys::Inline { k: x, v: x }, Attention::new(heads));
    let y = graph.linear(x, &weight);
    graph.output(y.split(8).0);
    let program = backend.compile(graph.finish().unwrap()).unwrap();

    inject_flaw(Flaw::RunsFirstBlock);
    let features = vec![0.0; rows * width];
    let sequences = vec![Sequence::new(Input::Features(&features)); windows];
    backend.run(program, &Batch { sequences, ..Batch::default() }).unwrap();

    let journal = Journal::current();
    for (kernel, in_row) in [("attend", 2 * rows * width), ("gemm", width * hidden)] {
        let launches = Vec::from_iter(journal.0.iter().filter_map(|event| match event {
            Event::Launched(name, work) if name.starts_with(kernel) => Some(*work),
            _ => None,
        }));
        let (total, longest) = (launches.iter().sum::<u64>(), *launches.iter().max().unwrap());
        assert!(total >= (windows * rows * in_row) as u64, "{kernel}: {launches:?}");
        assert!(longest <= MULTIPLY_ADDS_IN_A_SECOND / 4, "{kernel}: {launches:?}");
    }
}
