//! Recognises a CAM++ among model files, and reads its layers.

use latimer_engine_core::Result;
use latimer_engine_core::formats::{Checkpoint, ModelFiles};
use latimer_engine_core::tensor::Tensor;

/// PyTorch's default.
const EPSILON: f32 = 1e-5;

/// A model's mapped weights. Their shapes are all the configuration that it has.
#[derive(Debug)]
pub struct CamPlusPlus {
    pub(crate) tensors: Checkpoint,
}

impl CamPlusPlus {
    /// Maps the weights, unless they are those of another kind of model.
    pub fn from_files(files: &ModelFiles) -> Result<Option<Self>> {
        let tensors = files.tensors()?;
        let is_one = tensors.get("xvector.block1.tdnnd1.cam_layer.linear_local.weight").is_some();
        Ok(is_one.then_some(Self { tensors }))
    }

    /// The tensor called `name`, which must have `shape`. A zero there stands for any size.
    pub(crate) fn tensor(&self, name: &str, shape: &[usize]) -> Result<&Tensor> {
        let tensor = self.tensors.require(name)?;
        let stored = tensor.shape();
        let fits = stored.len() == shape.len()
            && stored.iter().zip(shape).all(|(&stored, &wanted)| wanted == 0 || wanted == stored);
        let misfit = || format!("{name} is {stored:?}, which does not fit the layer before it");
        fits.then_some(tensor).ok_or_else(|| self.tensors.error(misfit()))
    }

    /// The batch norm called `name`, as a factor and a summand for each of its `channels`.
    pub(crate) fn batch_norm(&self, name: &str, channels: usize) -> Result<[Tensor; 2]> {
        let part = |part: &str| self.tensor(&format!("{name}.{part}"), &[channels]);
        let (mean, variance) = (part("running_mean")?, part("running_var")?);
        let is_affine = self.tensors.get(&format!("{name}.weight")).is_some();
        let constant = |value: f32| {
            Tensor::derived(&value.to_string(), [mean], &[channels], move |_| vec![value; channels])
        };
        let (gain, shift) = match is_affine {
            true => (part("weight")?.clone(), part("bias")?.clone()),
            false => (constant(1.0), constant(0.0)),
        };
        let factor =
            Tensor::derived("factor", [&gain, variance], &[channels], |[gain, variance]| {
                gain.iter().zip(variance).map(|(gain, it)| gain / (it + EPSILON).sqrt()).collect()
            });
        let summand = Tensor::derived(
            "summand",
            [&shift, mean, &factor],
            &[channels],
            |[shift, mean, factor]| {
                shift
                    .iter()
                    .zip(mean)
                    .zip(factor)
                    .map(|((shift, mean), by)| shift - mean * by)
                    .collect()
            },
        );
        Ok([factor, summand])
    }

    /// The convolution called `name` with the batch norm after it folded in: a filter and a bias.
    pub(crate) fn folded(&self, name: &str, shape: &[usize], norm: &str) -> Result<[Tensor; 2]> {
        let filter = self.tensor(&format!("{name}.weight"), shape)?;
        let ([factor, summand], cols) = (self.batch_norm(norm, filter.rows())?, filter.cols());
        let folded =
            Tensor::derived("folded", [filter, &factor], filter.shape(), move |[all, by]| {
                all.iter().enumerate().map(|(at, weight)| weight * by[at / cols]).collect()
            });
        Ok([folded, summand])
    }
}
