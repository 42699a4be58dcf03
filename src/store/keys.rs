//! The bytes of every key.
//!
//! Text ends with a zero byte, and zero is escaped inside it. So keys sort as their parts do, and
//! the prefix for `web` never covers `web-2`.

use super::codec::damaged;
use crate::model::{Class, Key, Kind, Need, Seq, Term};
use crate::rules::{Range, Read};

/// These kinds are written as their position, counted from 1. Any other is 0, group and name.
static KINDS: [Kind; 17] = [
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
];

const TARGET: &[u8] = b"t";
const END: u8 = 0;
const ESCAPE: u8 = 1;

#[derive(Clone, Default)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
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
        let number = (1u8..).zip(&KINDS).find(|(_, listed)| *listed == kind).map(|(number, _)| number);
        self.0.push(number.unwrap_or(0));
        if number.is_some() { self } else { self.text(&kind.group).text(&kind.name) }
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
    pub fn byte(&mut self) -> Read<u8> {
        self.0.split_off_first().copied().ok_or_else(|| damaged("a key is cut short"))
    }

    pub fn text(&mut self) -> Read<String> {
        let mut bytes = Vec::with_capacity(32);
        loop {
            match self.byte()? {
                END => return String::from_utf8(bytes).map_err(|_| damaged("a key is not UTF-8")),
                ESCAPE => bytes.push(self.byte()?.saturating_sub(1)),
                byte => bytes.push(byte),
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

    pub fn text_bytes(self) -> Read<&'a [u8]> {
        self.bytes_of(Self::text)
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

/// The sequence number that ends the key of a block or of a past index entry.
pub fn trailing_seq(key: &[u8]) -> Read<Seq> {
    key.last_chunk().map(|bytes| Seq::from_be_bytes(*bytes)).ok_or_else(|| damaged("a key is cut short"))
}

/// The smallest key beyond all that start with `prefix`. No part of a key starts with 0xff.
pub fn beyond(prefix: &[u8]) -> Vec<u8> {
    [prefix, &[0xff]].concat()
}

pub fn object(key: &Key) -> Vec<u8> {
    Bytes::new(&[]).object(key).0
}

/// The prefix of a range's keys, and the first key to look at.
pub fn range(lead: &[u8], range: Range<'_>) -> (Vec<u8>, Vec<u8>) {
    let of_kind = Bytes::new(lead).kind(range.kind);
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

/// An index key is this, then the object's key, and for a past entry the end of its range.
pub fn term(term: &Term) -> Bytes {
    match term {
        Term::Target { namespace, kind, name } => Bytes::new(TARGET).text(namespace).text(kind).text(name),
        Term::Owner { namespace, kind, name } => Bytes::new(b"o").text(namespace).text(kind).text(name),
        Term::Selects { namespace, key, value } => Bytes::new(b"s").text(namespace).text(key).text(value),
        Term::Defines { group, kind } => Bytes::new(b"d").text(group).text(kind),
        Term::Node(name) => Bytes::new(b"n").text(name),
        Term::ProviderId(id) => Bytes::new(b"p").text(id),
        Term::Cluster(name) => Bytes::new(b"c").text(name),
        Term::Undecodable => Bytes::new(b"u"),
        Term::Needs(need, kind) => Bytes::new(&needs(*need)).kind(kind),
    }
}

/// The term that an index key starts with, if it is a target.
pub fn target_term(index_key: &[u8]) -> Option<&[u8]> {
    let end = memchr::memchr_iter(END, index_key).nth(2).filter(|_| index_key.starts_with(TARGET))?;
    index_key.get(..=end)
}

pub fn needs(need: Need) -> [u8; 1] {
    match need {
        Need::Owner => *b"O",
        Need::Template => *b"T",
    }
}

/// The name of a stream. Its first two bytes say what it holds, and of which class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamId {
    /// One object's entries.
    Entries(Class, Key),
    /// The time and object of every entry, in order.
    Journal(Class),
    /// The spans of the journal that mention a kind, or a kind in a namespace. Derived.
    Mentions(Class, Kind, Option<String>),
    /// Times for the sequence numbers whose journal was dropped by thinning.
    Thinnings,
}

fn class_byte(class: Class) -> u8 {
    match class {
        Class::Changes => b'c',
        Class::Pods => b'p',
        Class::Recommendations => b'r',
    }
}

pub fn entries_of(class: Class) -> [u8; 2] {
    [b'e', class_byte(class)]
}

pub fn entries(class: Class, key: &Key) -> Vec<u8> {
    Bytes::new(&entries_of(class)).object(key).0
}

pub fn journal(class: Class) -> Vec<u8> {
    vec![b'j', class_byte(class)]
}

pub fn mentions_of(class: Class) -> [u8; 2] {
    [b'm', class_byte(class)]
}

pub fn mentions(class: Class, kind: &Kind, namespace: Option<&str>) -> Vec<u8> {
    let mut bytes = Bytes::new(&mentions_of(class)).kind(kind);
    bytes.0.push(u8::from(namespace.is_some()));
    bytes.text(namespace.unwrap_or("")).0
}

pub fn thinnings() -> Vec<u8> {
    vec![b't', class_byte(Class::Recommendations)]
}

impl StreamId {
    pub fn decode(bytes: &[u8]) -> Read<Self> {
        let unknown = || damaged("a stream has an unknown name");
        let mut parts = Parts(bytes);
        let (role, class) = (parts.byte()?, parts.byte()?);
        let class = Class::ALL.into_iter().find(|it| class_byte(*it) == class).ok_or_else(unknown)?;
        let id = match role {
            b'e' => Self::Entries(class, parts.object()?),
            b'j' => Self::Journal(class),
            b'm' => {
                let (kind, is_scoped) = (parts.kind()?, parts.byte()? != 0);
                Self::Mentions(class, kind, Some(parts.text()?).filter(|_| is_scoped))
            }
            b't' => Self::Thinnings,
            _ => return Err(unknown()),
        };
        if parts.0.is_empty() { Ok(id) } else { Err(unknown()) }
    }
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
        fn any_bytes_decode_or_are_damage(role in "[ejmt][cpr]", rest: Vec<u8>) {
            let result = StreamId::decode(&[role.as_bytes(), &rest].concat());
            assert!(matches!(result, Ok(_) | Err(crate::rules::ReadError::Damaged(_))));
        }
    }
}
