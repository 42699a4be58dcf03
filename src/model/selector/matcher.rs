//! A selector prepared for many pods: a match costs the pod's labels, however long the selector.

use std::collections::{HashMap, HashSet};

use super::requirement::{Labels, Requirement, Selector, Test};
use crate::model::Text;

pub struct Matcher {
    by_key: HashMap<Text, Allowed>,
    /// How many of those keys a pod must carry.
    required: usize,
}

/// All requirements on one key, for a pod that carries it.
#[derive(Default)]
struct Allowed {
    is_required: bool,
    only: Option<HashSet<Text>>,
    except: HashSet<Text>,
    above: Option<i64>,
    below: Option<i64>,
}

impl Allowed {
    fn narrow(&mut self, test: &Test) {
        let mut keep = |values: &[Text]| {
            let kept = values.iter().filter(|value| self.only.as_ref().is_none_or(|only| only.contains(*value)));
            self.only = Some(kept.cloned().collect());
        };
        match test {
            Test::Equals(value) => keep(std::slice::from_ref(value)),
            Test::In(values) => keep(values),
            Test::DoesNotExist => keep(&[]),
            Test::NotEquals(value) => self.except.extend([value.clone()]),
            Test::NotIn(values) => self.except.extend(values.iter().cloned()),
            Test::Above(bound) => self.above = self.above.max(Some(*bound)),
            Test::Below(bound) => self.below = Some(self.below.map_or(*bound, |below| below.min(*bound))),
            Test::Exists => {}
        }
        self.is_required |= !matches!(test, Test::DoesNotExist | Test::NotEquals(_) | Test::NotIn(_));
    }

    fn admits(&self, value: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(value))
            && !self.except.contains(value)
            && self.above.is_none_or(|bound| value.parse().is_ok_and(|number: i64| number > bound))
            && self.below.is_none_or(|bound| value.parse().is_ok_and(|number: i64| number < bound))
    }
}

impl Matcher {
    pub fn new(selector: &Selector) -> Self {
        let mut by_key: HashMap<Text, Allowed> = HashMap::new();
        for Requirement { key, test } in &selector.0 {
            by_key.entry(key.clone()).or_default().narrow(test);
        }
        Self { required: by_key.values().filter(|allowed| allowed.is_required).count(), by_key }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let carried = labels.iter().try_fold(0, |carried, (key, value)| match self.by_key.get(key) {
            Some(allowed) => allowed.admits(value).then_some(carried + usize::from(allowed.is_required)),
            None => Some(carried),
        });
        carried == Some(self.required)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(4_000))]

        #[test]
        fn it_agrees_with_each_requirement_in_turn(
            terms in proptest::collection::vec("!?[ab]|[ab](=|!=|>|<)[12]|[ab] (in|notin) \\([12],[23]\\)", 0..5),
            labels in proptest::collection::btree_map("[abc]", "[123x]", 0..3),
        ) {
            let selector = Selector::parse(&terms.join(",")).unwrap();
            let labels: Labels = labels.iter().map(|(key, value)| (key.into(), value.into())).collect();
            assert_eq!(Matcher::new(&selector).matches(&labels), selector.0.iter().all(|it| it.holds(&labels)));
        }
    }
}
