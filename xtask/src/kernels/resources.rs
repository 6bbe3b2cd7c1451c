//! The registers and memory that kernels take.

use super::code_object::Kernel;
use super::compilation::ComputeType;

const HEADINGS: [&str; 5] = ["VGPRs", "SGPRs", "spills", "scratch", "LDS"];
/// The matrix and attention kernels, where nearly all of the time goes, start with these.
const HOT: [&str; 6] = ["gemm_", "gemv_", "attend_", "merge_parts", "depthwise", "transduce"];

/// A line for each kernel, with its compute types side by side.
pub(super) fn table(kernels: &[Vec<Kernel>; 3]) -> String {
    let line = |name: &str, types: [String; 3]| format!("  {name:<18}{}\n", types.join("  "));
    let cells = |cells: [String; 5]| cells.map(|cell| format!("{cell:>8}")).concat();
    let figures = |kernel: &Kernel| {
        let Kernel { vector_registers, scalar_registers, scratch_bytes, shared_bytes, .. } =
            *kernel;
        let spills = kernel.vector_spills + kernel.scalar_spills;
        let figures = [vector_registers, scalar_registers, spills, scratch_bytes, shared_bytes];
        cells(figures.map(|figure| figure.to_string()))
    };
    let mut table = line("", ComputeType::ALL.map(|it| format!("{:>40}", it.name())));
    table += &line("kernel", [(); 3].map(|()| cells(HEADINGS.map(String::from))));
    for (index, first) in kernels[0].iter().enumerate() {
        table += &line(&first.name, kernels.each_ref().map(|of_type| figures(&of_type[index])));
    }
    table
}

pub(super) fn is_hot(kernel: &str) -> bool {
    HOT.iter().any(|start| kernel.starts_with(start))
}

/// Whether `kernel` is a matrix or attention kernel that does not fit its registers.
pub(super) fn spills_at_a_cost(kernel: &Kernel) -> bool {
    is_hot(&kernel.name) && kernel.vector_spills + kernel.scalar_spills + kernel.scratch_bytes > 0
}

#[cfg(test)]
mod tests {
    use super::{Kernel, spills_at_a_cost};

    #[test]
    fn any_kind_of_spill_counts_in_matrix_and_attention_kernels_alone() {
        let named = |name: &str| Kernel { name: name.into(), ..Kernel::default() };
        assert!(!spills_at_a_cost(&named("gemv_8")));
        assert!(spills_at_a_cost(&Kernel { vector_spills: 1, ..named("gemv_8") }));
        assert!(spills_at_a_cost(&Kernel { scalar_spills: 1, ..named("attend_general") }));
        assert!(spills_at_a_cost(&Kernel { scratch_bytes: 16, ..named("gemm_tiles_64") }));
        assert!(!spills_at_a_cost(&Kernel { scalar_spills: 1, ..named("select_tokens") }));
    }
}
