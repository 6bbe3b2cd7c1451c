//! Compiles the kernels as host code: once for each distinct text that the architectures and the
//! compute types preprocess them to.

use std::fmt::Write;
use std::{env, fs, path, thread};

use anyhow::{Context, Result};

use crate::clang::{Clang, run};

const ARCHITECTURES: &str = "gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1031 gfx1032 \
                             gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 \
                             gfx1200 gfx1201";

/// Each build takes some seconds, so only one card of each wave width has `bfloat16`, and one
/// without matrix instructions.
const WITH_BFLOAT16: [&str; 3] = ["gfx942", "gfx1031", "gfx1100"];

/// What `KERNEL` expands to, before and after its thread count.
const MARK: [&str; 2] = ["[[clang::annotate(\"kernel\",", ")]] void"];

/// A misaligned access faults on a GPU, so it traps here too.
const FLAGS: &str = "-c -std=c++17 -O2 -march=x86-64-v3 -fPIC -fno-exceptions -fno-rtti \
                     -fno-math-errno -fno-strict-aliasing -fno-unroll-loops -Wno-psabi \
                     -fsanitize=alignment -fsanitize-trap=alignment";

/// Links the builds in, and returns an expression for the executor's `TARGETS`.
pub(crate) fn build(clang: &Clang) -> Result<String> {
    let (mut texts, mut targets) = (Vec::new(), String::new());
    for architecture in ARCHITECTURES.split_whitespace() {
        let bfloat16 = WITH_BFLOAT16.contains(&architecture).then_some("bfloat16");
        for real in ["float32", "float16"].into_iter().chain(bfloat16) {
            let text = preprocess(clang, architecture, real)?;
            let index = texts.iter().position(|other| *other == text).unwrap_or(texts.len());
            if index == texts.len() {
                texts.push(text);
            }
            writeln!(targets, "({architecture:?}, {real:?}, &stand_in_build_{index}),")?;
        }
    }

    let jobs: usize = env::var("NUM_JOBS")?.parse()?;
    thread::scope(|scope| {
        let share = |job| {
            let mut own = texts.iter().enumerate().skip(job).step_by(jobs);
            own.try_for_each(|(index, text)| compile(clang, index, text))
        };
        let workers: Vec<_> = (0..jobs).map(|job| scope.spawn(move || share(job))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;
    let objects = (0..texts.len()).map(|index| clang.out.join(format!("build_{index}.o")));
    cc::Build::new().objects(objects).try_compile("stand_in_kernels")?;

    let statics = (0..texts.len()).map(|i| format!("safe static stand_in_build_{i}: Build;"));
    Ok(format!("{{ unsafe extern \"C\" {{ {} }} &[{targets}] }}", String::from_iter(statics)))
}

/// An expression for the name and the text of each file of the kernels.
pub(crate) fn sources() -> Result<String> {
    let mut list = String::new();
    for entry in fs::read_dir("../kernels")? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), path::absolute(entry.path())?);
        if path.extension().is_some_and(|extension| extension == "hip") {
            writeln!(list, "({name:?}, include_str!({path:?})),")?;
        }
    }
    Ok(format!("&[{list}]"))
}

fn preprocess(clang: &Clang, architecture: &str, real: &str) -> Result<String> {
    let generation = &architecture[3..architecture.len() - 2];
    let flags = format!(
        "-E -P -std=c++17 -Wno-builtin-macro-redefined -D__AMDGCN__ -D__{architecture}__ \
         -D__GFX{generation}__ -DLATIMER_REAL=LATIMER_{}",
        real.to_uppercase()
    );
    run(clang.command(&flags).arg(path::absolute("host/module.cpp")?))
}

fn compile(clang: &Clang, index: usize, text: &str) -> Result<()> {
    let mut table = String::new();
    for marked in text.split(MARK[0]).skip(1) {
        let (threads, rest) = marked.split_once(MARK[1]).context("a kernel's mark has no end")?;
        let name = rest.split_once('(').context("a kernel has no parameters")?.0.trim();
        writeln!(table, "stand_in::describe<{name}>({name:?}, {threads}),")?;
    }
    // An ELF linker names the bounds of any section.
    let section = format!("stand_in_shared_{index}");
    let (placement, bounds) = if clang.is_for_windows() {
        (String::new(), "nullptr, nullptr".into())
    } else {
        let bounds = format!("__start_{section}, __stop_{section}");
        let declared = format!("extern \"C\" char __start_{section}[], __stop_{section}[];");
        (format!("{declared}\n#pragma clang section bss=\"{section}\""), bounds)
    };
    let source = format!(
        "{placement}\n{text}\n\
         using namespace latimer;\n\
         constexpr stand_in::Kernel KERNELS[] = {{\n{table}}};\n\
         extern \"C\" const stand_in::Build stand_in_build_{index} = \
         {{KERNELS, sizeof KERNELS / sizeof *KERNELS, {bounds}}};\n"
    );
    let file = format!("build_{index}.cpp");
    fs::write(clang.out.join(&file), source)?;
    run(clang.command(FLAGS).arg(file)).map(drop)
}
