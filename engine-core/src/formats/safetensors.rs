//! Hugging Face's safetensors.

use std::path::Path;

use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::{Checkpoint, wrong_file};
use crate::tensor::{Bytes, Element, Tensor};
use crate::{Error, Result};

/// Adds the floating-point and AWQ tensors of the file at `path` to `checkpoint`.
pub(super) fn read(path: &Path, checkpoint: &mut Checkpoint) -> Result<()> {
    let bytes = Bytes::map(path)?;
    let (header, metadata) = SafeTensors::read_metadata(&bytes).map_err(|error| {
        wrong_file::identify(path, &bytes, "a safetensors file")
            .unwrap_or_else(|| Error::model(path, explain(&error)))
    })?;
    let data = size_of::<u64>() + header;
    for (name, info) in metadata.tensors() {
        let element = match info.dtype {
            Dtype::F32 => Element::F32,
            Dtype::F16 => Element::F16,
            Dtype::BF16 => Element::Bf16,
            Dtype::I32 if name.ends_with(".qweight") || name.ends_with(".qzeros") => Element::I32,
            // Position ids and masks, which older checkpoints hold. They are not weights.
            Dtype::I64 | Dtype::U8 | Dtype::BOOL => continue,
            other => {
                let reason =
                    format!("{name:?} is stored as {other}; only F32, F16 and BF16 are supported");
                return Err(Error::model(path, reason));
            }
        };
        let (start, end) = info.data_offsets;
        let tensor = bytes
            .slice(data + start..data + end)
            .and_then(|bytes| Tensor::new(info.shape.clone(), element, bytes));
        // What is left out here is empty, and will be reported as missing if the model needs it.
        if let Some(tensor) = tensor {
            checkpoint.insert(name, tensor);
        }
    }
    Ok(())
}

fn explain(error: &SafeTensorError) -> String {
    match error {
        SafeTensorError::MetadataIncompleteBuffer | SafeTensorError::InvalidHeaderLength => {
            "the file is truncated, or not the length that its header states; download it again"
                .into()
        }
        _ => format!(
            "this is not a model file: a safetensors file was expected ({})",
            error.to_string().escape_debug()
        ),
    }
}
