//! Brings a stack's position scheme into its graph: into the embeddings, or into attention.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{PositionTerm, Rope, Value};

use super::{Network, Side, Stack};
use crate::Positions;
use crate::positions::{alibi_slopes, bias_by_distance};

impl Stack<'_> {
    /// `x` with its absolute positions, if the stack has those.
    pub(super) fn add_positions(self, net: &mut Network<'_, '_>, x: Value) -> Result<Value> {
        let table = match self.spec.positions {
            Positions::Table => {
                let name = format!("{}/position_encodings/encodings", self.name());
                net.weights.load(&name, Role::Table, &[None, Some(x.width)])?
            }
            Positions::Sinusoids(sinusoids) => {
                // A model has one kind, so stacks of equal width share a table.
                let name = format!("sinusoids_{}", x.width);
                net.weights.derive(&name, Role::Table, || sinusoids.table(x.width))?
            }
            _ => return Ok(x),
        };
        let positions = net.graph.embed_positions(&table, x.rows);
        Ok(net.graph.add(x, positions))
    }

    /// The rotation of a layer's queries and keys, if it has one.
    pub(super) fn rope(self, net: &mut Network<'_, '_>, layer: usize) -> Result<Option<Rope>> {
        let layers = &self.spec.layer_attention;
        let Some(rotary) = layers.get(layer).and_then(|own| own.rotary.as_ref()) else {
            return Ok(None);
        };
        let first = layers.iter().take_while(|other| other.rotary.as_ref() != Some(rotary)).count();
        let (long, head_dim) =
            (matches!(self.side, Side::Generator { long: true }), self.spec.heads_of(layer).0.dim);
        let name = format!(
            "{}/layer_{first}/{}rotary_frequencies",
            self.name(),
            if long { "long_" } else { "" }
        );
        let compute = || (rotary.dims <= head_dim).then(|| rotary.frequencies(long))?;
        let frequencies = net.weights.vector(&name, compute)?;
        Ok(Some(Rope {
            frequencies,
            head_dim,
            interleaved: rotary.interleaved,
            amplitude: rotary.amplitude,
        }))
    }

    /// The relative positions of the self-attention in `scope`, if the stack has those.
    pub(super) fn position_term(
        self,
        net: &mut Network<'_, '_>,
        scope: &str,
        scale: f32,
    ) -> Result<Option<PositionTerm>> {
        let (weights, heads) = (&mut *net.weights, self.spec.heads);
        Ok(match self.spec.positions {
            Positions::Table
            | Positions::Sinusoids(_)
            | Positions::Rotary
            | Positions::Convolved => None,
            Positions::Alibi { scaled } => {
                let factor = if scaled { scale } else { 1.0 };
                let slopes =
                    || Some(alibi_slopes(heads.count).map(|slope| slope * factor).collect());
                Some(PositionTerm::Alibi {
                    slopes: weights.vector(&format!("{scope}/slopes"), slopes)?,
                })
            }
            Positions::Shaw => {
                let name = |kind| format!("{scope}/relative_position_{kind}");
                let keys = weights.load(&name("keys"), Role::Table, &[None, Some(heads.dim)])?;
                // As many distances lie before the query as after it.
                let (zero, shape) = (keys.rows / 2, [Some(keys.rows | 1), Some(heads.dim)]);
                let values = Some(weights.load(&name("values"), Role::Table, &shape)?);
                Some(PositionTerm::Shaw { keys, values, zero })
            }
            Positions::Buckets { max_distance } => {
                let [own, first] = [scope, &self.scope(0, "self_attention")]
                    .map(|scope| format!("{scope}/relative_attention_bias"));
                let name = if weights.has(&own) { own } else { first };
                let biases = weights.tensor(&name, &[None, Some(heads.count)])?;
                let causal = !matches!(self.side, Side::Encoder);
                let spread = || bias_by_distance(biases, max_distance, causal);
                let table = weights.derive(&name, Role::Table, spread)?;
                Some(PositionTerm::Bias { table, zero: max_distance })
            }
        })
    }
}
