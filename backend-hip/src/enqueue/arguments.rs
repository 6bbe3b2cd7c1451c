//! Lays a kernel's arguments out as a C compiler does.

use crate::kernels::Kernel;
use crate::memory::{Format, Stored};
use crate::platform::{Address, Matrix};
use crate::precision::Precision;

/// A parameter list.
pub(super) struct Arguments {
    bytes: Vec<u8>,
    /// Each scalar's letter and offset, as in `arguments.txt`. Kept only with debug assertions.
    scalars: String,
}

impl Arguments {
    /// The bytes of a launch of `kernel`.
    pub(super) fn of(kernel: Kernel, arguments: &[&dyn Argument]) -> Vec<u8> {
        let packed = Self::pack(arguments);
        debug_assert_eq!(Some(&*packed.layout()), kernel.listed_layout(), "{kernel:?}");
        packed.bytes
    }

    fn pack(arguments: &[&dyn Argument]) -> Self {
        let mut packed = Self { bytes: Vec::with_capacity(256), scalars: String::new() };
        arguments.iter().for_each(|argument| argument.append_to(&mut packed));
        packed
    }

    fn layout(&self) -> String {
        format!("{}{}", self.bytes.len(), self.scalars)
    }

    /// Appends a struct that holds an address, and is therefore aligned and padded like one.
    pub(super) fn structure(&mut self, fields: &[&dyn Argument]) {
        self.align(size_of::<Address>());
        fields.iter().for_each(|field| field.append_to(self));
        self.align(size_of::<Address>());
    }

    fn scalar(&mut self, letter: char, bytes: &[u8]) {
        self.align(bytes.len());
        if cfg!(debug_assertions) {
            self.scalars += &format!(" {letter}{}", self.bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
    }

    fn align(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
    }
}

/// The host's side of one of the kernels' types.
pub(super) trait Argument {
    fn append_to(&self, arguments: &mut Arguments);
}

/// Any pointer.
impl Argument for Address {
    fn append_to(&self, arguments: &mut Arguments) {
        arguments.scalar('p', &self.0.to_le_bytes());
    }
}

/// A `u32`. Widths are checked against [`MAX_INDEX`](crate::kernels::MAX_INDEX) with the program,
/// and row counts with the tables.
impl Argument for usize {
    fn append_to(&self, arguments: &mut Arguments) {
        arguments.scalar('u', &(*self as u32).to_le_bytes());
    }
}

/// A `u32` that is zero or one.
impl Argument for bool {
    fn append_to(&self, arguments: &mut Arguments) {
        usize::from(*self).append_to(arguments);
    }
}

impl Argument for f32 {
    fn append_to(&self, arguments: &mut Arguments) {
        arguments.scalar('f', &self.to_le_bytes());
    }
}

/// A `View`.
impl Argument for Matrix {
    fn append_to(&self, arguments: &mut Arguments) {
        arguments.structure(&[&self.address, &self.stride, &(self.precision == Precision::F32)]);
    }
}

/// A `View` that may be absent.
impl Argument for Option<Matrix> {
    fn append_to(&self, arguments: &mut Arguments) {
        let absent = Matrix { address: Address::NULL, stride: 0, precision: Precision::F32 };
        self.unwrap_or(absent).append_to(arguments);
    }
}

/// A `Weight`.
impl Argument for Stored {
    fn append_to(&self, arguments: &mut Arguments) {
        let (Matrix { address, stride, precision }, chunk) = (self.matrix, 16);
        let bits = match self.format {
            Format::Reals => 8 * precision.size(),
            Format::Int8 => 8,
            Format::Int4 => 4,
        };
        let stride = stride * precision.size() / chunk;
        arguments.structure(&[&address, &self.scales, &stride, &bits, &self.has_zero_points]);
    }
}

/// A struct that holds an address, given as its fields in order.
pub(super) struct Struct<'a>(pub &'a [&'a dyn Argument]);

impl Argument for Struct<'_> {
    fn append_to(&self, arguments: &mut Arguments) {
        arguments.structure(self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::{Address, Arguments, Struct};

    #[test]
    fn scalars_and_structs_are_padded_as_in_c() {
        let packed =
            Arguments::pack(&[&1usize, &Struct(&[&Address(2), &true]), &1.0f32, &Address(3)]);
        let words = packed.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        assert_eq!(words.collect::<Vec<_>>(), [1, 0, 2, 0, 1, 0, 0x3F80_0000, 0, 3, 0]);
        #[cfg(debug_assertions)]
        assert_eq!(packed.layout(), "40 u0 p8 u16 f24 p32");
    }
}
