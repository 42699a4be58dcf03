//! The bytes of every key.
//!
//! Text ends with a zero byte, and zero is escaped inside it. So keys sort as their parts do, and
//! the prefix for `web` never covers `web-2`.

use std::borrow::Cow;

use super::codec::damaged;
use crate::model::{Class, IndexKey, Key, Kind, Need, Range, Read, Seq, Text};

/// These kinds are written as their position, counted from 1. Any other is 0, group and name.
/// Identities sort last, so that a pass over a segment has met their events by then.
static KINDS: [Kind; 18] = [
    Kind::VPA,
    Kind::KATALYST_VPA,
    Kind::POD,
    Kind::DEPLOYMENT,
    Kind::REPLICA_SET,
    Kind::STATEFUL_SET,
    Kind::DAEMON_SET,
    Kind::REPLICATION_CONTROLLER,
    Kind::JOB,
    Kind::CRON_JOB,
    Kind::CRD,
    Kind::HPA,
    Kind::NODE,
    Kind::SOURCE,
    Kind::FINDING,
    Kind::SETTINGS,
    Kind::STORE,
    Kind::IDENTITY,
];

const END: u8 = 0;
const ESCAPE: u8 = 1;

#[derive(Clone, Default)]
pub struct Builder(pub Vec<u8>);

impl Builder {
    pub fn new(prefix: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(96);
        bytes.extend_from_slice(prefix);
        Self(bytes)
    }

    pub fn text(mut self, text: &str) -> Self {
        for run in text.as_bytes().split_inclusive(|byte| matches!(*byte, END | ESCAPE)) {
            match run {
                [plain @ .., byte @ (END | ESCAPE)] => self.0.extend(plain.iter().chain(&[ESCAPE, byte + 1])),
                plain => self.0.extend_from_slice(plain),
            }
        }
        self.0.push(END);
        self
    }

    pub fn kind(mut self, kind: &Kind) -> Self {
        let number = number(kind);
        self.0.push(number);
        if number > 0 { self } else { self.text(&kind.group).text(&kind.name) }
    }

    pub fn object(self, key: &Key) -> Self {
        self.kind(&key.kind).text(&key.namespace).text(&key.name)
    }

    pub fn seq(mut self, seq: Seq) -> Self {
        self.0.extend(seq.to_be_bytes());
        self
    }
}

/// Reads a key's parts in order.
pub struct Parts<'a>(pub &'a [u8]);

impl<'a> Parts<'a> {
    fn byte(&mut self) -> Read<u8> {
        self.0.split_off_first().copied().ok_or_else(|| damaged("a key is cut short"))
    }

    pub fn text(&mut self) -> Read<Text> {
        let mut bytes = Cow::Borrowed(&[][..]);
        loop {
            let plain = memchr::memchr2(END, ESCAPE, self.0).unwrap_or(self.0.len());
            match self.0.split_off(..plain).unwrap_or_default() {
                run if bytes.is_empty() => bytes = run.into(),
                run => bytes.to_mut().extend_from_slice(run),
            }
            match self.byte()? {
                END => return str::from_utf8(&bytes).map(Text::from).map_err(|_| damaged("a key is not UTF-8")),
                _ => bytes.to_mut().push(self.byte()?.saturating_sub(1)),
            }
        }
    }

    pub fn kind(&mut self) -> Read<Kind> {
        match usize::from(self.byte()?).checked_sub(1) {
            None => Ok(Kind::new(&self.text()?, &self.text()?)),
            Some(index) => KINDS.get(index).cloned().ok_or_else(|| damaged("a key has an unknown kind")),
        }
    }

    pub fn object(&mut self) -> Read<Key> {
        Ok(Key { kind: self.kind()?, namespace: self.text()?, name: self.text()? })
    }

    pub fn kind_bytes(self) -> Read<&'a [u8]> {
        self.bytes_of(Self::kind)
    }

    /// An object's kind and namespace, which make its *group*.
    pub fn group_bytes(self) -> Read<&'a [u8]> {
        self.bytes_of(|parts| parts.kind().and_then(|_| parts.text()))
    }

    fn bytes_of<T>(mut self, part: fn(&mut Self) -> Read<T>) -> Read<&'a [u8]> {
        let whole = self.0;
        part(&mut self)?;
        Ok(whole.get(..whole.len() - self.0.len()).unwrap_or(whole))
    }
}

