//! The text, lists and maps that objects are made of.
//!
//! A cluster's objects are all held in memory, and most of them repeat a neighbour. So each of these types takes 16
//! bytes, and its clone shares the contents with the original.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Up to 15 bytes are held without an allocation.
pub type Text = ecow::EcoString;
pub type List<T> = ecow::EcoVec<T>;

/// A small map, in the order of its keys. Of two entries with one key, the later counts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map<V>(List<(Text, V)>);

impl<V> Map<V> {
    pub const fn new() -> Self {
        Self(List::new())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        // Unequal keys mostly differ in length, which makes trying a few quicker than ordering them.
        let place = match self.len() {
            ..=8 => self.keys().position(|held| held == key)?,
            _ => self.0.binary_search_by(|(held, _)| held.as_str().cmp(key)).ok()?,
        };
        self.0.get(place).map(|(_, value)| value)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Text, V)> {
        self.0.iter()
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<V: Clone> Map<V> {
    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        *self = self.iter().filter(|(key, _)| is_kept(key)).cloned().collect();
    }
}

/// Has a value use the memory of another one, wherever the two are equal.
pub trait Share {
    fn share(&mut self, other: &Self);
}

impl Share for Text {
    fn share(&mut self, other: &Self) {
        if !self.is_inline() && self == other {
            self.clone_from(other);
        }
    }
}

impl<T: Share + Clone + PartialEq> Share for List<T> {
    fn share(&mut self, other: &Self) {
        if self == other {
            self.clone_from(other);
        } else if self.is_unique() {
            self.make_mut().iter_mut().zip(other).for_each(|(own, other)| own.share(other));
        }
    }
}

impl<V: Share> Share for (Text, V) {
    fn share(&mut self, (key, value): &Self) {
        self.0.share(key);
        self.1.share(value);
    }
}

impl<V: Share + Clone + PartialEq> Share for Map<V> {
    fn share(&mut self, other: &Self) {
        self.0.share(&other.0);
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: fmt::Debug> fmt::Debug for Map<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(key, value)| (key, value))).finish()
    }
}

impl<V: Clone> From<Vec<(Text, V)>> for Map<V> {
    fn from(mut entries: Vec<(Text, V)>) -> Self {
        // An API server and the store both give the entries in order.
        if !entries.is_sorted_by(|(a, _), (b, _)| a < b) {
            entries.reverse();
            entries.sort_by(|(a, _), (b, _)| a.cmp(b));
            entries.dedup_by(|(a, _), (b, _)| a == b);
        }
        Self(entries.into())
    }
}

impl<V: Clone> FromIterator<(Text, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (Text, V)>>(entries: I) -> Self {
        Vec::from_iter(entries).into()
    }
}

impl<V: Clone> IntoIterator for Map<V> {
    type Item = (Text, V);
    type IntoIter = <List<(Text, V)> as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, V> IntoIterator for &'a Map<V> {
    type Item = &'a (Text, V);
    type IntoIter = std::slice::Iter<'a, (Text, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<V: Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de, V: Deserialize<'de> + Clone> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MapVisitor(std::convert::identity))
    }
}

/// Reads a map, and converts each of its values with this function.
pub struct MapVisitor<Raw, V>(pub fn(Raw) -> V);

impl<'de, Raw: Deserialize<'de>, V: Clone> Visitor<'de> for MapVisitor<Raw, V> {
    type Value = Map<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Map<V>, A::Error> {
        // Few maps have more entries, and this spares them growing.
        let mut entries = Vec::with_capacity(8);
        while let Some((key, value)) = map.next_entry()? {
            entries.push((key, self.0(value)));
        }
        Ok(entries.into())
    }
}
