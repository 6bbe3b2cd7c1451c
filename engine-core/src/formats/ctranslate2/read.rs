//! Maps a file of any version.

use std::collections::BTreeMap;
use std::path::Path;

use super::{ELEMENTS, VERSIONS};
use crate::formats::cursor::Cursor;
use crate::formats::{Checkpoint, wrong_file};
use crate::tensor::{Bytes, Element, Tensor};
use crate::{Error, Result};

/// Real names have under a hundred.
const MAX_NAME_BYTES: u16 = 1024;

/// The contents of a `model.bin`.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModelBin {
    /// The version of the file's layout.
    pub binary_version: u32,
    /// The kind of model, such as `WhisperSpec`. Empty in version 1.
    pub spec: String,
    /// The version of that kind's variable names.
    pub revision: u32,
    /// Weights, with their quantisation undone unless it is AWQ, and scalar attributes.
    pub variables: Checkpoint,
}

/// Maps the `model.bin` at `path`.
pub fn read_model_bin(path: &Path) -> Result<ModelBin> {
    let bytes = Bytes::map(path)?;
    parse(&mut Cursor::new(&bytes), path).map_err(|reason| {
        wrong_file::identify(path, &bytes, "a CTranslate2 model")
            .unwrap_or_else(|| Error::model(path, reason))
    })
}

fn parse(file: &mut Cursor<'_>, path: &Path) -> Result<ModelBin, String> {
    let binary_version = file.u32()?;
    if !VERSIONS.contains(&binary_version) {
        return Err(match binary_version {
            7..100 => format!(
                "binary version {binary_version} is newer than the {} that Latimer reads",
                VERSIONS.end()
            ),
            _ => "this is not a model file: a CTranslate2 model was expected".into(),
        });
    }
    let (spec, revision) =
        if binary_version >= 2 { (file.string()?, file.u32()?) } else { (String::new(), 1) };

    let mut stored = BTreeMap::new();
    for _ in 0..file.u32()? {
        let name = file.string()?;
        let variable =
            file.variable(binary_version).map_err(|reason| format!("at {name:?}: {reason}"))?;
        stored.insert(name, variable);
    }

    let mut variables = Checkpoint::new(path);
    let is_scale = |name: &str| {
        let of = name.strip_suffix("_scale").and_then(|of| stored.get(of));
        of.is_some_and(|(element, _)| *element != Element::I32)
    };
    for (name, (element, tensor)) in stored.iter().filter(|(name, _)| !is_scale(name)) {
        let is_weight = tensor.shape().len() > 1;
        let scales = match (stored.get(&format!("{name}_scale")), element) {
            (Some((_, scales)), Element::I8 | Element::I16) if is_weight => Some(scales.to_vec()),
            // The first 16-bit models all had this scale, and did not store it.
            (None, Element::I16) if is_weight => Some(vec![1000.0]),
            (None, Element::I8) if is_weight => {
                return Err(format!("{name:?} is quantised in a way that Latimer does not read"));
            }
            _ => None,
        };
        let tensor =
            scales.map_or_else(|| Some(tensor.clone()), |scales| tensor.clone().scaled(scales));
        variables
            .insert(name, tensor.ok_or_else(|| format!("the scales of {name:?} do not fit it"))?);
    }

    for _ in 0..if binary_version >= 3 { file.u32()? } else { 0 } {
        let (alias, original) = (file.string()?, file.string()?);
        // Converters alias a weight's scales too, or leave that implied.
        for suffix in ["", "_scale", "_zero"] {
            if let Some(tensor) = variables.get(&format!("{original}{suffix}")).cloned() {
                variables.insert(format!("{alias}{suffix}"), tensor);
            }
        }
    }
    Ok(ModelBin { binary_version, spec, revision, variables })
}

impl Cursor<'_> {
    fn variable(&mut self, version: u32) -> Result<(Element, Tensor), String> {
        let rank = self.u8()?;
        let shape =
            (0..rank).map(|_| Ok(self.u32()? as usize)).collect::<Result<Vec<_>, String>>()?;
        let (kind, size) = (self.u8()?, self.u32()? as usize);
        let element = match version {
            // The first type of each size was the only one then.
            ..4 => ELEMENTS.iter().find(|element| element.size() == usize::from(kind)),
            _ => ELEMENTS.get(usize::from(kind)),
        };
        let element = *element.ok_or_else(|| format!("the type {kind} is unknown"))?;
        let data =
            self.take(if version >= 4 { size } else { size.saturating_mul(element.size()) })?;
        let tensor = Tensor::new(shape, element, data).ok_or("its shape and its size disagree")?;
        Ok((element, tensor))
    }

    fn string(&mut self) -> Result<String, String> {
        let len = self.u16()?;
        if len > MAX_NAME_BYTES {
            return Err(format!("it is damaged: a name is {len} bytes long"));
        }
        Ok(String::from_utf8_lossy(self.borrow(len.into())?).trim_end_matches('\0').to_owned())
    }
}
