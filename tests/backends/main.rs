//! Runs the same checks on every backend, instruction set and compute type.
//!
//! A target that this machine lacks is reported as ignored. Paths are relative to the repository's
//! root, so the compiled test also runs from there on a machine without Rust.

mod amd;
mod awq;
mod parakeet;
mod speakers;
mod stacks;
mod translation;
mod unloading;
mod whisper;

use std::num::NonZeroUsize;

use amd::Rig;
use latimer_backend_cpu::{Gemm, InstructionSet, Settings};
use latimer_engine_core::backend::{Backend, ComputeType};
use latimer_engine_core::reference::Reference;
use latimer_engine_core::{Error, Result, conformance};
use libtest_mimic::{Arguments, Trial};

#[derive(Clone, Copy)]
enum Processor {
    Reference,
    Cpu(InstructionSet),
    Cuda,
    StandIn(Rig),
}

#[derive(Clone, Copy)]
struct Target {
    processor: Processor,
    compute_type: ComputeType,
}

impl Target {
    fn all() -> Vec<Self> {
        use ComputeType::{
            Bfloat16, Float16, Float32, Int4, Int4Bfloat16, Int4Float16, Int8, Int8Bfloat16,
            Int8Float16, Int16,
        };
        let cpus = InstructionSet::ALL
            .iter()
            .flat_map(|&set| [Float32, Int8].map(|kind| (Processor::Cpu(set), kind)));
        let others = [
            (Processor::Cpu(InstructionSet::best()), Int16),
            (Processor::Cpu(InstructionSet::best()), Int4),
            (Processor::Cuda, Float32),
            (Processor::Cuda, Float16),
            (Processor::Cuda, Bfloat16),
            (Processor::Cuda, Int8Float16),
            (Processor::Cuda, Int8Bfloat16),
            (Processor::Cuda, Int4Float16),
            (Processor::Cuda, Int4Bfloat16),
            (Processor::Reference, Float32),
        ];
        cpus.chain(others)
            .chain(Rig::all().map(|(rig, kind)| (Processor::StandIn(rig), kind)))
            .map(|(processor, compute_type)| Self { processor, compute_type })
            .collect()
    }

    /// The fixtures' models are so narrow that 8 bits change their answers, and `bfloat16` has no more.
    fn keeps_answers(self) -> bool {
        matches!(
            self.compute_type,
            ComputeType::Float32 | ComputeType::Float16 | ComputeType::Int16
        )
    }

    /// The one stand-in that runs more models than the others.
    fn is_main_stand_in(self) -> bool {
        let first = Rig::all().into_iter().find(|&(_, kind)| kind == ComputeType::Float32);
        let processor = first.map(|(rig, _)| Processor::StandIn(rig));
        processor.is_some_and(|processor| {
            self.name() == Self { processor, compute_type: ComputeType::Float32 }.name()
        })
    }

    fn name(self) -> String {
        let processor = match self.processor {
            Processor::Reference => "reference".into(),
            Processor::Cpu(set) => format!("cpu::{set}"),
            Processor::Cuda => "cuda".into(),
            Processor::StandIn(rig) => format!("stand_in::{rig}"),
        };
        format!("{processor}::{}", self.compute_type)
    }

    /// An odd number of threads divides nothing evenly.
    fn try_open(self) -> Result<Box<dyn Backend>> {
        match self.processor {
            Processor::Reference => Ok(Box::new(Reference::new(self.compute_type))),
            Processor::Cpu(set) => {
                let (compute_type, threads) = (self.compute_type, NonZeroUsize::new(3).unwrap());
                latimer_backend_cpu::open(Settings {
                    set,
                    gemm: Gemm::Builtin,
                    compute_type,
                    threads,
                })
            }
            Processor::Cuda => latimer_backend_hip::open(
                latimer_backend_hip::Vendor::Nvidia,
                &latimer_backend_hip::Settings {
                    poisons_memory: true,
                    ..latimer_backend_hip::Settings::new(self.compute_type)
                },
            ),
            Processor::StandIn(rig) => rig.open(self.compute_type),
        }
    }

    /// Whether this machine lacks it. The stand-ins' own trials know that for themselves.
    fn is_absent(self) -> bool {
        !matches!(self.processor, Processor::StandIn(_))
            && matches!(self.try_open(), Err(Error::Unavailable(_)))
    }

    fn open(self) -> Box<dyn Backend> {
        self.try_open().unwrap()
    }
}

/// Collects the trials of one target.
struct Trials<'a> {
    target: Target,
    absent: bool,
    all: &'a mut Vec<Trial>,
}

impl Trials<'_> {
    fn add(&mut self, name: &str, check: impl FnOnce(Target) + Send + 'static) {
        let target = self.target;
        let name = format!("{}::{name}", target.name());
        self.all.push(match target.processor {
            Processor::StandIn(rig) => {
                latimer_stand_ins::trial(name, move || rig.site(), move || check(target))
            }
            _ => Trial::test(name, move || {
                check(target);
                Ok(())
            })
            .with_ignored_flag(self.absent),
        });
    }
}

fn every_op_agrees_with_the_reference(target: Target) {
    let mut backend = target.open();
    let selects = !matches!(target.processor, Processor::StandIn(rig) if !rig.whole_suite);
    let failures = conformance::run(&mut *backend)
        .take_while(|outcome| selects || !outcome.name.starts_with("select"))
        .filter(|outcome| outcome.result.is_err());
    let failures: Vec<String> = failures.map(|outcome| outcome.to_string()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    if let Processor::StandIn(rig) = target.processor {
        rig.assert_covered(target.compute_type);
    }
}

fn main() -> std::process::ExitCode {
    let mut all = vec![unloading::trial()];
    for target in Target::all() {
        let mut trials = Trials { target, absent: target.is_absent(), all: &mut all };
        // For the reference itself, this shows that fusing a graph changes nothing.
        trials.add("every_op_agrees_with_the_reference", every_op_agrees_with_the_reference);
        whisper::add(&mut trials);
        translation::add(&mut trials);
        stacks::add(&mut trials);
        awq::add(&mut trials);
        parakeet::add(&mut trials);
        speakers::add(&mut trials);
    }
    libtest_mimic::run(&Arguments::from_args(), all).exit_code()
}
