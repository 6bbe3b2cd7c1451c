//! The choice of what runs the CPU's large matrix products.

use crate::names::named;

/// What runs the CPU's large matrix products. Latimer's kernels always run the small ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CpuGemm {
    /// The one that has been measured to be fastest, of those in this build.
    #[default]
    Auto,
    /// Latimer's kernels.
    Builtin,
    /// Intel's oneMKL. It is an error without the feature `mkl`.
    Mkl,
    /// oneDNN, which also runs convolutions. It is an error without the feature `onednn`.
    OneDnn,
}

named!(CpuGemm, "provider of products", {
    Auto => "auto", Builtin => "builtin", Mkl => "mkl", OneDnn => "onednn",
});
