//! A graph as text, one node to a line.

use std::fmt::{self, Display, Formatter};

use super::{Attention, Epilogue, Graph, Keys, Mask, Op, PositionTerm, Rows, Value, Weight};

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, node) in self.nodes.iter().enumerate() {
            if node.width > 0 {
                write!(f, "%{index} [{}, {}] = ", node.rows, node.width)?;
            }
            writeln!(f, "{}", self.describe(&node.op).to_lowercase())?;
        }
        Ok(())
    }
}

impl Graph {
    fn describe(&self, op: &Op) -> String {
        let name = |value: &Value| self.name(*value);
        match op {
            Op::Input => "input".into(),
            Op::Embed { table, index, scale } => {
                format!("embed {table} by={index:?} scale={scale}")
            }
            Op::Norm { x, norm } => {
                let shift = optional("shift", norm.shift.as_ref());
                format!("norm {} {:?} scale={}{shift}", name(x), norm.kind, norm.scale)
            }
            Op::Linear { x, weight, epilogue } => {
                format!("linear {} {weight}{}", name(x), self.describe_epilogue(epilogue))
            }
            Op::Conv1d { x, weight, window, groups, epilogue } => format!(
                "conv1d {} {weight} taps={} stride={} padding={} groups={groups}{}",
                name(x),
                window.taps,
                window.stride,
                window.padding,
                self.describe_epilogue(epilogue)
            ),
            Op::Conv2d { x, conv, epilogue } | Op::Depthwise { x, conv, epilogue } => format!(
                "{} {} {} taps={}x{} stride={}x{}{}",
                if matches!(op, Op::Conv2d { .. }) { "conv2d" } else { "depthwise" },
                name(x),
                conv.filter,
                conv.time.taps,
                conv.frequency.taps,
                conv.time.stride,
                conv.frequency.stride,
                self.describe_epilogue(epilogue)
            ),
            Op::Pointwise { x, epilogue } => {
                format!("pointwise {}{}", name(x), self.describe_epilogue(epilogue))
            }
            Op::Rope { x, rope } => format!("rope {} {}", name(x), rope.frequencies),
            Op::KvWrite { k, v, cache, layer, rope, .. } => {
                let rope = optional("rope", rope.as_ref().map(|rope| &rope.frequencies));
                format!("kv_write {} {} {cache:?}[{layer}]{rope}", name(k), name(v))
            }
            Op::Attention { q, keys, attention } => {
                let keys = match keys {
                    Keys::Inline { k, v } => format!("{} {}", name(k), name(v)),
                    Keys::Cached { cache, layer } => format!("{cache:?}[{layer}]"),
                };
                format!("attention {} {keys} {attention}", name(q))
            }
            Op::CausalConv { x, filter, .. } => format!("causal_conv {} {filter}", name(x)),
            Op::DeltaRule { x, gates, .. } => format!("delta_rule {} {}", name(x), name(gates)),
            Op::GatherRows { x } => format!("gather_rows {}", name(x)),
            Op::Pool { x, pooling } => format!("pool {} {pooling:?}", name(x)),
            Op::Broadcast { x } => format!("broadcast {}", name(x)),
            Op::Concat { left, right } => format!("concat {} {}", name(left), name(right)),
            Op::Select { logits } => format!("select {}", name(logits)),
            Op::Transduce { x, transducer } => format!("transduce {} {}", name(x), transducer.head),
            Op::Store { x } => format!("store {}", name(x)),
            Op::Output { x } => format!("output {}", name(x)),
        }
    }

    fn describe_epilogue(&self, epilogue: &Epilogue) -> String {
        [
            optional("bias", epilogue.bias.as_ref()),
            optional("activation", epilogue.activation.map(|kind| format!("{kind:?}"))),
            optional("gate", epilogue.gate.map(|gate| self.name(gate))),
            optional("residual", epilogue.residual.map(|residual| self.name(residual))),
        ]
        .concat()
    }

    fn name(&self, Value { node, offset, width, .. }: Value) -> String {
        if width == self.nodes[node].width {
            format!("%{node}")
        } else {
            format!("%{node}[{offset}..{}]", offset + width)
        }
    }
}

fn optional(label: &str, value: Option<impl Display>) -> String {
    value.map_or_else(String::new, |value| format!(" {label}={value}"))
}

impl Display for Attention {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "heads={}/{}x{}", self.heads.count, self.kv_heads, self.heads.dim)?;
        f.write_str(&optional("cap", self.cap))?;
        match self.mask {
            Mask::CAUSAL => f.write_str(" causal")?,
            Mask { before, after } => {
                write!(f, "{}{}", optional("before", before), optional("after", after))?;
            }
        }
        match &self.position {
            Some(PositionTerm::Alibi { slopes }) => write!(f, " alibi={slopes}")?,
            Some(PositionTerm::Bias { table, .. }) => write!(f, " bias={table}")?,
            Some(PositionTerm::Shaw { keys, .. }) => write!(f, " shaw={keys}")?,
            Some(PositionTerm::TransformerXl { keys, .. }) => write!(f, " xl={keys}")?,
            None => {}
        }
        if self.merges_cross {
            f.write_str(" merges_cross")?;
        }
        if !self.expose.is_empty() {
            write!(f, " expose={:?}", self.expose)?;
        }
        Ok(())
    }
}

impl Display for Rows {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input => f.write_str("input"),
            Self::Derived(index) => write!(f, "conv{index}"),
            Self::Sequences => f.write_str("sequences"),
            Self::Selected => f.write_str("selected"),
        }
    }
}

impl Display for Weight {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
