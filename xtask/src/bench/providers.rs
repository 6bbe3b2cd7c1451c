//! Latimer against itself, with each provider of large matmuls.

use anyhow::Result;

use super::{Options, outcome, speech};
use crate::decoding::COMPUTE_TYPES;
use crate::protocol::Setup;
use crate::worker::Program;

pub(super) fn run(options: &Options) -> Result<()> {
    let (decoding, file) = (&options.decoding, options.data_file(speech::CLIP)?);
    let mut contenders = Vec::new();
    for compute_type in COMPUTE_TYPES {
        for gemm in ["builtin", "mkl", "onednn"] {
            let setup = Setup {
                compute_type: compute_type.into(),
                gemm: Some(gemm.into()),
                ..decoding.speech(decoding.format, true)?
            };
            let mut contender = speech::warm(options, Program::latimer(&setup)?, &file)?;
            contender.name = format!("{gemm} {compute_type}");
            contenders.push(contender);
        }
    }
    let outcomes = outcome::take_turns(contenders, options.runs)?;
    println!("\nProviders, {}\n", decoding.speech(decoding.format, true)?);
    outcome::print_header(&[]);
    outcomes.iter().for_each(|outcome| outcome.print_row(&outcomes[0], &[]));
    Ok(())
}
