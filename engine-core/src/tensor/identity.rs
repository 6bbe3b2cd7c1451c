//! Recognises a tensor from one process to the next without reading it, for caches.

use std::fs::Metadata;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;

use super::{Bytes, Element, Part, Tensor};

/// The places at which a file is read, to tell it from another with its path, size and time.
const SAMPLES: usize = 16;
const SAMPLE_BYTES: usize = 256;

/// The file that a tensor comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// Changes with the file.
    pub digest: u64,
    /// The file's size.
    pub bytes: usize,
}

impl Origin {
    /// A file in the hub's cache is named by its SHA-256. Any other is known by its path and time.
    pub(super) fn of(path: &Path, metadata: &Metadata, content: &[u8]) -> Self {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let is_hash =
            |name: &&str| name.len() == 64 && name.bytes().all(|it| it.is_ascii_hexdigit());
        let hash = path.file_name().and_then(|name| name.to_str()).filter(is_hash);
        let place = hash.is_none().then(|| (&path, metadata.modified().ok()));
        let parts = content.chunks(content.len().div_ceil(SAMPLES).max(1));
        let samples = Vec::from_iter(parts.map(|it| &it[it.len().saturating_sub(SAMPLE_BYTES)..]));
        Self { digest: digest((hash, place, samples)), bytes: content.len() }
    }
}

/// It may change with the version of Rust, which merely causes a miss.
fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Tensor {
    /// The tensor of `shape` that `compute` makes of the values of `sources`, when it is first read.
    /// `formula` tells it from every other that has those sources and that shape.
    pub fn derived<const N: usize>(
        formula: &str,
        sources: [&Self; N],
        shape: &[usize],
        compute: impl FnOnce([Vec<f32>; N]) -> Vec<f32> + Send + 'static,
    ) -> Self {
        let known = sources.iter().map(|source| source.identity()).collect::<Option<Vec<_>>>();
        let identity = known.and_then(|all| Some((all.first()?.0, digest((formula, shape, all)))));
        let (sources, len) = (sources.map(Self::clone), shape.iter().product::<usize>());
        let bytes = Bytes::lazy(len * size_of::<f32>(), identity, move || {
            let values = compute(sources.each_ref().map(Self::to_vec));
            sources.iter().for_each(Self::evict);
            assert_eq!(values.len(), len, "a derived tensor must fill its shape");
            Element::F32.encode(&values)
        });
        let rows = if shape.len() < 2 { 1 } else { shape[0] };
        let part =
            Part { bytes, element: Element::F32, rows, by_columns: false, scales: None, awq: None };
        Self { shape: shape.to_vec(), parts: vec![part] }
    }

    /// The file of its first row, and a digest that only an equal tensor has. One that was made in
    /// memory has neither.
    pub fn identity(&self) -> Option<(Origin, u64)> {
        let of_part = |Part { bytes, element, rows, by_columns, scales, awq }: &Part| {
            let awq = awq.as_ref().map(|it| {
                (it.zeros.identity(), it.scales.identity(), it.layout, it.group, it.first)
            });
            let scales = scales.as_deref().map(bytemuck::cast_slice::<_, u32>);
            let (origin, place) = bytes.identity()?;
            Some((origin, digest((place, *element as u8, rows, by_columns, scales, awq))))
        };
        let parts = self.parts.iter().map(of_part).collect::<Option<Vec<_>>>()?;
        Some((parts[0].0, digest((&self.shape, parts))))
    }
}
