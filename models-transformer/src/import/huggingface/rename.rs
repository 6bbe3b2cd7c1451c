//! Moves a checkpoint's tensors to their canonical names.

use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

/// The linear layers of a sublayer: each one's canonical name, and those that it does the work of.
pub(super) type Linears = &'static [(&'static str, &'static [&'static str])];

/// Every tensor of the source must be moved or discarded: one that is left means that the weights
/// are not those that the configuration describes.
pub(super) struct Renamer {
    source: Checkpoint,
    canonical: Checkpoint,
}

impl Renamer {
    pub(super) fn new(stored: Checkpoint) -> Self {
        let mut renamer = Self { canonical: Checkpoint::new(stored.path()), source: stored };
        // A model that is saved with its output layer keeps everything else under this prefix.
        renamer.respell(|name| Some(name.strip_prefix("model.").unwrap_or(name).to_owned()));
        renamer
    }

    /// Gives each tensor of the source the name that `spell` does, or discards it.
    pub(super) fn respell(&mut self, spell: impl Fn(&str) -> Option<String>) {
        let mut source = Checkpoint::new(self.source.path());
        for (name, tensor) in self.source.iter() {
            spell(name).into_iter().for_each(|name| source.insert(name, tensor.clone()));
        }
        self.source = source;
    }

    /// Whether the source still has a tensor.
    pub(super) fn has(&self, from: &str) -> bool {
        self.source.get(from).is_some()
    }

    /// Gives a tensor of the source, if there is one, a second name there.
    pub(super) fn duplicate(&mut self, to: &str, from: &str) {
        if let Some(tensor) = self.source.get(from).cloned() {
            self.source.insert(to, tensor);
        }
    }

    /// The tensors that have been moved.
    pub(super) fn canonical(&self) -> &Checkpoint {
        &self.canonical
    }

    /// Puts what `change` makes of a tensor that has been moved, if there is one, under the name `to`.
    pub(super) fn rework(
        &mut self,
        to: &str,
        name: &str,
        change: impl Fn(&Tensor) -> Option<Tensor>,
    ) -> Result<()> {
        if let Some(tensor) = self.canonical.get(name) {
            let odd = || self.mismatch(format!("{name} has the shape {:?}", tensor.shape()));
            let changed = change(tensor).ok_or_else(odd)?;
            self.put(to, changed);
        }
        Ok(())
    }

    pub(super) fn take(&mut self, from: &str) -> Result<Tensor> {
        self.source.take(from).ok_or_else(|| self.mismatch(format!("the tensor {from} is missing")))
    }

    pub(super) fn take_optional(&mut self, from: &str) -> Option<Tensor> {
        self.source.take(from)
    }

    pub(super) fn put(&mut self, to: &str, tensor: Tensor) {
        self.canonical.insert(to, tensor);
    }

    pub(super) fn tensor(&mut self, to: &str, from: &str) -> Result<()> {
        self.take(from).map(|tensor| self.put(to, tensor))
    }

    /// A tensor that has been moved already.
    pub(super) fn renamed(&self, name: &str) -> Result<&Tensor> {
        self.canonical.require(name)
    }

    pub(super) fn rms_norm(&mut self, to: &str, from: &str) -> Result<()> {
        self.tensor(&format!("{to}/gamma"), &format!("{from}.weight"))
    }

    /// A layer norm, with its shift.
    pub(super) fn layer_norm(&mut self, to: &str, from: &str) -> Result<()> {
        self.rms_norm(to, from)?;
        self.tensor(&format!("{to}/beta"), &format!("{from}.bias"))
    }

    pub(super) fn linears(&mut self, to: &str, from: &str, linears: Linears) -> Result<()> {
        linears.iter().try_for_each(|(name, parts)| {
            let parts: Vec<String> = parts.iter().map(|part| format!("{from}.{part}")).collect();
            self.linear(&format!("{to}/{name}"), &parts)
        })
    }

    /// One layer that does the work of those in `from`, side by side. If any has a bias, those
    /// that lack one get zeros.
    pub(super) fn linear(&mut self, to: &str, from: &[String]) -> Result<()> {
        let weights = from
            .iter()
            .map(|from| self.take(&format!("{from}.weight")))
            .collect::<Result<Vec<_>>>()?;
        let biases: Vec<_> =
            from.iter().map(|from| self.take_optional(&format!("{from}.bias"))).collect();
        if biases.iter().any(Option::is_some) {
            let zeros =
                |weight: &Tensor| Tensor::from_values(&[weight.rows()], &vec![0.0; weight.rows()]);
            let biases = biases
                .into_iter()
                .zip(&weights)
                .filter_map(|(bias, weight)| bias.or_else(|| zeros(weight)));
            self.stack(&format!("{to}/bias"), &biases.collect::<Vec<_>>(), from)?;
        }
        self.stack(&format!("{to}/weight"), &weights, from)
    }

    pub(super) fn finish(self) -> Result<Checkpoint> {
        match self.source.iter().next() {
            Some((name, _)) => {
                Err(self.mismatch(format!("the tensor {name:?} has no place in it")))
            }
            None => Ok(self.canonical),
        }
    }

    /// An error for weights that disagree with the configuration.
    pub(super) fn mismatch(&self, reason: String) -> Error {
        self.source.error(format!("this is not the model that config.json describes: {reason}"))
    }

    fn stack(&mut self, to: &str, parts: &[Tensor], from: &[String]) -> Result<()> {
        let stacked = if let [only] = parts { Some(only.clone()) } else { Tensor::stack(parts) };
        let stacked = stacked
            .ok_or_else(|| self.mismatch(format!("the shapes of {} disagree", from.join(", "))))?;
        self.put(to, stacked);
        Ok(())
    }
}