/// What follows a prefix that `key` is known to have.
pub fn rest<'a>(key: &'a [u8], prefix: &[u8]) -> Parts<'a> {
    Parts(key.get(prefix.len()..).unwrap_or_default())
}

/// The smallest key beyond all that start with `prefix`. No part of a key starts with 0xff.
pub fn beyond(prefix: &[u8]) -> Vec<u8> {
    [prefix, &[0xff]].concat()
}

pub fn object(key: &Key) -> Vec<u8> {
    Builder::new(&[]).object(key).0
}

/// Whether the disk cap leaves an object's rows alone. Gaps, whose keys have no name, and the sources' states say
/// what the rest of the history is worth, and take up next to nothing.
pub fn is_spared(object: &[u8]) -> bool {
    object.ends_with(&[END, END]) || object.starts_with(&kind(&Kind::SOURCE))
}

pub fn kind(kind: &Kind) -> Vec<u8> {
    Builder::new(&[]).kind(kind).0
}

/// The prefix of a range's keys, and the first key to look at.
pub fn range(range: Range<'_>) -> (Vec<u8>, Vec<u8>) {
    let of_kind = Builder::new(&[]).kind(range.kind);
    let prefix = match range.namespace {
        Some(namespace) => of_kind.clone().text(namespace).0,
        None => of_kind.0.clone(),
    };
    let start = match range.after {
        Some((namespace, Some(name))) => beyond(&of_kind.text(namespace).text(name).0),
        Some((namespace, None)) => beyond(&of_kind.text(namespace).0),
        None => Vec::new(),
    };
    (prefix, start)
}

/// An index key is this, then the object's key.
pub fn index_key(index_key: &IndexKey) -> Builder {
    match index_key {
        IndexKey::Target { namespace, kind, name } => Builder::new(b"t").text(namespace).text(kind).text(name),
        IndexKey::Owner { namespace, kind, name } => Builder::new(b"o").text(namespace).text(kind).text(name),
        IndexKey::Selects { namespace, key, value } => Builder::new(b"s").text(namespace).text(key).text(value),
        IndexKey::Defines { group, kind } => Builder::new(b"d").text(group).text(kind),
        IndexKey::Node(name) => Builder::new(b"n").text(name),
        IndexKey::ProviderId(id) => Builder::new(b"p").text(id),
        IndexKey::Cluster(name) => Builder::new(b"c").text(name),
        IndexKey::Undecodable => Builder::new(b"u"),
        IndexKey::Needs(need, kind) => Builder::new(&needs(*need)).kind(kind),
    }
}

pub fn needs(need: Need) -> [u8; 1] {
    match need {
        Need::Owner => *b"O",
        Need::Template => *b"T",
    }
}

pub fn class_byte(class: Class) -> u8 {
    match class {
        Class::Changes => b'c',
        Class::Pods => b'p',
        Class::Recommendations => b'r',
        Class::Checkpoints => b'k',
    }
}

fn number(kind: &Kind) -> u8 {
    (1..).zip(&KINDS).find(|(_, listed)| *listed == kind).map_or(0, |(number, _)| number)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "[\\x00-\\x02a\\-é]{0,4}";

    proptest::proptest! {
        #![proptest_config(crate::seeded(2_000))]

        #[test]
        fn keys_round_trip_sort_as_their_parts_and_never_nest(a in (TEXT, TEXT), b in (TEXT, TEXT)) {
            let kind = Kind::new(&a.1, "Custom");
            let (first, second) = (kind.key(&a.0, &a.1), kind.key(&b.0, &b.1));
            assert_eq!(Parts(&object(&first)).object().unwrap(), first);
            assert_eq!(object(&first).cmp(&object(&second)), a.cmp(&b));
            assert_eq!(object(&first).starts_with(&object(&second)), a == b);
        }

        #[test]
        fn any_bytes_decode_or_are_damage(bytes: Vec<u8>) {
            assert!(matches!(Parts(&bytes).object(), Ok(_) | Err(crate::model::ReadError::Damaged(_))));
        }
    }
}
