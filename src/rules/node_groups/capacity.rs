//! The largest pods that the cluster has room for, on a node or on one that a node group could add.
//!
//! Only the sizes that no other exceeds are kept, so nodes may come and go without changing it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::groups;
use crate::model::{
    Body, ClusterApi, Kind, Node, Object, Presence, Quantity, Range, Read, Resource, Settings, SourceState, View,
};

/// CPU and memory, in the order of [`Resource::ALL`].
pub type Size = [f64; 2];

#[derive(Clone, Debug, PartialEq)]
pub struct Capacity {
    /// The sizes by falling CPU and rising memory, or why they are unknown.
    pub largest: Result<Vec<Size>, String>,
    /// Whether a provisioner, such as Karpenter, or some node group could add nodes of a size that is unknown.
    pub is_partial: bool,
    /// The kinds that the sizes were read from.
    pub kinds: BTreeSet<Kind>,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { largest: Err("no node is known".into()), is_partial: false, kinds: BTreeSet::new() }
    }
}

impl Capacity {
    pub fn of(view: &dyn View, settings: &Settings) -> Read<Self> {
        let pools = settings.cluster_api.pools();
        let mut capacity = Self { kinds: pools.iter().cloned().chain([Kind::NODE]).collect(), ..Self::default() };
        if let Some(cause) = view.sources().blind_spot(&Kind::NODE, "") {
            return Ok(Self { largest: Err(cause.to_string()), ..capacity });
        }
        let mut sizes = Vec::new();
        for node in view.list(Range::of(&Kind::NODE, None)) {
            let node = node?;
            capacity.is_partial |= Node::is_made_to_fit(&node.key.name, &node.meta.labels);
            let size = if let Body::Node(node) = &node.body { both(|it| it.of(&node.allocatable)) } else { None };
            let Some(size) = size else {
                return Ok(Self { largest: Err("not every node has said what it can allocate".into()), ..capacity });
            };
            sizes.push(size);
        }
        if sizes.is_empty() {
            return Ok(capacity);
        }
        let is_hidden = |state| matches!(state, SourceState::Pending | SourceState::Forbidden);
        capacity.is_partial |= view.sources().iter().any(|(it, state)| pools.contains(&it.kind) && is_hidden(state));
        for pool in pools.iter().flat_map(|kind| view.list(Range::of(kind, None))) {
            let pool = pool?;
            capacity.kinds.extend(pool.pool().and_then(|it| it.template.clone()).map(|(kind, _)| kind));
            match groups::candidate(view, &pool, settings)?.reason {
                // A group that gives no size has nodes, which are counted.
                None => sizes.extend(node_size(view, &pool)?),
                Some(reason) => capacity.is_partial |= reason == groups::Rejection::Unknown,
            }
        }
        let (by_cpu, mut most_memory) =
            (|a: &Size, b: &Size| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal), 0.0);
        let largest = sizes.into_iter().sorted_by(by_cpu).filter(|[_, memory]| {
            let is_larger = *memory > most_memory;
            most_memory = memory.max(most_memory);
            is_larger
        });
        Ok(Self { largest: Ok(largest.collect()), ..capacity })
    }

    /// Whether it is known that no node has room, nor will come.
    pub fn rules_out(&self, size: Size) -> bool {
        !self.is_partial && self.fits(size) == Some(false)
    }

    /// `None` where that is unknown.
    pub fn fits(&self, [cpu, memory]: Size) -> Option<bool> {
        Some(self.largest.as_ref().ok()?.iter().any(|[cores, bytes]| cpu <= *cores && memory <= *bytes))
    }
}

fn both(amount: impl Fn(Resource) -> Option<f64>) -> Option<Size> {
    Some([amount(Resource::Cpu)?, amount(Resource::Memory)?])
}

/// As cluster-autoscaler reads it: an annotation wins over the template.
fn node_size(view: &dyn View, pool: &Object) -> Read<Option<Size>> {
    let template = pool.pool().and_then(|it| it.template.as_ref());
    let template = template.map(|(kind, name)| view.find(&kind.key(&pool.key.namespace, name))).transpose()?;
    let template = template.and_then(Presence::found);
    Ok(both(|resource| {
        let annotated = pool.meta.annotations.get(&format!("{}{resource}", ClusterApi::CAPACITY));
        let annotated = annotated.and_then(|text| Quantity(text.clone()).value()).filter(|value| *value > 0.0);
        annotated.or_else(|| {
            if let Some(Body::Template(capacity)) = template.as_ref().map(|template| &template.body) {
                resource.of(capacity)
            } else {
                None
            }
        })
    }))
}
