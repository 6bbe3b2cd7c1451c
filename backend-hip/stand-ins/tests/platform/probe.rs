//! Small uses of a backend whose results are plain to see.

use latimer_backend_hip::{Blas, Convolution, Graphs, Settings, Vendor};
use latimer_engine_core::backend::{Backend, Batch, ComputeType, Input, Role, Sequence};
use latimer_engine_core::graph::{Builder, ConvShape, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};
use latimer_stand_ins::{Card, Flaw, Machine, Rocm, Site};

/// Graphs are forced on, which spares each test the time of checking them.
pub(crate) const AUTO: Settings =
    Settings { graphs: Graphs::On, ..Settings::new(ComputeType::Float16) };
pub(crate) const BUILTIN: Settings = Settings { blas: Blas::Builtin, ..AUTO };
pub(crate) const VENDOR: Settings = Settings { blas: Blas::Vendor, ..AUTO };
pub(crate) const MIOPEN: Settings = Settings { convolution: Convolution::Miopen, ..AUTO };

/// A whole ROCm 7, and a card that all of it supports.
pub(crate) fn usual_site() -> Site {
    Site::new(Rocm::V7, Machine::with(&["gfx1100"]))
}

/// The same, after a `change` to the card.
pub(crate) fn site_with(change: impl FnOnce(&mut Card)) -> Site {
    let mut site = usual_site();
    change(&mut site.machine.cards[0]);
    site
}

pub(crate) fn flawed(flaw: Flaw) -> Site {
    site_with(|card| card.flaw = Some(flaw))
}

pub(crate) fn open(settings: Settings) -> Result<Box<dyn Backend>> {
    latimer_backend_hip::open(Vendor::Amd, &settings)
}

/// Opens a card and checks that it computes.
pub(crate) fn works(settings: Settings) {
    exercise(&mut *open(settings).unwrap()).unwrap();
}

/// Checks that opening fails with one line that has each of `parts`.
#[track_caller]
pub(crate) fn is_refused(settings: Settings, parts: &[&str]) {
    match open(settings).map(drop) {
        Err(Error::Unavailable(message)) => assert_says(&message, parts),
        other => panic!("{other:?} instead of a refusal"),
    }
}

#[track_caller]
pub(crate) fn assert_says(message: &str, parts: &[&str]) {
    let whole = !message.contains('\n') && parts.iter().all(|part| message.contains(part));
    assert!(whole, "{message:?} is not one line with all of {parts:?}");
}

/// A convolution and a large matmul, and then a small one often enough for it to be replayed.
/// Wrong numbers panic.
pub(crate) fn exercise(backend: &mut dyn Backend) -> Result<()> {
    multiply(backend, Role::Filter, &[20])?;
    multiply(backend, Role::Matrix, &[20, 2, 2, 2])
}

/// Multiplies by a matrix of twos with 8 columns, once for each count of `rows`.
pub(crate) fn multiply(backend: &mut dyn Backend, role: Role, rows: &[usize]) -> Result<()> {
    let twos = Tensor::from_values(&[8, 8], &[2.0; 64]).unwrap();
    let twos = Weight::load(backend, "twos", role, &twos)?;
    let mut graph = Builder::default();
    let x = graph.input(8);
    let y = match role {
        Role::Filter => graph.conv1d(x, &twos, ConvShape { taps: 1, stride: 1, padding: 0 }, 1),
        _ => graph.linear(x, &twos),
    };
    graph.output(y);
    let program = backend.compile(graph.finish()?)?;

    for (&rows, value) in rows.iter().zip(1u8..) {
        let features = vec![f32::from(value); rows * 8];
        let sequences = vec![Sequence::new(Input::Features(&features))];
        let outputs = backend.run(program, &Batch { sequences, ..Batch::default() })?;
        assert!(outputs.values == [vec![16.0 * f32::from(value); rows * 8]], "wrong numbers");
    }
    Ok(())
}
