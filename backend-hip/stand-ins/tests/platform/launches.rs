//! How large ops are launched: in slices that trip no watchdog, and with the tile that a card chose.

use latimer_engine_core::backend::{Batch, Input, Role, Sequence};
use latimer_engine_core::graph::{Attention, Builder, Heads, Keys, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_stand_ins::{
    Card, Child, Event, Flaw, Journal, inject_flaw, trial, trial_of_processes,
};
use libtest_mimic::Trial;

use crate::probe::{BUILTIN, open, site_with};

const UNITS: i32 = 2;
/// A compute unit of RDNA 3 does 256 in a cycle. These are a tenth of that, at 1 GHz.
const MULTIPLY_ADDS_IN_A_SECOND: u64 = UNITS as u64 * 25_600_000_000;

pub(crate) fn trials() -> Vec<Trial> {
    let site = || site_with(|card| *card = Card { compute_units: UNITS, ..Card::new("gfx1103") });
    vec![
        trial("no_launch_takes_a_small_gpu_a_quarter_of_a_second", site, large_layers),
        trial_of_processes("a_card_times_each_tile_once_and_keeps_its_choice", tunes, large_matmul),
    ]
}

fn tunes(child: Child) {
    let site = site_with(|card| card.compute_units = 8);
    let launches = |tile: &str| {
        let is_own = |event: &&Event| matches!(event, Event::Launched(name, _) if name == tile);
        site.journal().0.iter().filter(is_own).count()
    };
    let tiles = ["gemm_tiles_64x128", "gemm_tiles_128x128", "gemm_tiles_128x256"];
    child.run(&site);
    let first = tiles.map(launches);
    child.run(&site);
    let second = tiles.map(launches);
    let chosen = first.iter().position(|count| Some(count) == first.iter().max());
    assert!(first.iter().all(|&count| count > 1), "{first:?}");
    assert_eq!(second, std::array::from_fn(|tile| first[tile] + usize::from(Some(tile) == chosen)));
}

fn large_matmul() {
    let (rows, inputs, outputs) = (2048, 256, 2048);
    let mut backend = open(BUILTIN).unwrap();
    let weight = Tensor::from_values(&[outputs, inputs], &vec![0.0; outputs * inputs]).unwrap();
    let weight = Weight::load(&mut *backend, "weight", Role::Matrix, &weight).unwrap();
    let mut graph = Builder::default();
    let x = graph.input(inputs);
    let y = graph.linear(x, &weight);
    graph.output(y.split(8).0);
    let program = backend.compile(graph.finish().unwrap()).unwrap();

    inject_flaw(Flaw::RunsFirstBlock);
    let features = vec![0.0; rows * inputs];
    let sequences = vec![Sequence::new(Input::Features(&features))];
    backend.run(program, &Batch { sequences, ..Batch::default() }).unwrap();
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
