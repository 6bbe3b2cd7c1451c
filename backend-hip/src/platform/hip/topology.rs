//! Reads the architectures of AMD cards from Linux's driver. `xtask` includes this file too.

use std::fs;
use std::path::Path;

/// The driver has a folder here for each processor and each card.
pub(super) const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The `gfx_target_version` of each card, such as 110001 for gfx1101. No variable overrides it.
pub(super) fn target_versions(topology: &Path) -> Vec<u32> {
    let of_node = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let version = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "));
        version?.trim().parse().ok().filter(|&version| version != 0)
    };
    fs::read_dir(topology).into_iter().flatten().flatten().filter_map(of_node).collect()
}

#[cfg(test)]
mod tests {
    use super::{fs, target_versions};

    #[test]
    fn the_topology_gives_each_card_and_no_processor() {
        let nodes = tempfile::tempdir().unwrap();
        for (node, version) in [("0", 0), ("1", 120_001)] {
            let node = nodes.path().join(node);
            fs::create_dir(&node).unwrap();
            fs::write(node.join("properties"), format!("a 1\ngfx_target_version {version}\n"))
                .unwrap();
        }
        assert_eq!(target_versions(nodes.path()), [120_001]);
    }
}
