//! Code objects, which only say what they were compiled for. The code itself is already linked in.

use std::fs;

use crate::libraries::In;
use crate::{Card, Machine};

const FORMATS: [&str; 3] = ["float32", "float16", "bfloat16"];

/// What the stand-in for hipRTC makes. It gives its wave width in MessagePack, as a real one does.
pub(crate) fn made_up(architecture: &str, real: &str) -> Vec<u8> {
    let heading = format!("stand-in code for {architecture}, in {real}\0");
    [heading.as_bytes(), b"\xaf.wavefront_size", &[Card::new(architecture).wave() as u8]].concat()
}

/// The format of `image`'s numbers, if it is a whole code object for `architecture`.
pub(super) fn recognise(
    image: In<u8>,
    architecture: &str,
    machine: &Machine,
) -> Option<&'static str> {
    let is_real = |compute_type: &str| {
        let folder = machine.code_objects.as_ref().map(|folder| folder.join(architecture));
        let bytes =
            folder.and_then(|folder| fs::read(folder.join(format!("{compute_type}.co"))).ok());
        bytes.is_some_and(|bytes| image.starts_with(&bytes))
    };
    FORMATS
        .into_iter()
        .find(|real| image.starts_with(&made_up(architecture, real)) || is_real(real))
}
