//! The kernels' sources and names, and the constants that the host shares with them.

use std::ffi::CStr;

use latimer_engine_core::graph::Value;

use crate::precision::Precision;

/// `OCTET`: the numbers that a kernel moves at once. Rows are padded to a multiple of it.
pub(crate) const OCTET: usize = 8;
/// `NONE`: an absent index or offset.
pub(crate) const NONE: u32 = u32::MAX;
/// The largest row count, width or position. The sum of two still fits a kernel's 32 bits.
pub(crate) const MAX_INDEX: usize = i32::MAX as usize;
/// `GROUP_ROWS`: the most queries in a task of the `attend_groups` kernels.
pub(crate) const GROUP_ROWS: usize = 16;
/// `MAX_PARTS`: the most blocks that share out the keys of such a task.
pub(crate) const MAX_PARTS: usize = 8;
/// `QUANTISED_DIM`: the columns of a head in a cache of 8 bits.
pub(crate) const QUANTISED_DIM: usize = 64;
/// `QUANTISED_REALS`: the halves that those take with their scale.
pub(crate) const QUANTISED_REALS: usize = 36;
/// A block must be whole waves on every card.
pub(crate) const WIDEST_WAVE: usize = 64;
/// `GENERAL_DIM`: the most columns of a head that the general attention kernel has room for.
pub(crate) const MAX_HEAD_DIM: usize = 512;
/// `DELTA_KEYS`: the same for a key of linear attention.
pub(crate) const MAX_DELTA_KEY_DIM: usize = 128;
/// `TRANSDUCER_WIDTH`: the most units of an LSTM that the transducer's kernel has room for.
pub(crate) const MAX_LSTM_WIDTH: usize = 1024;
/// `LSTM_LAYERS`: the most layers that it has room for.
pub(crate) const MAX_LSTM_LAYERS: usize = 2;

/// Whether every row of `value` is whole, aligned octets.
pub(crate) fn is_in_octets(value: Value) -> bool {
    value.offset.is_multiple_of(OCTET) && value.width.is_multiple_of(OCTET)
}

/// A file of `kernels/`.
pub(crate) struct Source {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! sources {
    ($($stem:ident),+) => {
        [$(Source {
            name: concat!(stringify!($stem), ".hip"),
            text: include_str!(concat!("../kernels/", stringify!($stem), ".hip")),
        }),+]
    };
}

/// The translation unit, and then the files that it includes.
pub(crate) const SOURCES: [Source; 37] = sources![
    module,
    attention,
    attention_general,
    attention_lone,
    attention_panels,
    attention_relative,
    attention_share,
    attention_tiles,
    columns,
    depthwise,
    distribution,
    epilogue,
    fragment,
    fragment_mfma,
    fragment_mma,
    fragment_plain,
    fragment_wgmma,
    fragment_wmma,
    gather,
    gemm_pipelined,
    gemm_split,
    gemm_tiles,
    gemv,
    norm,
    numbers,
    panel,
    prelude,
    quantised,
    quantised_cache,
    recurrent,
    reduce,
    rope,
    scatter,
    select,
    transducer,
    unfold,
    view
];

/// The options that every compiler needs for one `unit` of [`SOURCES`].
pub(crate) fn options(precision: Precision, unit: Unit) -> Vec<String> {
    let real = match precision {
        Precision::F32 => "FLOAT32",
        Precision::F16 => "FLOAT16",
        Precision::Bf16 => "BFLOAT16",
    };
    let defines = [format!("REAL=LATIMER_{real}"), "UNIT".into(), format!("UNIT_{}", unit.0)];
    let defines = defines.map(|define| format!("-DLATIMER_{define}"));
    ["-std=c++17".into()].into_iter().chain(defines).collect()
}

/// Some kernels that are compiled together, by their name in the sources' `IN_UNIT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unit(&'static str);

macro_rules! kernels {
    ($($unit:literal => { $($kernel:ident = $name:literal,)+ })+) => {
        /// An entry point of the module.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kernel {
            $($($kernel,)+)+
        }

        impl Kernel {
            /// In the order of the variants.
            pub(crate) const ALL: &[Self] = &[$($(Self::$kernel,)+)+];

            /// Its symbol.
            pub(crate) fn name(self) -> &'static CStr {
                [$($($name,)+)+][self as usize]
            }

            pub(crate) fn unit(self) -> Unit {
                match self {
                    $($(Self::$kernel)|+ => Unit($unit),)+
                }
            }
        }
    };
}

