//! The table behind each kind of id that a backend gives out.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use crate::{Error, Result};

/// A backend's name for something of kind `K` that it owns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id<K>(usize, PhantomData<K>);

impl<K> fmt::Debug for Id<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

impl<K> Id<K> {
    fn unknown(self) -> Error {
        Error::Request(format!("{self:?} is not among this backend's {}", type_name::<K>()))
    }
}

/// A backend's objects of type `T`, by [`Id<K>`]. The ids of removed objects are used again.
#[derive(Debug)]
pub struct Registry<K, T> {
    entries: Vec<Option<T>>,
    vacant: Vec<Id<K>>,
}

impl<K, T> Default for Registry<K, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), vacant: Vec::new() }
    }
}

impl<K: Copy, T> Registry<K, T> {
    /// Takes ownership of `value`.
    pub fn insert(&mut self, value: T) -> Id<K> {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            Id(self.entries.len() - 1, PhantomData)
        });
        self.entries[id.0] = Some(value);
        id
    }

    /// The object called `id`.
    pub fn get(&self, id: Id<K>) -> Result<&T> {
        self.entries.get(id.0).and_then(Option::as_ref).ok_or_else(|| id.unknown())
    }

    /// The object called `id`, to change.
    pub fn get_mut(&mut self, id: Id<K>) -> Result<&mut T> {
        self.entries.get_mut(id.0).and_then(Option::as_mut).ok_or_else(|| id.unknown())
    }

    /// Gives up the object called `id`, if there is one.
    pub fn remove(&mut self, id: Id<K>) -> Option<T> {
        let value = self.entries.get_mut(id.0)?.take()?;
        self.vacant.push(id);
        Some(value)
    }
}
