//! Turns a node's references to values and weights into slices.

use latimer_engine_core::backend::{Registry, Weights};
use latimer_engine_core::graph::{self, Node, PositionTerm, Value, Weight};
use latimer_engine_core::passes::Plan;
use latimer_engine_core::{Error, Result};

use crate::attention::Term;
use crate::epilogue::Epilogue;
use crate::matmul::Panels;
use crate::norm::Norm;
use crate::view::View;
use crate::weight::Loaded;

/// All that one node may read: the weights, and the arena on either side of its own result.
pub(crate) struct Operands<'a> {
    before: &'a [f32],
    after: &'a [f32],
    /// Where `after` starts in the arena.
    resumes: usize,
    nodes: &'a [Node],
    plan: &'a Plan,
    weights: &'a Registry<Weights, Loaded>,
}

impl<'a> Operands<'a> {
    /// Divides `arena` into the operands of node `index` and its result.
    pub(crate) fn around(
        arena: &'a mut [f32],
        nodes: &'a [Node],
        plan: &'a Plan,
        index: usize,
        weights: &'a Registry<Weights, Loaded>,
    ) -> (Self, &'a mut [f32]) {
        let place = plan.range(index);
        let (before, rest) = arena.split_at_mut(place.start);
        let (out, after) = rest.split_at_mut(place.len());
        (Self { before, after, resumes: place.end, nodes, plan, weights }, out)
    }

    pub(super) fn value(&self, value: Value) -> View<'a> {
        let place = self.plan.range(value.node);
        let before = self.before.get(place.clone());
        let data =
            before.unwrap_or_else(|| &self.after[place.start - self.resumes..][..place.len()]);
        View::new(data, self.nodes[value.node].width)
            .slice_cols(value.offset..value.offset + value.width)
    }

    pub(super) fn weight(&self, weight: &Weight) -> Result<&'a Loaded> {
        self.weights.get(weight.id)
    }

    pub(super) fn vector(&self, weight: &Weight) -> Result<&'a [f32]> {
        match self.weight(weight)? {
            Loaded::Table(values) => Ok(values),
            _ => Err(misloaded(weight)),
        }
    }

    pub(super) fn panels(&self, filter: &Weight) -> Result<Panels<'a>> {
        match self.weight(filter)? {
            Loaded::Float(panels) => Ok(Panels::Float(panels)),
            Loaded::Quantised(panels) => Ok(Panels::Quantised(&**panels)),
            _ => Err(misloaded(filter)),
        }
    }

    pub(super) fn epilogue(&self, epilogue: &graph::Epilogue) -> Result<Epilogue<'a>> {
        Ok(Epilogue {
            bias: epilogue.bias.as_ref().map(|bias| self.vector(bias)).transpose()?,
            activation: epilogue.activation,
            gate: epilogue.gate.map(|gate| self.value(gate)),
            residual: epilogue.residual.map(|residual| self.value(residual)),
        })
    }

    pub(super) fn norm(&self, norm: &graph::Norm) -> Result<Norm<'a>> {
        let shift = norm.shift.as_ref().map(|shift| self.vector(shift)).transpose()?;
        Ok(Norm { kind: norm.kind, scale: self.vector(&norm.scale)?, shift, epsilon: norm.epsilon })
    }

    pub(super) fn term(&self, term: &PositionTerm) -> Result<Term<'a>> {
        let table = |weight: &Weight| Ok(View::new(self.vector(weight)?, weight.cols));
        Ok(match term {
            PositionTerm::Alibi { slopes } => Term::Alibi { slopes: self.vector(slopes)? },
            PositionTerm::Bias { table: biases, zero } => {
                Term::Bias { table: table(biases)?, zero: *zero }
            }
            PositionTerm::Shaw { keys, values, zero } => Term::Shaw {
                keys: table(keys)?,
                values: values.as_ref().map(table).transpose()?,
                zero: *zero,
            },
            PositionTerm::TransformerXl { keys, bias, zero } => {
                let Loaded::Float(panels) = self.weight(keys)? else { return Err(misloaded(keys)) };
                Term::TransformerXl { keys: panels, bias: table(bias)?, zero: *zero }
            }
        })
    }
}

pub(super) fn misloaded(weight: &Weight) -> Error {
    Error::Graph(format!("this backend has not loaded {weight} as a {:?}", weight.role))
}
