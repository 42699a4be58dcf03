//! A view as one caller may see it.
//!
//! A kind that the caller may not read looks just like one that vpa-index may not read. So every
//! rule already knows what to do: leave it out, and say what is unknown because of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use crate::model::{
    IndexKey, Key, Kind, OWN_GROUP, Object, Objects, Range, Read, Recommending, SourceId, SourceState, Sources, Time,
    View,
};

/// The kinds that a caller may list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    pub everywhere: BTreeSet<Kind>,
    /// The namespace that is being asked about, and the further kinds that may be listed there.
    pub namespace: String,
    pub here: BTreeSet<Kind>,
    /// When that namespace was created. The rights in `here` say nothing about an earlier one of its name.
    pub created: Option<Time>,
}

impl Rights {
    pub fn allow(&self, kind: &Kind, namespace: &str) -> bool {
        self.everywhere.contains(kind) || namespace == self.namespace && self.here.contains(kind)
    }
}

pub struct Restricted<'a> {
    base: &'a dyn View,
    rights: &'a Rights,
    sources: Sources,
}

impl<'a> Restricted<'a> {
    pub fn new(base: &'a dyn View, rights: &'a Rights) -> Self {
        let mut restricted = Self { base, rights, sources: Sources::default() };
        for kind in base.sources().kinds() {
            let scopes = match restricted.reveals(kind, "") {
                true => base.sources().scopes(kind),
                false => vec!["", rights.namespace.as_str()],
            };
            for namespace in scopes {
                let state = match base.sources().state(kind, namespace) {
                    SourceState::Listed if !restricted.reveals(kind, namespace) => SourceState::Forbidden,
                    state => state,
                };
                restricted.sources.set(&SourceId { kind: kind.clone(), namespace: namespace.into() }, state);
            }
        }
        restricted
    }

    /// CRDs are shown to all, since the rules use only what discovery tells anyone. So are vpa-index's own records,
    /// which only date findings.
    fn reveals(&self, kind: &Kind, namespace: &str) -> bool {
        *kind == Kind::CRD || kind.group == OWN_GROUP || self.rights.allow(kind, namespace)
    }

    fn reveals_object(&self, key: &Key) -> bool {
        self.reveals(&key.kind, &key.namespace)
    }
}

/// The sources alone would do for the rules. Filtering here too keeps a mistake in one from leaking.
impl View for Restricted<'_> {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        if self.reveals_object(key) { self.base.get(key) } else { Ok(None) }
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        if self.reveals_object(vpa) { self.base.with_recommendation(vpa) } else { Ok(None) }
    }

    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        let mut objects = self.base.filed(index_key, kind)?;
        objects.retain(|object| self.reveals_object(&object.key));
        Ok(objects)
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        Box::new(self.base.scan(range).filter_ok(|object| self.reveals_object(&object.key)))
    }
}
