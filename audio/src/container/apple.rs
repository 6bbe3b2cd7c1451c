//! The FourCC codes of codecs, which AIFC, CAF, QuickTime and MP4 share.

use crate::ErrorKind;
use crate::codec::Sample;
use crate::fields::{Endian, printable};

/// The samples that `name` stands for. `bits` and `order` serve where it leaves them open.
pub(super) fn sample(name: &[u8], bits: u64, order: Endian) -> Result<Sample, ErrorKind> {
    Ok(match &name.to_ascii_lowercase()[..] {
        b"raw " if bits <= 8 => Sample::Unsigned8,
        b"none" | b"twos" | b"raw " | b"ipcm" => Sample::Signed(bits, order),
        b"sowt" => Sample::Signed(bits, Endian::Little),
        b"in24" => Sample::Signed(24, order),
        b"in32" => Sample::Signed(32, order),
        b"fpcm" => Sample::Float(bits, order),
        b"fl32" => Sample::Float(32, order),
        b"fl64" => Sample::Float(64, order),
        b"alaw" => Sample::ALaw,
        b"ulaw" => Sample::MuLaw,
        b"ima4" => Sample::AppleAdpcm,
        other => return Err(unsupported(other, name)),
    })
}

fn unsupported(lowercase: &[u8], name: &[u8]) -> ErrorKind {
    ErrorKind::unsupported_codec(match lowercase {
        b"enca" | b"drms" | b"aavd" => return ErrorKind::Unsupported("encrypted audio".to_owned()),
        b"ac-3" | b"sac3" => "AC-3",
        b"ec-3" => "E-AC-3",
        b"ac-4" => "AC-4",
        b"samr" => "AMR",
        b"sawb" => "AMR-WB",
        b"apac" => "Apple Positional Audio",
        b"mlpa" => "TrueHD",
        b"ilbc" => "iLBC",
        b"agsm" | b"gsm " => "GSM 6.10",
        b"mac3" | b"mac6" => "MACE",
        b"qdm2" | b"qdmc" => "QDesign",
        [b'd', b't', b's', _] => "DTS",
        _ => return ErrorKind::unsupported_codec(format!("'{}'", printable(name))),
    })
}
