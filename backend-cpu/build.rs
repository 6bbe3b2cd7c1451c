//! With the feature `onednn`, compiles the bridge to that library and links it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "onednn")]
    bridge_to_onednn();
}

/// The library is under `DNNLROOT`, or else wherever the compiler looks by itself.
#[cfg(feature = "onednn")]
fn bridge_to_onednn() {
    let mut build = cxx_build::bridge("src/library/onednn.rs");
    if let Some(root) = std::env::var_os("DNNLROOT").map(std::path::PathBuf::from) {
        build.include(root.join("include"));
        println!("cargo::rustc-link-search=native={}", root.join("lib").display());
    }
    build.file("src/library/onednn.cpp").std("c++17").compile("latimer-onednn");
    println!("cargo::rustc-link-lib=dylib=dnnl");
    println!("cargo::rerun-if-env-changed=DNNLROOT");
    for extension in ["rs", "h", "cpp"] {
        println!("cargo::rerun-if-changed=src/library/onednn.{extension}");
    }
}
