//! What a user of the crate sees, on files that the tests build and on those that FFmpeg encoded.

mod channels;
mod containers;
mod damage;
mod encodings;
mod indexes;
mod memory;
mod mutations;
mod pipes;
mod recordings;
mod refusals;
mod resampling;
mod surround;
mod symphonia;
mod timing;
mod tracks;
mod warnings;
