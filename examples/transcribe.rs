//! Prints a recording's segments with their times.
//!
//! `cargo run --release --example transcribe -- [FILE] [MODEL]`

use latimer::{TranscribeOptions, Transcriber};

fn main() -> latimer::Result<()> {
    let mut arguments = std::env::args();
    let file = arguments
        .nth(1)
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/speech.flac").into());
    let model = Transcriber::load(arguments.next().unwrap_or("tiny".into()))?;

    for segment in model.start(file, &TranscribeOptions::default())? {
        let segment = segment?;
        println!("{:6.2} to {:6.2}{}", segment.start, segment.end, segment.text);
    }
    Ok(())
}
