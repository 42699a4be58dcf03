//! A view that takes the objects of kinds that are out of sight for current.
//!
//! No answer comes from it. It tells a finding that was mended from one that only cannot be seen.

use std::sync::Arc;

use crate::model::{IndexKey, Key, Kind, Object, Objects, Range, Read, Recommending, SourceState, Sources, View};

pub struct LastKnown<'a> {
    base: &'a dyn View,
    sources: Sources,
}

impl<'a> LastKnown<'a> {
    /// `None` if nothing that the namespace's findings could depend on is out of sight.
    pub fn new(base: &'a dyn View, namespace: &str) -> Option<Self> {
        let (mut sources, mut is_blind) = (base.sources().clone(), false);
        for (source, _) in base.sources().iter().filter(|(it, _)| ["", namespace].contains(&&*it.namespace)) {
            if base.sources().blind_spot(&source.kind, namespace).is_some() {
                sources.set(&source, SourceState::Listed);
                is_blind = true;
            }
        }
        is_blind.then_some(Self { base, sources })
    }
}

impl View for LastKnown<'_> {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        self.base.get(key)
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        self.base.with_recommendation(vpa)
    }

    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        self.base.filed(index_key, kind)
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        self.base.scan(range)
    }
}
