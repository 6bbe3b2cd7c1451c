//! Tells whether a file in a folder is worth opening.

use std::fs::File;
use std::path::Path;

use crate::container;
use crate::input::Input;

const READABLE: &str = "3g2 3gp 3gpp aac adts aif aifc aiff bw64 bwf caf flac m4a m4b m4r m4v mka \
    mkv mov mp2 mp3 mp4 mpga oga ogg ogv opus qt qta rf64 w64 wav wave weba webm";
/// Without FFmpeg, an error that names the format is better than a recording left out in silence.
const THROUGH_FFMPEG: &str = "ac3 amr ape asf au avi awb ds2 dsf dss dts dv eac3 flv m2ts mpc mpeg mpg \
    mts mxf oma qcp ra rm rmvb shn spx tak thd tta vob voc wma wmv wtv wv";
/// Transcripts, and downloads that will get another name when they are complete.
const NEVER: &str = "json md srt tsv txt vtt crdownload download part partial";

/// Whether `path` has the extension of an audio or video file, in either case, and is not hidden,
/// as the `._` companions that macOS leaves on memory cards are.
///
/// This is for walking a folder. Reading goes by content alone.
pub fn is_named_like_a_recording(path: &Path) -> bool {
    let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !hidden && (ends_in(path, READABLE) || ends_in(path, THROUGH_FFMPEG))
}

/// Whether `path` is a file that starts like a recording, and is not named like a transcript or an
/// unfinished download. One in a format that is refused counts too. Only headers are read.
pub fn starts_like_a_recording(path: &Path) -> bool {
    // Opening a named pipe would wait for its other end.
    path.is_file()
        && !ends_in(path, NEVER)
        && File::open(path).is_ok_and(|file| container::probe(&mut Input::file(file)))
}

fn ends_in(path: &Path, extensions: &str) -> bool {
    path.extension()
        .is_some_and(|own| extensions.split(' ').any(|one| own.eq_ignore_ascii_case(one)))
}