kernels! {
    "CACHES" => {
        MergeParts = c"merge_parts",
        Rotate = c"rotate",
        Store = c"store",
        WriteCache = c"write_cache",
    }
    "CROSS_INT8" => {
        AttendGroupsInt8 = c"attend_groups_int8",
        QuantiseCache = c"quantise_cache",
    }
    "DEPTHWISE" => {
        Depthwise = c"depthwise",
    }
    "GEMV" => {
        Gemv1 = c"gemv_1",
        Gemv2 = c"gemv_2",
        Gemv4 = c"gemv_4",
        Gemv5 = c"gemv_5",
        Gemv8 = c"gemv_8",
    }
    "GENERAL" => {
        AttendGeneral = c"attend_general",
        AttendMerged = c"attend_merged",
    }
    "HIGH" => {
        GemmSplit48x32 = c"gemm_split_48x32",
    }
    "HIGH_INT8" => {
        GemmInt848x16 = c"gemm_int8_48x16",
        GemmInt848x32 = c"gemm_int8_48x32",
    }
    "LONG_128" => {
        AttendTiles128 = c"attend_tiles_128",
    }
    "LONG_64" => {
        AttendTiles64 = c"attend_tiles_64",
    }
    "LOW" => {
        GemmSplitLean = c"gemm_split_lean",
        GemmSplit8x16 = c"gemm_split_8x16",
    }
    "LOW_INT8" => {
        GemmInt8Lean = c"gemm_int8_lean",
        GemmInt88x16 = c"gemm_int8_8x16",
    }
    "NORMS" => {
        MeanColumns = c"mean_columns",
        NormColumns = c"norm_columns",
        NormOctets = c"norm_octets",
        NormRows = c"norm_rows",
        NormWaves = c"norm_waves",
    }
    "RECURRENT" => {
        CausalConv = c"causal_conv",
        DeltaRule = c"delta_rule",
    }
    "RELATIVE" => {
        AttendRelative = c"attend_relative",
    }
    "ROWS" => {
        Dequantise = c"dequantise",
        FinishMatmul = c"finish_matmul",
        Gather = c"gather",
        Pointwise = c"pointwise",
        Unfold = c"unfold",
    }
    "SELECT" => {
        SelectTokens = c"select_tokens",
    }
    "SPLIT" => {
        GemmSplit16x16 = c"gemm_split_16x16",
        GemmSplit32x32 = c"gemm_split_32x32",
    }
    "SPLIT_INT4" => {
        GemmInt4Lean = c"gemm_int4_lean",
        GemmInt416x16 = c"gemm_int4_16x16",
        GemmInt432x16 = c"gemm_int4_32x16",
    }
    "SPLIT_INT8" => {
        GemmInt816x16 = c"gemm_int8_16x16",
        GemmInt832x16 = c"gemm_int8_32x16",
        GemmInt832x32 = c"gemm_int8_32x32",
    }
    "SQUARE_TILES" => {
        GemmTiles32 = c"gemm_tiles_32",
        GemmTiles64 = c"gemm_tiles_64",
    }
    "STEP_128" => {
        AttendAlone128 = c"attend_alone_128",
        AttendGroups128 = c"attend_groups_128",
    }
    "STEP_64" => {
        AttendAlone64 = c"attend_alone_64",
        AttendGroups64 = c"attend_groups_64",
    }
    "TILES_128X128" => {
        GemmTiles128x128 = c"gemm_tiles_128x128",
    }
    "TILES_128X256" => {
        GemmTiles128x256 = c"gemm_tiles_128x256",
    }
    "TILES_64X128" => {
        GemmTiles64x128 = c"gemm_tiles_64x128",
    }
    "TRANSDUCER" => {
        Transduce = c"transduce",
    }
    "WIDE_HEADS" => {
        AttendAlone256 = c"attend_alone_256",
    }
}

impl Kernel {
    /// Its line in `arguments.txt`, without the name.
    pub(crate) fn listed_layout(self) -> Option<&'static str> {
        let name = self.name().to_str().ok()?;
        let mut lines = include_str!("../kernels/arguments.txt").lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }
}

#[cfg(test)]
mod tests {
    use super::{Kernel, SOURCES};

    #[test]
    fn the_sources_put_every_kernel_in_its_unit() {
        let sections = SOURCES.iter().flat_map(|source| source.text.split("#if IN_UNIT(").skip(1));
        let sections = Vec::from_iter(sections.filter_map(|section| section.split_once(')')));
        for kernel in Kernel::ALL {
            let defines = |text: &str| {
                let mut words =
                    text.split("#endif").next().unwrap().split([' ', '\n', '(', ')', ',']);
                words.any(|word| word.as_bytes() == kernel.name().to_bytes())
            };
            let units = sections.iter().filter(|(_, text)| defines(text)).map(|(unit, _)| *unit);
            assert_eq!(Vec::from_iter(units), [kernel.unit().0], "{kernel:?}");
        }
    }

    #[test]
    fn every_file_that_the_module_includes_is_embedded() {
        let [_module, headers @ ..] = &SOURCES;
        let lines = SOURCES.iter().flat_map(|source| source.text.lines());
        let includes = lines.filter_map(|line| line.strip_prefix("#include "));
        let mut included: Vec<&str> = includes.map(|name| name.trim_matches('"')).collect();
        included.sort_unstable();
        assert_eq!(included, headers.iter().map(|header| header.name).collect::<Vec<_>>());
    }
}
