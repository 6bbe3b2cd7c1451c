//! Reads clang's assembly for what decides a kernel's speed: its occupancy and its main loop.

use std::collections::HashMap;

/// A kernel's figures. The counts are of instructions as they are written, not as they run.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Figures {
    pub kernel: String,
    /// That fit on a SIMD, by registers and LDS.
    pub waves: u32,
    pub lds_bytes: u32,
    /// Of the outermost loop with most matrix instructions, or else with most loads.
    pub main_loop: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    /// WMMA, MFMA and dot products.
    pub matrix: u32,
    pub global: u32,
    pub lds: u32,
    /// Waits for memory, and barriers.
    pub waits: u32,
    /// Flat accesses and `ds_bpermute`, which have quicker alternatives.
    pub slow: u32,
}

impl Counts {
    fn add(&mut self, instruction: &str) {
        let is = |starts: &[&str]| u32::from(starts.iter().any(|it| instruction.starts_with(it)));
        self.matrix += is(&["v_wmma", "v_mfma", "v_dot2"]);
        self.global += is(&["global_load", "global_store", "flat_", "scratch_"]);
        self.lds += is(&["ds_"]);
        self.waits += is(&["s_waitcnt", "s_wait_load", "s_wait_ds", "s_wait_store", "s_barrier"]);
        self.slow += is(&["flat_", "ds_bpermute"]);
    }
}

/// Those of each kernel in `assembly`, in order.
pub(super) fn figures(assembly: &str) -> Vec<Figures> {
    let functions = assembly.split("; -- Begin function ").skip(1);
    let of_function = |text: &str| {
        let number = |label: &str| word_after(text, label)?.parse().ok();
        Some(Figures {
            kernel: word_after(text, "")?.into(),
            waves: number("; Occupancy:")?,
            lds_bytes: number("; LDSByteSize:")?,
            main_loop: main_loop(text.split(".Lfunc_end").next()?),
        })
    };
    functions.filter_map(of_function).collect()
}

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.split_once(label)?.1.split_whitespace().next()
}

/// Clang's comment on a block names its innermost loop, and that on a loop's header its parents.
fn main_loop(function: &str) -> Counts {
    let mut outermost = HashMap::new();
    let mut blocks: Vec<(Option<&str>, Vec<&str>)> = Vec::new();
    for line in function.lines() {
        let label = line.strip_prefix(".L").and_then(|rest| Some(rest.split_once(':')?.0));
        if label.is_some() || line.starts_with("; %bb.") {
            let header = label.filter(|_| line.contains("Loop Header") || line.contains("Parent"));
            outermost.extend(header.map(|it| (it, word_after(line, "Parent Loop").unwrap_or(it))));
            blocks.push((header.or_else(|| word_after(line, "Header=")), Vec::new()));
        } else if let Some((_, instructions)) = blocks.last_mut() {
            instructions.push(line.trim_start());
        }
    }
    let mut loops = HashMap::<&str, Counts>::new();
    for (header, instructions) in blocks {
        if let Some(header) = header.and_then(|header| outermost.get(header)) {
            let counts = loops.entry(header).or_default();
            instructions.iter().for_each(|instruction| counts.add(instruction));
        }
    }
    let merit = |it: &Counts| (it.matrix, it.global, it.lds, it.waits, it.slow);
    loops.into_values().max_by_key(merit).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASSEMBLY: &str = "\
\t.protected\tgemm ; -- Begin function gemm
; %bb.0:
\tglobal_load_b128 v[0:3], v0, s[0:1]
.LBB0_1: ;   in Loop: Header=BB0_2 Depth=1
\ts_barrier
.LBB0_2: ; =>This Loop Header: Depth=1
\tflat_load_b128 v[0:3], v[4:5]
.LBB0_3: ;   Parent Loop BB0_2 Depth=1
         ; =>  This Inner Loop Header: Depth=2
\tds_load_b128 v[0:3], v4
; %bb.4: ;   in Loop: Header=BB0_3 Depth=2
\ts_waitcnt lgkmcnt(0)
\tv_wmma_f32_16x16x16_f16 v[8:15], v[0:7], v[0:7], v[8:15]
.LBB0_5: ; =>This Inner Loop Header: Depth=1
\tglobal_load_b32 v0, v0, s[0:1]
\tglobal_store_b32 v0, v0, s[0:1]
.Lfunc_end0:
; LDSByteSize: 512 bytes/workgroup (compile time only)
; Occupancy: 7
";

    #[test]
    fn the_main_loop_is_counted_with_its_inner_loops_and_nothing_else() {
        let main_loop = Counts { matrix: 1, global: 1, lds: 1, waits: 2, slow: 1 };
        let expected = Figures { kernel: "gemm".into(), waves: 7, lds_bytes: 512, main_loop };
        assert_eq!(figures(ASSEMBLY), [expected]);
    }
}
