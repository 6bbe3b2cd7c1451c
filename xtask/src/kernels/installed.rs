//! Finds the architectures of this machine's AMD cards.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::architecture::{Architecture, Architectures};
use super::compiler::places_of;
use super::topology::{TOPOLOGY, target_versions};

/// Each prints the architectures among other things. The HIP SDK for Windows has the last two.
const TOOLS: [&str; 3] = ["offload-arch", "amdgpu-arch", "hipInfo"];

pub(crate) fn installed_architectures() -> Result<Architectures> {
    let by_tool = || {
        let outputs = TOOLS.into_iter().flat_map(places_of);
        let outputs = outputs.filter_map(|tool| Command::new(tool).output().ok());
        let mut outputs = outputs.filter(|output| output.status.success());
        outputs.find_map(|output| in_text(&String::from_utf8_lossy(&output.stdout)))
    };
    in_topology(Path::new(TOPOLOGY)).or_else(by_tool).context(
        "found no AMD card; name its architecture, as in `--arch gfx1100`, or use `--arch all`",
    )
}

fn in_topology(nodes: &Path) -> Option<Architectures> {
    // A version has two decimal digits for each part.
    let parse =
        |version: u32| Architecture::new(version / 10_000, version / 100 % 100, version % 100);
    Architectures::new(target_versions(nodes).into_iter().filter_map(parse).collect())
}

fn in_text(text: &str) -> Option<Architectures> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    Architectures::new(words.filter_map(Architecture::parse).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{Architectures, in_text, in_topology};

    fn names(found: Option<Architectures>) -> Vec<String> {
        found.iter().flat_map(|found| &found.0).map(ToString::to_string).collect()
    }

    #[test]
    fn the_topology_gives_each_card_and_no_processor() {
        let nodes = tempfile::tempdir().unwrap();
        assert!(in_topology(nodes.path()).is_none());
        for (node, version) in [0, 110_001, 90_010, 110_001].into_iter().enumerate() {
            let node = nodes.path().join(node.to_string());
            fs::create_dir(&node).unwrap();
            let properties =
                format!("simd_count 8\ngfx_target_version {version}\nvendor_id 4098\n");
            fs::write(node.join("properties"), properties).unwrap();
        }
        assert_eq!(names(in_topology(nodes.path())), ["gfx90a", "gfx1101"]);
    }

    #[test]
    fn a_tools_output_gives_the_names_without_their_settings() {
        let text = "Name: AMD Radeon\r\ngcnArchName:   gfx942:sramecc+:xnack-\r\ngfx000\ngfx1201\n";
        assert_eq!(names(in_text(text)), ["gfx942", "gfx1201"]);
        assert!(in_text("sm_90\n").is_none());
    }
}
