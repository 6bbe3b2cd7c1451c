//! The kernels' sources and names, and the constants that the host shares with them.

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
/// A block must be whole waves on every card.
pub(crate) const WIDEST_WAVE: usize = 64;
/// `GENERAL_THREADS`: the general attention kernel has a thread for each column of a head.
pub(crate) const MAX_HEAD_DIM: usize = 256;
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
pub(crate) const SOURCES: [Source; 34] = sources![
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
    reduce,
    rope,
    scatter,
    select,
    transducer,
    unfold,
    view
];

/// The options that every compiler needs for [`SOURCES`].
pub(crate) fn options(precision: Precision) -> [String; 2] {
    let real = match precision {
        Precision::F32 => "FLOAT32",
        Precision::F16 => "FLOAT16",
        Precision::Bf16 => "BFLOAT16",
    };
    ["-std=c++17".into(), format!("-DLATIMER_REAL=LATIMER_{real}")]
}

macro_rules! kernels {
    ($($kernel:ident = $name:literal,)+) => {
        /// An entry point of the module.
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Kernel {
            $($kernel,)+
        }

        impl Kernel {
            /// Each kernel's symbol, in the order of the variants.
            pub(crate) const NAMES: &[&std::ffi::CStr] = &[$($name,)+];
        }
    };
}

kernels! {
    AttendAlone64 = c"attend_alone_64",
    AttendAlone128 = c"attend_alone_128",
    AttendGeneral = c"attend_general",
    AttendGroups64 = c"attend_groups_64",
    AttendGroups128 = c"attend_groups_128",
    AttendRelative = c"attend_relative",
    AttendTiles64 = c"attend_tiles_64",
    AttendTiles128 = c"attend_tiles_128",
    Depthwise = c"depthwise",
    Dequantise = c"dequantise",
    FinishMatmul = c"finish_matmul",
    Gather = c"gather",
    MeanColumns = c"mean_columns",
    MergeParts = c"merge_parts",
    NormColumns = c"norm_columns",
    NormOctets = c"norm_octets",
    NormRows = c"norm_rows",
    Pointwise = c"pointwise",
    Gemv1 = c"gemv_1",
    Gemv2 = c"gemv_2",
    Gemv4 = c"gemv_4",
    Gemv5 = c"gemv_5",
    Gemv8 = c"gemv_8",
    GemmInt816x16 = c"gemm_int8_16x16",
    GemmInt832x16 = c"gemm_int8_32x16",
    GemmInt832x32 = c"gemm_int8_32x32",
    GemmInt848x16 = c"gemm_int8_48x16",
    GemmInt848x32 = c"gemm_int8_48x32",
    GemmSplit16x16 = c"gemm_split_16x16",
    GemmSplit32x32 = c"gemm_split_32x32",
    GemmSplit48x32 = c"gemm_split_48x32",
    GemmTiles32 = c"gemm_tiles_32",
    GemmTiles64 = c"gemm_tiles_64",
    GemmTiles128 = c"gemm_tiles_128",
    Rotate = c"rotate",
    SelectTokens = c"select_tokens",
    Store = c"store",
    Transduce = c"transduce",
    Unfold = c"unfold",
    WriteCache = c"write_cache",
}

impl Kernel {
    /// Its line in `arguments.txt`, without the name.
    pub(crate) fn listed_layout(self) -> Option<&'static str> {
        let name = Self::NAMES[self as usize].to_str().ok()?;
        let mut lines = include_str!("../kernels/arguments.txt").lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }
}

#[cfg(test)]
mod tests {
    use super::SOURCES;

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
