//! Loads canonical tensors into a backend, each once, after checking its shape.

use std::collections::BTreeSet;

use latimer_engine_core::Result;
use latimer_engine_core::backend::{Backend, ComputeType, Role};
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::graph::Weight;
use latimer_engine_core::tensor::Tensor;

/// The size that a dimension must have, if it is known beforehand.
pub(super) type Dim = Option<usize>;

pub(super) struct Weights<'a> {
    backend: &'a mut dyn Backend,
    tensors: &'a Checkpoint,
    loaded: Vec<(Tensor, Weight)>,
    used: BTreeSet<String>,
    has_awq: bool,
}

impl<'a> Weights<'a> {
    pub(super) fn new(backend: &'a mut dyn Backend, tensors: &'a Checkpoint) -> Self {
        let has_awq = tensors.iter().any(|(_, tensor)| tensor.has_awq());
        Self { backend, tensors, loaded: Vec::new(), used: BTreeSet::new(), has_awq }
    }

    pub(super) fn compute_type(&self) -> ComputeType {
        self.backend.capabilities().compute_type
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.tensors.get(name).is_some()
    }

    /// The role of a linear layer's weight. If AWQ left any of its rows in floats, it is not cut to 4 bits.
    pub(super) fn role(&self, tensor: &Tensor) -> Role {
        let was_spared = self.has_awq && tensor.awq_rows() < tensor.rows();
        if was_spared { Role::SensitiveMatrix } else { Role::Matrix }
    }

    /// The tensor called `name`, if it has `shape`.
    pub(super) fn tensor(&mut self, name: &str, shape: &[Dim]) -> Result<&'a Tensor> {
        let tensor = self.tensors.require(name)?;
        let actual = tensor.shape();
        if actual.len() != shape.len()
            || shape.iter().zip(actual).any(|(dim, size)| dim.is_some_and(|dim| dim != *size))
        {
            let expected: Vec<String> =
                shape.iter().map(|dim| dim.map_or("_".into(), |dim| dim.to_string())).collect();
            return Err(self.tensors.error(format!(
                "the tensor {name} has shape {actual:?}, and the rest of the model needs [{}]",
                expected.join(", ")
            )));
        }
        self.used.insert(name.to_owned());
        Ok(tensor)
    }

    pub(super) fn load(&mut self, name: &str, role: Role, shape: &[Dim]) -> Result<Weight> {
        let tensor = self.tensor(name, shape)?;
        let known =
            self.loaded.iter().find(|(loaded, weight)| weight.role == role && loaded.is(tensor));
        match known {
            Some((_, weight)) => Ok(weight.clone()),
            None => self.keep(name, role, tensor.clone()),
        }
    }

    /// The vector called `name`, if the model has one.
    pub(super) fn optional_vector(&mut self, name: &str, len: usize) -> Result<Option<Weight>> {
        self.has(name).then(|| self.load(name, Role::Table, &[Some(len)])).transpose()
    }

    /// A weight that is computed rather than stored, the first time it is asked for.
    pub(super) fn derive(
        &mut self,
        name: &str,
        role: Role,
        compute: impl FnOnce() -> Result<Tensor, String>,
    ) -> Result<Weight> {
        if let Some((_, weight)) = self.loaded.iter().find(|(_, weight)| &*weight.name == name) {
            return Ok(weight.clone());
        }
        let tensor = compute().map_err(|reason| self.tensors.error(reason))?;
        self.keep(name, role, tensor)
    }

    /// Likewise, for a vector. There is none if what it is computed from is out of range.
    pub(super) fn vector(
        &mut self,
        name: &str,
        compute: impl FnOnce() -> Option<Vec<f32>>,
    ) -> Result<Weight> {
        self.derive(name, Role::Table, || {
            let vector = compute().and_then(|values| Tensor::from_values(&[values.len()], &values));
            vector.ok_or_else(|| format!("the parameters of {name} are out of range"))
        })
    }

    /// Fails if the model has a tensor that no graph uses, since its results would be wrong.
    pub(super) fn finish(&self) -> Result<()> {
        match self.tensors.iter().find(|(name, _)| !self.used.contains(*name)) {
            Some((name, _)) => Err(self.tensors.unimplemented(name)),
            None => Ok(()),
        }
    }

    fn keep(&mut self, name: &str, role: Role, tensor: Tensor) -> Result<Weight> {
        let weight = Weight::load(self.backend, name, role, &tensor)?;
        self.loaded.push((tensor, weight.clone()));
        Ok(weight)
    }
}
