//! Latimer's development chores, run as `cargo xtask COMMAND`.

#![forbid(unsafe_code)]

mod agreement;
mod bench;
mod build;
mod ci;
mod clients;
mod decoding;
mod dist;
mod eval;
mod fixtures;
mod fuzz;
mod kernels;
mod libraries;
mod live;
mod machine;
mod model;
mod neon;
mod no_speech;
mod parakeet;
mod parity;
mod peers;
mod process;
mod protocol;
mod python;
mod references;
mod soak;
mod speakers;
mod spills;
mod summaries;
mod timings;
mod wheel;
mod windows;
mod word_errors;
mod worker;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Latimer's development chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Compare a Whisper's text and word times with faster-whisper's
    Agreement(agreement::Options),
    /// Score latimer align on joined recordings
    Alignment(speakers::Options),
    /// Time Latimer and its peers in turn
    Bench(bench::Options),
    /// Build the commands, with GPU kernels embedded
    Build(build::Options),
    /// Run every check but the tests
    Ci,
    /// Test the server with the Wyoming, OpenAI and LibreTranslate clients, and a browser
    Clients(clients::Options),
    /// Build a release: the archive and the wheel, with every GPU's kernels
    Dist(dist::Options),
    /// Compare faster-whisper on the Python package with itself on CTranslate2
    DropIn(wheel::Comparison),
    /// Measure the word error rate on a folder of recordings, or look for text where there is no speech
    Eval(eval::Options),
    /// Regenerate the sample and the test fixtures
    Fixtures(fixtures::Options),
    /// Fuzz one of the parsers, starting from the fixtures
    Fuzz(fuzz::Options),
    /// Compile the GPU kernels for AMD cards, and check the code objects
    Kernels(kernels::Options),
    /// Install MKL and oneDNN, and run the conformance suite on each
    Libraries,
    /// Feed recordings to a live session at their own pace, and score its accuracy and delay
    Live(live::Options),
    /// Run the conformance suite on Arm's instruction sets, under QEMU
    Neon,
    /// Check Parakeet's real weights: its known failures, its text and its speed
    Parakeet(parakeet::Options),
    /// Compare ct2-translator with CTranslate2 on random inputs and options
    Parity(parity::Options),
    /// Run a server under a cap on memory, with greedy and ordinary requests mixed
    Soak(soak::Options),
    /// Print the folder of a speaker model to test with
    SpeakerModel,
    /// Score the speakers' labels, and time them
    Speakers(speakers::Options),
    /// Check that the CPU kernels' inner loops keep their sums in registers
    Spills(spills::Options),
    /// Compare a summariser's text with Transformers', before and after converting it
    Summaries(summaries::Options),
    /// Build the Python package's wheel, and test it
    Wheel(wheel::Options),
    /// Build for Windows, and run the tests or the latimer command under Wine
    Windows(windows::Options),
}

fn main() -> ExitCode {
    let outcome = match Chore::parse() {
        Chore::Agreement(options) => agreement::run(&options),
        Chore::Alignment(options) => speakers::score_alignment(&options),
        Chore::Bench(options) => bench::run(&options),
        Chore::Build(options) => build::run(&options),
        Chore::Ci => ci::run(),
        Chore::Clients(options) => clients::run(&options),
        Chore::Dist(options) => dist::run(&options),
        Chore::DropIn(options) => wheel::compare(&options),
        Chore::Eval(options) => eval::run(&options),
        Chore::Fixtures(options) => fixtures::run(&options),
        Chore::Fuzz(options) => fuzz::run(&options),
        Chore::Kernels(options) => kernels::run(&options),
        Chore::Libraries => libraries::run(),
        Chore::Live(options) => live::run(&options),
        Chore::Neon => neon::run(),
        Chore::Parakeet(options) => parakeet::run(&options),
        Chore::Parity(options) => parity::run(&options),
        Chore::Soak(options) => soak::run(&options),
        Chore::SpeakerModel => speakers::model().map(|folder| println!("{}", folder.display())),
        Chore::Speakers(options) => speakers::score_speakers(&options),
        Chore::Spills(options) => spills::run(&options),
        Chore::Summaries(options) => summaries::run(&options),
        Chore::Wheel(options) => wheel::run(&options),
        Chore::Windows(options) => windows::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
