//! Holds the matmul and attention kernels to the figures in `budget.tsv`. CI has no AMD card to
//! time, so it looks for a slowdown in the compiled code.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, ensure};

use super::compilation::Compilation;
use super::compiler::SOURCES;
use super::listing::{Counts, Figures, figures};
use super::resources::is_hot;
use crate::workspace;

pub(super) const ARCHITECTURES: &str = "gfx942,gfx1030,gfx1100,gfx1151,gfx1201";
/// The version of clang whose figures the budget has.
const CLANG: u32 = 22;
const HEADINGS: [&str; 7] = ["waves", "LDS", "matrix", "global", "lds", "waits", "slow"];

type Row = [u32; HEADINGS.len()];

/// Prints the figures of `listings`. Then it writes them if it is to `update` the budget, and
/// otherwise fails if any is worse.
pub(super) fn check(listings: &[Compilation], update: bool) -> Result<()> {
    let mut table = format!("target\tkernel\t{}\n", HEADINGS.join("\t"));
    for unit in listings {
        for kernel in figures(&unit.text()?).into_iter().filter(|it| is_hot(&it.kernel)) {
            let Figures { kernel, waves, lds_bytes, main_loop } = kernel;
            let Counts { matrix, global, lds, waits, slow } = main_loop;
            let row = [waves, lds_bytes, matrix, global, lds, waits, slow].map(|it| it.to_string());
            table += &format!("{}\t{kernel}\t{}\n", unit.architecture, row.join("\t"));
        }
    }
    print!("\nIn float16, with the instructions of each main loop\n{table}");
    if listings.iter().any(|unit| unit.compiler.clang_version() != Some(CLANG)) {
        ensure!(!update, "the budget is for clang {CLANG}");
        println!("skipped: the comparison with the budget, which is for clang {CLANG}");
        return Ok(());
    }
    let path = workspace::root().join(SOURCES).join("budget.tsv");
    if update {
        return Ok(fs::write(path, table)?);
    }
    let budget = fs::read_to_string(&path).context("cannot read the kernels' budget")?;
    let excesses = excesses(&table, &budget)?;
    ensure!(
        excesses.is_empty(),
        "these kernels are over budget; mend them, or run `cargo xtask kernels --update-budget`:\n{}",
        excesses.join("\n")
    );
    Ok(())
}

/// A line for each figure of `table` that is worse than in `budget`.
fn excesses(table: &str, budget: &str) -> Result<Vec<String>> {
    let budget: HashMap<_, _> = rows(budget)?.into_iter().collect();
    let mut excesses = Vec::new();
    for (name, row) in rows(table)? {
        let Some(allowed) = budget.get(&name) else {
            excesses.push(format!("{name} has no budget"));
            continue;
        };
        for (heading, (now, before)) in HEADINGS.iter().zip(row.iter().zip(allowed)) {
            // With fewer matrix instructions in a turn, the rest weigh more.
            let is_worse =
                if matches!(*heading, "waves" | "matrix") { now < before } else { now > before };
            excesses.extend(is_worse.then(|| format!("{name}: {heading} {now}, against {before}")));
        }
    }
    Ok(excesses)
}

fn rows(table: &str) -> Result<Vec<(String, Row)>> {
    let row = |line: &str| {
        let cells = Vec::from_iter(line.split('\t'));
        let (name, numbers) = cells.split_at_checked(2)?;
        let numbers: Option<Vec<u32>> = numbers.iter().map(|cell| cell.parse().ok()).collect();
        Some((name.join(" "), numbers?.try_into().ok()?))
    };
    let lines = table.lines().skip(1);
    lines.map(|line| row(line).with_context(|| format!("{line:?} is no row of a budget"))).collect()
}

#[cfg(test)]
mod tests {
    use super::excesses;

    #[test]
    fn fewer_waves_more_waits_and_a_new_kernel_are_over_budget_and_gains_are_not() {
        let table = |rows: &str| format!("headings\n{}", rows.replace(' ', "\t"));
        let budget = table("gfx942 gemm 4 512 8 2 6 3 0");
        assert!(excesses(&table("gfx942 gemm 5 256 8 2 6 2 0"), &budget).unwrap().is_empty());
        let worse = table("gfx942 gemm 3 512 8 2 6 4 0\ngfx942 gemv 4 0 0 1 0 1 0");
        assert_eq!(
            excesses(&worse, &budget).unwrap(),
            [
                "gfx942 gemm: waves 3, against 4",
                "gfx942 gemm: waits 4, against 3",
                "gfx942 gemv has no budget"
            ]
        );
    }
}
