//! The attributes among a `model.bin`'s variables.

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::Element;

/// Attributes that describe a model, or tune something that is refused anyway.
const INERT: [&str; 5] = [
    "alibi_use_positive_positions",
    "multi_query_attention",
    "multiply_by_sqrt_depth",
    "scale_alibi",
    "with_relative_position",
];

/// Attributes are taken out as they are understood, so that any which are left can be refused.
pub(super) struct Variables(pub Checkpoint);

impl Variables {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    pub(super) fn number(&mut self, name: &str) -> Result<Option<f32>> {
        match self.0.take(name) {
            None => Ok(None),
            Some(tensor) if tensor.rows() * tensor.cols() == 1 => Ok(Some(tensor.to_vec()[0])),
            Some(_) => Err(self.0.error(format!("{name} should be a single number"))),
        }
    }

    pub(super) fn count(&mut self, name: &str) -> Result<Option<usize>> {
        match self.number(name)? {
            Some(number) if number < 0.0 => Err(self.0.error(format!("{name} is negative"))),
            number => Ok(number.map(|number| number as usize)),
        }
    }

    pub(super) fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.number(name)?.map_or(default, |number| number != 0.0))
    }

    /// The one of `choices` whose index is stored, or else the first.
    pub(super) fn choice<T: Copy>(&mut self, name: &str, choices: &[T]) -> Result<T> {
        let index = self.count(name)?.unwrap_or(0);
        let unknown = || self.0.error(format!("Latimer does not implement {name} {index}"));
        choices.get(index).copied().ok_or_else(unknown)
    }

    /// Text is stored as a vector of signed bytes.
    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        let bytes: Vec<u8> = self.0.take(name)?.to_vec().iter().map(|&b| b as i8 as u8).collect();
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// An attribute that each of `scopes` has for itself, and on which they have to agree.
    pub(super) fn unanimous(&mut self, scopes: &[String], key: &str) -> Result<Option<f32>> {
        let values = scopes.iter().map(|scope| self.number(&format!("{scope}/{key}")));
        let values = values.collect::<Result<Vec<_>>>()?;
        match values.iter().position(|value| *value != values[0]) {
            None => Ok(values.first().copied().flatten()),
            Some(odd) => Err(self.0.error(format!(
                "{}/{key} differs from the first layer's, which Latimer does not implement",
                scopes[odd]
            ))),
        }
    }

    /// The weights. Converters write every switch that they know, so one that is off may be left.
    pub(super) fn finish(self) -> Result<Checkpoint> {
        let mut weights = Checkpoint::new(self.0.path());
        for (name, tensor) in self.0.iter() {
            if tensor.shape().len() > 1 && tensor.element() == Element::I32 {
                return Err(self
                    .0
                    .error(format!("{name:?} is quantised in a way that Latimer does not read")));
            } else if !tensor.shape().is_empty() {
                weights.insert(name, tensor.clone());
            } else if tensor.to_vec() != [0.0] && !INERT.iter().any(|key| name.ends_with(key)) {
                return Err(weights.unimplemented(name));
            }
        }
        Ok(weights)
    }
}
