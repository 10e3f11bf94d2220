//! Binary trees to sum.

use super::random;

/// A node, laid out as `node` in benches/c/fork/peer.h.
#[derive(Debug)]
#[repr(C)]
pub struct Node {
    /// The nodes of a tree are numbered from 0.
    pub value: u64,
    /// The left subtree.
    pub left: Option<Box<Node>>,
    /// The right subtree.
    pub right: Option<Box<Node>>,
}

/// A tree of `nodes` nodes. At each node `light_percent` of the descendants, rounded down, lie on
/// one side and the rest on the other. The side is chosen at random, from a fixed seed.
pub(super) fn grow(nodes: u64, light_percent: u64) -> Box<Node> {
    subtree(0, nodes, light_percent, &mut 0).expect("at least one node")
}

fn subtree(first: u64, nodes: u64, light_percent: u64, seed: &mut u64) -> Option<Box<Node>> {
    let below = nodes.checked_sub(1)?;
    let light = below * light_percent / 100;
    let left = [light, below - light][random(seed) as usize % 2];
    // Nodes are allocated in the order in which a sum visits them, left side first. In another order
    // the sum mostly waits for memory, which hides the cost of its forks.
    let mut node = Box::new(Node {
        value: first,
        left: None,
        right: None,
    });
    node.left = subtree(first + 1, left, light_percent, seed);
    node.right = subtree(first + 1 + left, below - left, light_percent, seed);
    Some(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depth(node: Option<&Node>) -> u32 {
        node.map_or(0, |node| {
            1 + depth(node.left.as_deref()).max(depth(node.right.as_deref()))
        })
    }

    #[test]
    fn the_light_share_sets_the_depth() {
        assert_eq!(depth(Some(&grow(1023, 50))), 10);
        assert!(depth(Some(&grow(1023, 1))) > 250);
    }
}
