//! A SELECT whose conditions are all joined by AND. Its SQL is fixed text, and all that users type travels
//! beside it as parameters.

use std::fmt::Display;

#[derive(Clone)]
pub struct Select {
    head: &'static str,
    conditions: Vec<&'static str>,
    tail: &'static str,
    parameters: Vec<(String, String)>,
}

impl Select {
    /// The parts before and after WHERE.
    pub fn new(head: &'static str, tail: &'static str) -> Self {
        Self { head, conditions: vec!["true"], tail, parameters: Vec::new() }
    }

    pub fn and(mut self, condition: &'static str) -> Self {
        self.conditions.push(condition);
        self
    }

    /// With a value, adds a condition and gives that value to the first `{name:Type}` in it.
    pub fn and_with(self, condition: &'static str, value: Option<impl Display>) -> Self {
        let Some(value) = value else { return self };
        self.with(condition.split(['{', ':']).nth(1).unwrap_or_default(), value).and(condition)
    }

    /// Gives a value to `{name:Type}`, wherever that stands.
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        // A value is read as a field of tab-separated text.
        let escaped = value.to_string().replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n");
        self.parameters.push((format!("param_{name}"), escaped));
        self
    }

    pub fn sql(&self) -> String {
        format!("{} WHERE ({}) {}", self.head, self.conditions.join(") AND ("), self.tail)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
