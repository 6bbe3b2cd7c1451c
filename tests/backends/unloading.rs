//! Whether a model gives back all of an NVIDIA card's memory.

use latimer_backend_hip::{Settings, Vendor};
use latimer_engine_core::backend::{ComputeType, StateSpec};
use latimer_engine_core::graph::{Heads, KvShape};
use libtest_mimic::Trial;

use crate::{Processor, Target, whisper};

const CARD: Target = Target { processor: Processor::Cuda, compute_type: ComputeType::Float16 };

/// It needs the card to itself, so it runs only when asked for.
pub(crate) fn trial() -> Trial {
    let check = || {
        a_hundred_times_leaks_nothing();
        Ok(())
    };
    Trial::test("unloading::a_hundred_times_leaks_nothing", check).with_ignored_flag(true)
}

fn a_hundred_times_leaks_nothing() {
    // This one keeps the context alive, whose end would otherwise hide any leak.
    let _first = CARD.open();
    let cycle = || whisper::agrees_with_transformers(CARD, "hf-80", "hf-80", 0.0);
    cycle();
    let before = free_mebibytes();
    (0..100).for_each(|_| cycle());
    let after = free_mebibytes();
    println!("{before} MiB were free before, and {after} MiB after");
    assert!(before > 0 && after >= before);
}

/// Fills the card, down to the driver's pages of 2 MiB.
fn free_mebibytes() -> usize {
    let settings = Settings::new(CARD.compute_type);
    let mut backend = latimer_backend_hip::open(Vendor::Nvidia, &settings).unwrap();
    // A slot is 1 KiB.
    let kv = KvShape::new(1, Heads { count: 1, dim: 256 });
    let fill = |size: usize| {
        let pool = StateSpec::KvCache { slots: size << 10, kv };
        size * std::iter::from_fn(|| backend.allocate(pool).ok()).count()
    };
    [1024, 32, 2].map(fill).iter().sum()
}
