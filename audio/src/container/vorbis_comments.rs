//! Looks up a field among Vorbis comments, which Opus and FLAC share.

use crate::codec::Codec;
use crate::fields::little_endian;
use crate::layout::Layout;

/// How many bytes are searched. Only pictures make comments longer.
pub(super) const SEARCH_LEN: usize = 64 * 1024;

/// The value of `name` anywhere in `bytes`, since each codec frames its comments differently.
pub(super) fn find<'a>(bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    (4..bytes.len().min(SEARCH_LEN)).find_map(|start| {
        let len = usize::try_from(little_endian(&bytes[start - 4..start])).ok()?;
        let (key, rest) = bytes[start..].get(..len)?.split_at_checked(name.len())?;
        rest.strip_prefix(b"=").filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))
    })
}

/// Overrides FLAC's standard layout with its channel mask comment (RFC 9639, section 8.6.2).
pub(super) fn apply_channel_mask(codec: &mut Codec, bytes: &[u8]) {
    let mask = || {
        let mask = str::from_utf8(find(bytes, "WAVEFORMATEXTENSIBLE_CHANNEL_MASK")?).ok()?;
        u64::from_str_radix(mask.to_lowercase().strip_prefix("0x")?, 16).ok()
    };
    if let Codec::Flac(_, layout) = codec {
        *layout = mask().map(Layout::from_wav_mask).or(*layout);
    }
}
