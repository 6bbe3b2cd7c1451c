//! Holds code objects to `arguments.txt`, the list of argument layouts that the host is held to.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::code_object::{CodeObject, Kernel};
use super::compilation::Compilation;
use super::compiler::SOURCES;
use super::parameters::{self, Parameter};
use crate::workspace;

/// `types` has debugging information, and comes from the same sources as the objects of `units`.
pub(super) fn check(types: &CodeObject, units: &[Compilation]) -> Result<()> {
    let list = format!("{SOURCES}/arguments.txt");
    let text = fs::read_to_string(workspace::root().join(&list)).context(list.clone())?;
    let listed: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let parameters = parameters::read(types).context("cannot read the kernels' types")?;
    for unit in units {
        let layout_of = |kernel: &Kernel| {
            let layout = parameters.get(&kernel.name).and_then(|types| layout(kernel, types));
            layout.with_context(|| format!("{} ({unit}) disagrees with its types", kernel.name))
        };
        let mut actual = unit.read()?.kernels.iter().map(layout_of).collect::<Result<Vec<_>>>()?;
        actual.sort();
        ensure!(
            actual == listed,
            "the kernels' arguments ({unit}) are not as in {list}; if they were meant to change, \
             list these there:\n{}",
            actual.join("\n")
        );
    }
    Ok(())
}

/// A line of the list. Each parameter's place is the one that the runtime reads from the metadata.
fn layout(kernel: &Kernel, types: &[Parameter]) -> Option<String> {
    let arguments: Vec<_> = kernel.arguments.iter().filter(|it| !it.is_hidden()).collect();
    if !arguments.iter().map(|it| it.size).eq(types.iter().map(|it| it.size)) {
        return None;
    }
    let scalars = arguments.iter().zip(types).flat_map(|(argument, parameter)| {
        let scalars = parameter.scalars.iter();
        scalars.map(|(letter, offset)| format!(" {letter}{}", argument.offset + offset))
    });
    let size = arguments.last().map_or(0, |last| last.offset + last.size);
    Some(format!("{} {size}{}", kernel.name, scalars.collect::<String>()))
}
