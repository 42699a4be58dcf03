//! One object as it is at some moment, and how that follows from its last row in each class.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::{Action, Class, Kind, Object, Read, Recommended, Seq, Version};
use crate::store::format::catalogue::ByClass;
use crate::store::format::part::Iter;
use crate::store::format::row::{Role, Row};

#[derive(Clone, Debug, PartialEq)]
pub struct Current {
    /// The entry that made the object so, recommendation updates aside.
    pub seq: Seq,
    /// The class that has its creation, and will have its deletion.
    pub home: Class,
    /// A recommendation update does not move this, not even its resourceVersion.
    pub object: Arc<Object>,
    /// A VPA's latest recommendation, with the counters of the write that brought it.
    pub recommended: Option<Arc<Recommended>>,
}

impl Current {
    pub fn new(seq: Seq, home: Class, Version { object, recommendation }: Version) -> Self {
        let (resource_version, generation) = (object.meta.resource_version.clone(), object.meta.generation);
        let recommended =
            object.key.kind.is_vpa().then(|| Recommended { resource_version, generation, recommendation });
        Self { seq, home, object: Arc::new(object), recommended: recommended.map(Arc::new) }
    }

    /// `last_row` gives the object's last row in a class. `None` if the object does not exist.
    pub fn of(kind: &Kind, mut last_row: impl FnMut(Class) -> Read<Option<Row>>) -> Read<Option<Self>> {
        let mut rows = ByClass::<Option<Row>>::default();
        let classes = Class::of(kind).filter(|class| *class != Class::Recommendations);
        for class in classes.clone() {
            rows[class] = last_row(class)?;
        }
        let rows = classes.filter_map(|class| Some((class, rows[class].as_ref()?)));
        // An update counts only while the object exists, which its latest other row says. So does the class of that.
        let of_life = rows.clone().filter(|(_, row)| row.role != Role::Update).max_by_key(|(_, row)| row.seq);
        let Some((home, _)) = of_life.filter(|(_, row)| row.role == Role::Version) else { return Ok(None) };
        let Some((_, row)) = rows.max_by_key(|(_, row)| row.seq) else { return Ok(None) };
        let Some(version) = row.entry()?.action.into_version() else { return Ok(None) };
        let mut current = Self::new(row.seq, home, version);
        if kind.is_vpa()
            && let Some(update) = last_row(Class::Recommendations)?
            && update.role.lasts()
            && update.seq > current.seq
        {
            current.recommended = update.entry().map(|entry| entry.action).map(Action::into_recommended)?.map(Arc::new);
        }
        Ok(Some(current))
    }

    /// The object as an API server would give it.
    pub fn version(&self) -> Version {
        let mut version = Version::from(Object::clone(&self.object));
        self.recommended.iter().for_each(|update| version.advance(Recommended::clone(update)));
        version
    }
}

/// The live objects, in the order of their keys. `last_rows` gives a class's last row of each object, in that order.
pub fn of_rows<'a>(last_rows: impl Fn(Class) -> Iter<'a, Row>) -> Iter<'a, Current> {
    let classes = Class::ALL.map(|class| last_rows(class).map_ok(move |row| (class, row)));
    let rows = classes.into_iter().kmerge_by(|a, b| match (a, b) {
        (Ok((_, a)), Ok((_, b))) => a.object < b.object,
        (a, _) => a.is_err(),
    });
    let mut rows = rows.peekable();
    let objects = std::iter::from_fn(move || {
        Some(rows.next()?.and_then(|(class, first)| {
            let mut last = ByClass::<Option<Row>>::default();
            let is_same = |next: &Read<(Class, Row)>| next.as_ref().is_ok_and(|(_, row)| row.object == first.object);
            while let Some(Ok((class, row))) = rows.next_if(is_same) {
                last[class] = Some(row);
            }
            // A row that could not be read may have been this object's.
            rows.next_if(Result::is_err).transpose()?;
            let kind = first.kind()?;
            last[class] = Some(first);
            Current::of(&kind, |class| Ok(last[class].take()))
        }))
    });
    Box::new(objects.flatten_ok())
}
