//! Requirements, and selectors as lists of them.

use std::fmt;

use itertools::Itertools;

use super::label::{check_label_key, check_label_value};
use crate::model::{List, Map, Share, Text};

pub type Labels = Map<Text>;

/// A selector without requirements matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub List<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: Text,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equals(Text),
    NotEquals(Text),
    In(List<Text>),
    NotIn(List<Text>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

impl Requirement {
    /// Refuses what Kubernetes would: an illegal key or value, or an empty set.
    pub fn new(key: &str, test: Test) -> Result<Self, String> {
        check_label_key(key)?;
        match &test {
            Test::Equals(value) | Test::NotEquals(value) => check_label_value(value)?,
            Test::In(values) | Test::NotIn(values) if values.is_empty() => {
                return Err(format!("the set of values for {key:?} is empty"));
            }
            Test::In(values) | Test::NotIn(values) => {
                values.iter().try_for_each(|value| check_label_value(value))?;
            }
            Test::Exists | Test::DoesNotExist | Test::Above(_) | Test::Below(_) => {}
        }
        Ok(Self { key: key.into(), test })
    }

    pub fn holds(&self, labels: &Labels) -> bool {
        let label = labels.get(&self.key);
        let number = || label.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            Test::Equals(value) => label == Some(value),
            Test::NotEquals(value) => label != Some(value),
            Test::In(values) => label.is_some_and(|label| values.contains(label)),
            Test::NotIn(values) => label.is_none_or(|label| !values.contains(label)),
            Test::Exists => label.is_some(),
            Test::DoesNotExist => label.is_none(),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl Selector {
    pub fn of_labels(labels: &Labels) -> Self {
        let equality =
            |(key, value): &(Text, Text)| Requirement { key: key.clone(), test: Test::Equals(value.clone()) };
        Self(labels.iter().map(equality).collect())
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.holds(labels))
    }

    /// Keys that every matching object carries, each with the values that it can have.
    pub fn anchors(&self) -> impl Iterator<Item = (&str, &[Text])> {
        self.0.iter().filter_map(|Requirement { key, test }| match test {
            Test::Equals(value) => Some((key.as_str(), std::slice::from_ref(value))),
            Test::In(values) => Some((key.as_str(), values.as_slice())),
            _ => None,
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.test {
            Test::Equals(value) => write!(f, "{key}={value}"),
            Test::NotEquals(value) => write!(f, "{key}!={value}"),
            Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
            Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
            Test::Exists => write!(f, "{key}"),
            Test::DoesNotExist => write!(f, "!{key}"),
            Test::Above(bound) => write!(f, "{key}>{bound}"),
            Test::Below(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().format(","))
    }
}

impl Share for Requirement {
    fn share(&mut self, other: &Self) {
        self.key.share(&other.key);
        if let (Test::Equals(own), Test::Equals(other)) = (&mut self.test, &other.test) {
            own.share(other);
        }
    }
}
