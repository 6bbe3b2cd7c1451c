//! The ops that keep a recurrent state.

use super::Matrix;
use super::ops::dot;
use super::run::Run;
use crate::graph::{DeltaRule, Value, Weight};
use crate::{Error, Result};

impl Run<'_> {
    pub(super) fn causal_conv(
        &mut self,
        x: Value,
        filter: &Weight,
        offset: usize,
    ) -> Result<Matrix> {
        let (filter, mut result) = (self.weight(filter)?, Matrix::new());
        for (sequence, rows) in self.sequences(x).into_iter().enumerate() {
            let mut window = self.before(sequence, offset, [filter.len() - 1, x.width])?;
            for row in rows {
                window.push(row);
                let channel = |at: usize| {
                    let products =
                        window.iter().zip(filter).map(|(x, tap)| dot(&[x[at]], &[tap[at]]));
                    products.sum::<f64>() as f32
                };
                result.push((0..x.width).map(channel).collect());
                window.remove(0);
            }
            self.keep(sequence, offset, window)?;
        }
        Ok(result)
    }

    /// The state has a row for each column of the result: that column of its head's matrix.
    pub(super) fn delta_rule(
        &mut self,
        x: Value,
        gates: Value,
        rule: &DeltaRule,
        offset: usize,
    ) -> Result<Matrix> {
        let DeltaRule { keys, values, .. } = *rule;
        let (rates, biases) = (&self.weight(&rule.rates)?[0], &self.weight(&rule.biases)?[0]);
        let mut result = Matrix::new();
        let inputs = self.sequences(x).into_iter().zip(self.sequences(gates));
        for (sequence, (rows, gates)) in inputs.enumerate() {
            let mut state = self.before(sequence, offset, [values.width(), keys.dim])?;
            for (row, gates) in rows.iter().zip(gates) {
                let columns = state.iter_mut().enumerate().map(|(column, memory)| {
                    let head = column / values.dim;
                    let [query, key] = [0, keys.width()]
                        .map(|start| unit(&row[start..][keys.columns(rule.key_head(head))]));
                    let step = f64::from(gates[values.count + head] + biases[head]).exp().ln_1p();
                    let decay = (-f64::from(rates[head]) * step).exp();
                    let strength = 1.0 / (1.0 + f64::from(-gates[head]).exp());
                    let value = f64::from(row[2 * keys.width() + column]);
                    let change = (value - decay * dot(&key, memory)) * strength;
                    for (memory, key) in memory.iter_mut().zip(key) {
                        *memory = (decay * f64::from(*memory) + change * f64::from(key)) as f32;
                    }
                    (dot(&query, memory) / (keys.dim as f64).sqrt()) as f32
                });
                result.push(columns.collect());
            }
            self.keep(sequence, offset, state)?;
        }
        Ok(result)
    }

    /// An op's part of the state that `sequence` starts from, or else zeros.
    fn before(&self, sequence: usize, offset: usize, [rows, cols]: [usize; 2]) -> Result<Matrix> {
        let Some(state) = self.batch.recurrence(sequence)?.before else {
            return Ok(vec![vec![0.0; cols]; rows]);
        };
        let unwritten =
            || Error::Request("a sequence reads a state that nothing has written".into());
        let part = self.states.get(state)?.parts.get(&(offset, rows));
        part.cloned().ok_or_else(unwritten)
    }

    fn keep(&mut self, sequence: usize, offset: usize, part: Matrix) -> Result<()> {
        let state = self.states.get_mut(self.batch.recurrence(sequence)?.after)?;
        state.parts.insert((offset, part.len()), part);
        Ok(())
    }
}

fn unit(x: &[f32]) -> Vec<f32> {
    let length = (dot(x, x) + f64::from(DeltaRule::EPSILON)).sqrt();
    x.iter().map(|&x| (f64::from(x) / length) as f32).collect()
}
