//! Arrays of halves or floats in device memory, for the libraries that compute.

use std::ptr;

use half::{bf16, f16};

use crate::world::{Claim, Outcome, World, require};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Half,
    Bfloat16,
    Single,
}

impl Format {
    pub(super) fn bytes(self) -> usize {
        if self == Self::Single { 4 } else { 2 }
    }
}

/// An array that was found to lie in one allocation. Work that uses it has to hold its claim.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub claim: Claim,
    address: usize,
    count: usize,
    format: Format,
}

impl Numbers {
    /// `status` is the library's for a bad pointer.
    pub(super) fn on_card(
        world: &World,
        card: usize,
        (address, count, format): (usize, usize, Format),
        status: i32,
    ) -> Outcome<Self> {
        require!(address % format.bytes() == 0, status, "an array is not aligned");
        let claim = world.memory.claim(address, count * format.bytes(), Some(card));
        Ok(Self { claim: claim.map_err(|why| why.reported_as(status))?, address, count, format })
    }

    pub(super) fn get(&self, index: usize) -> f32 {
        // SAFETY: the element is aligned, and in an allocation that the running work has claimed.
        unsafe {
            match self.format {
                Format::Half => (*self.place::<f16>(index)).to_f32(),
                Format::Bfloat16 => (*self.place::<bf16>(index)).to_f32(),
                Format::Single => *self.place(index),
            }
        }
    }

    /// A value beyond a half's range becomes an infinity.
    pub(super) fn set(&self, index: usize, value: f32) {
        // SAFETY: as in `get`.
        unsafe {
            match self.format {
                Format::Half => *self.place(index) = f16::from_f32(value),
                Format::Bfloat16 => *self.place(index) = bf16::from_f32(value),
                Format::Single => *self.place(index) = value,
            }
        }
    }

    fn place<T>(&self, index: usize) -> *mut T {
        assert!(index < self.count);
        ptr::with_exposed_provenance_mut::<T>(self.address).wrapping_add(index)
    }
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>() as f32
}
