//! What `torch.save` writes: a pickle that describes each tensor as a view of a storage, and the
//! storages' bytes.
//!
//! Since PyTorch 1.6 they are the uncompressed members of a ZIP archive. Before that they followed
//! each other: three pickles of preamble, the tensors' pickle, a pickle that lists the storages,
//! and then each storage after a `u64` count of its elements.

mod pickle;
mod state;
mod view;

use std::collections::HashMap;
use std::path::Path;

use zip::{CompressionMethod, ZipArchive};

use pickle::{MALFORMED, Pickle};
use state::State;

use super::cursor::{Cursor, TRUNCATED};
use super::{Checkpoint, wrong_file};
use crate::tensor::Bytes;
use crate::{Error, Result};

/// The long integer that the older format begins with, after the pickle's protocol.
const MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// Adds the floating-point tensors of the file at `path` to `checkpoint`.
pub(super) fn read(path: &Path, checkpoint: &mut Checkpoint) -> Result<()> {
    let bytes = Bytes::map(path)?;
    let result = if bytes.starts_with(b"PK\x03\x04") {
        read_archive(&bytes, checkpoint)
    } else if bytes.windows(MAGIC.len()).take(16).any(|window| window == MAGIC) {
        read_sequence(&bytes, checkpoint)
    } else if let Some(error) = wrong_file::identify(path, &bytes, "a PyTorch checkpoint") {
        return Err(error);
    } else {
        Err("this is not a model file: a PyTorch checkpoint was expected".into())
    };
    result.map_err(|reason| Error::model(path, reason))
}

fn read_archive(bytes: &Bytes, checkpoint: &mut Checkpoint) -> Result<(), String> {
    let members = members(bytes)?;
    let missing = "this is not a model file: it is a ZIP archive, but not a PyTorch checkpoint";
    let index = members.get("data.pkl").ok_or(missing)?;
    if members.get("byteorder").is_some_and(|order| **order != *b"little") {
        return Err("its byteorder is not little-endian; save it as safetensors".into());
    }
    let state = State::new(Pickle::parse(&mut Cursor::new(index))?)?;
    state.tensors(|key| members.get(&format!("data/{key}")), bytes.len(), checkpoint)
}

/// Each member's bytes, by its path within the archive's one folder.
fn members(bytes: &Bytes) -> Result<HashMap<String, Bytes>, String> {
    let mut archive = ZipArchive::new(std::io::Cursor::new(&**bytes)).map_err(|_| TRUNCATED)?;
    let mut members = HashMap::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(|_| TRUNCATED)?;
        let name = String::from_utf8_lossy(member.name_raw());
        if member.compression() != CompressionMethod::Stored {
            return Err(format!("{name:?} is compressed, which PyTorch never does; save it again"));
        }
        let data = member.data_start().and_then(|start| {
            let end = start.checked_add(member.compressed_size())?;
            bytes.slice(start.try_into().ok()?..end.try_into().ok()?)
        });
        let within = name.split_once('/').map_or(&*name, |(_, within)| within);
        members.insert(within.to_owned(), data.ok_or(TRUNCATED)?);
    }
    Ok(members)
}

fn read_sequence(bytes: &Bytes, checkpoint: &mut Checkpoint) -> Result<(), String> {
    let file = &mut Cursor::new(bytes);
    for _preamble in 0..3 {
        Pickle::parse(file)?;
    }
    let state = State::new(Pickle::parse(file)?)?;
    let (keys, sizes) = (Pickle::parse(file)?, state.element_sizes()?);
    let mut storages = HashMap::new();
    for &key in keys.sequence(keys.root)? {
        let key = keys.name(key)?;
        let count = usize::try_from(u64::from_le_bytes(file.array()?)).map_err(|_| TRUNCATED)?;
        storages.insert(key, file.take(count.saturating_mul(*sizes.get(key).ok_or(MALFORMED)?))?);
    }
    state.tensors(|key| storages.get(key), bytes.len(), checkpoint)
}
