//! `cargo xtask spills`: checks that the CPU kernels' inner loops keep their sums in registers.
//!
//! A spill slows a kernel by a fifth or more, and fails no test. This reads the release build's
//! assembly, so it covers instruction sets that the machine lacks.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};

use crate::{process, workspace};

/// Each kernel, and the parts of a function's name that tell it.
const KERNELS: [(&str, &[&str]); 7] = [
    ("float matmul", &["matmul::float::multiply"]),
    ("int16 matmul", &["Int16Panels", "::multiply"]),
    ("int8 matmul", &["Int8Panels", "::sweep"]),
    ("int4 matmul", &["Int4Panels", "::sweep"]),
    ("float attention", &["attention::wide::Wide"]),
    ("int8 scores", &["Int8Attention", "::score"]),
    ("int8 values", &["Int8Attention", "::mix"]),
];
/// The types of the instruction sets. Float kernels are compiled only for those with `false`.
const SETS: [&str; 3] = ["Avx2", "Avx512", "Neon"];
const INTEGER_PRODUCTS: [&str; 5] = ["vpmaddubsw", "vpmaddwd", "vpdp", "sdot", "smull"];
const FLOAT_PRODUCTS: [&str; 2] = ["vfmadd231ps", "fmla"];
/// A basic block with fewer products is no register tile's loop.
const HOT: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Another architecture, such as aarch64-unknown-linux-gnu
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

/// The instructions of one basic block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Block {
    instructions: usize,
    products: usize,
    /// Stores of vectors to the stack, up to the last product.
    spills: usize,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let listing = workspace::kept("assembly");
    fs::create_dir_all(&listing)?;
    let listing =
        listing.join(options.target.as_deref().unwrap_or("host")).with_added_extension("s");
    let mut build =
        workspace::cargo("rustc --locked --release --package latimer-backend-cpu --lib");
    build.args(options.target.iter().flat_map(|target| ["--target", target]));
    build
        .args(["--", "-Csymbol-mangling-version=v0"])
        .arg(format!("--emit=asm={}", listing.display()));
    process::run(&mut build)?;

    let mut found = BTreeMap::<_, Vec<Block>>::new();
    for function in fs::read_to_string(listing)?.split("\n_R").skip(1) {
        let (symbol, code) = function.split_once(':').unwrap_or_default();
        let name = format!("{:#}", rustc_demangle::demangle(&format!("_R{symbol}")));
        let kernel = KERNELS.iter().find(|(_, parts)| parts.iter().all(|part| name.contains(part)));
        let mut sets = SETS.iter().flat_map(|set| [false, true].map(|dot| format!("{set}<{dot}>")));
        if let (Some((kernel, _)), Some(set)) = (kernel, sets.find(|set| name.contains(set))) {
            let products: &[_] =
                if kernel.starts_with("float") { &FLOAT_PRODUCTS } else { &INTEGER_PRODUCTS };
            found.entry((*kernel, set)).or_default().extend(hot_blocks(code, products));
        }
    }

    println!("| Kernel | Set | Products in its largest loop | Instructions | Spills in any |");
    println!("|{}", " --- |".repeat(5));
    let mut faults = Vec::new();
    for ((kernel, set), blocks) in &found {
        let largest = blocks.iter().max_by_key(|it| (it.products, it.instructions));
        let Block { products, instructions, .. } = largest.copied().unwrap_or_default();
        let spills = blocks.iter().map(|block| block.spills).max().unwrap_or(0);
        println!("| {kernel} | {set} | {products} | {instructions} | {spills} |");
        if spills > 0 || products == 0 {
            faults.push(format!("{kernel} on {set}"));
        }
    }
    let missing =
        KERNELS.iter().filter(|(name, _)| !found.keys().any(|(kernel, _)| kernel == name));
    faults.extend(missing.map(|(name, _)| format!("{name} on any set")));
    ensure!(faults.is_empty(), "these spill, or their loops were not found: {}", faults.join(", "));
    Ok(())
}

/// The blocks of `code` that have many instructions which start with one of `products`.
fn hot_blocks(code: &str, products: &[&str]) -> Vec<Block> {
    let (mut blocks, mut block, mut stores) = (Vec::new(), Block::default(), 0);
    for line in code.lines() {
        let instruction = line.trim().trim_start_matches("{vex}").trim();
        let (name, operands) =
            instruction.split_once(char::is_whitespace).unwrap_or((instruction, ""));
        let is_branch =
            ["j", "b.", "cb", "tb", "ret"].iter().any(|it| name.starts_with(it)) || name == "b";
        if is_branch || name.ends_with(':') {
            blocks.push(std::mem::take(&mut block));
            stores = 0;
        } else if name.starts_with(char::is_alphabetic) {
            block.instructions += 1;
            stores += usize::from(stores_vector_to_stack(name, operands.trim()));
            if products.iter().any(|product| name.starts_with(product)) {
                (block.products, block.spills) = (block.products + 1, stores);
            }
        }
    }
    blocks.retain(|block| block.products >= HOT);
    blocks
}

fn stores_vector_to_stack(name: &str, operands: &str) -> bool {
    let on_x86 =
        name.starts_with("vmov") && ["(%rsp)", "(%rbp)"].iter().any(|it| operands.ends_with(it));
    let on_arm = name.starts_with("st") && ["[sp", "[x29"].iter().any(|it| operands.contains(it));
    on_x86 && ["%ymm", "%zmm"].iter().any(|it| operands.starts_with(it))
        || on_arm && operands.starts_with('q')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_to_the_stack_among_products_is_a_spill_and_one_elsewhere_is_not() {
        for (product, spill, other, branch) in [
            (
                "{vex}\tvpdpbusd\t%ymm1, %ymm2, %ymm3",
                "vmovdqa\t%ymm3, 96(%rsp)",
                "vmovdqa\t96(%rsp), %ymm3",
                "jne\t.L1",
            ),
            (
                "sdot\tv0.4s, v1.16b, v2.16b",
                "str\tq0, [sp, #16]",
                "str\tx8, [sp, #16]",
                "b.ne\t.L1",
            ),
        ] {
            let four = format!("\t{product}\n").repeat(4);
            let code = |middle| {
                format!("\t{spill}\n.L1:\n{four}\t{middle}\n{four}\t{branch}\n\t{spill}\n\tret\n")
            };
            for (middle, spills) in [(spill, 1), (other, 0)] {
                let expected = Block { instructions: 9, products: 8, spills };
                assert_eq!(hot_blocks(&code(middle), &INTEGER_PRODUCTS), [expected]);
            }
        }
    }
}
