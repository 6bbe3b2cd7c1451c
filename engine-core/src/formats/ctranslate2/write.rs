//! Writes the latest version, a row at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{ELEMENTS, VERSIONS};
use crate::tensor::{Element, Tensor};
use crate::{Error, Result};

/// The largest magnitude in a 16-bit matrix. CTranslate2 needs the other bits for its sums.
const INT16_RANGE: f32 = 1024.0;

/// Writes a `model.bin` in which each of `variables` is stored as the element that goes with it.
///
/// A matrix that is stored as integers is quantised, but one of AWQ that is stored as `I32` keeps
/// its groups. A tensor that has several names is stored once, under the first.
pub fn write_model_bin(
    path: &Path,
    spec: &str,
    revision: u32,
    variables: &BTreeMap<String, (Tensor, Element)>,
) -> Result<()> {
    let (mut stored, mut aliases) = (Vec::<(&str, &Tensor, Element)>::new(), Vec::new());
    for (name, (tensor, element)) in variables {
        let same = |(_, other, kind): &&(_, &Tensor, _)| {
            kind == element && other.is(tensor) && !is_packed(tensor, *kind)
        };
        match stored.iter().find(same) {
            Some(&(original, ..)) => aliases.push([name, original]),
            None => stored.push((name, tensor, *element)),
        }
    }
    let scales = stored.iter().filter(|(_, tensor, element)| is_quantised(tensor, *element));
    let packed = stored.iter().filter(|(_, tensor, element)| is_packed(tensor, *element));

    let write = || {
        let mut file = Writer(BufWriter::with_capacity(1 << 20, File::create(path)?));
        file.count(*VERSIONS.end() as usize)?;
        file.string(spec)?;
        file.count(revision as usize)?;
        file.count(stored.len() + scales.count() + 2 * packed.count())?;
        for &(name, tensor, element) in &stored {
            let named = |error: io::Error| io::Error::other(format!("at {name}: {error}"));
            file.tensor(name, tensor, element).map_err(named)?;
            tensor.evict();
        }
        file.count(aliases.len())?;
        aliases.as_flattened().iter().try_for_each(|name| file.string(name))?;
        file.0.into_inner()?.sync_all()
    };
    write().map_err(|error| Error::model(path, error))
}

fn is_quantised(tensor: &Tensor, element: Element) -> bool {
    tensor.shape().len() > 1 && matches!(element, Element::I8 | Element::I16)
}

fn is_packed(tensor: &Tensor, element: Element) -> bool {
    tensor.has_awq() && element == Element::I32
}

/// What takes the largest of `magnitudes` to `range`.
fn scale(range: f32, magnitudes: impl Iterator<Item = f32>) -> f32 {
    let scale = range / magnitudes.fold(0.0, f32::max);
    if scale.is_finite() { scale } else { 1.0 }
}

struct Writer(BufWriter<File>);

impl Writer {
    /// An 8-bit matrix has a scale for each row, and a 16-bit one has a single scale.
    fn tensor(&mut self, name: &str, tensor: &Tensor, element: Element) -> io::Result<()> {
        if is_packed(tensor, element) {
            return self.awq(name, tensor);
        }
        let quantised = is_quantised(tensor, element);
        let (mut row, mut scales) = (vec![0.0; tensor.cols()], Vec::new());
        if quantised && element == Element::I16 {
            let largest = (0..tensor.rows()).map(|index| {
                tensor.read_row(index, &mut row);
                row.iter().map(|value| value.abs()).fold(0.0, f32::max)
            });
            scales.push(scale(INT16_RANGE, largest));
        }

        self.header(name, tensor.shape(), element)?;
        for index in 0..tensor.rows() {
            tensor.read_row(index, &mut row);
            if quantised && element == Element::I8 {
                scales.push(scale(i8::MAX.into(), row.iter().map(|value| value.abs())));
            }
            if let Some(scale) = scales.last() {
                row.iter_mut().for_each(|value| *value *= scale);
            }
            self.0.write_all(&element.encode(&row))?;
        }
        if quantised {
            let shape: &[usize] = if element == Element::I8 { &[scales.len()] } else { &[] };
            self.header(&format!("{name}_scale"), shape, Element::F32)?;
            self.0.write_all(&Element::F32.encode(&scales))?;
        }
        Ok(())
    }

    fn awq(&mut self, name: &str, tensor: &Tensor) -> io::Result<()> {
        let parts = tensor.to_awq().ok_or_else(|| io::Error::other("AWQ cannot pack its rows"))?;
        let kinds = [("", Element::I32), ("_zero", Element::I32), ("_scale", Element::F16)];
        parts.iter().zip(kinds).try_for_each(|((shape, bytes), (suffix, element))| {
            self.header(&format!("{name}{suffix}"), shape, element)?;
            self.0.write_all(bytes)
        })
    }

    fn header(&mut self, name: &str, shape: &[usize], element: Element) -> io::Result<()> {
        let id = ELEMENTS.iter().take_while(|&&other| other != element).count();
        self.string(name)?;
        self.0.write_all(&[narrow(shape.len())?])?;
        shape.iter().try_for_each(|&dim| self.count(dim))?;
        self.0.write_all(&[narrow(id)?])?;
        self.count(shape.iter().product::<usize>() * element.size())
    }

    fn string(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(&u16::to_le_bytes(narrow(text.len() + 1)?))?;
        write!(self.0, "{text}\0")
    }

    fn count(&mut self, count: usize) -> io::Result<()> {
        self.0.write_all(&u32::to_le_bytes(narrow(count)?))
    }
}

fn narrow<T: TryFrom<usize>>(size: usize) -> io::Result<T> {
    let large = || format!("a size of {size} is too large for the format; quantise the model");
    size.try_into().map_err(|_| io::Error::other(large()))
}
