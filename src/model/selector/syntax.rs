//! The string form of a selector.

use std::collections::HashSet;
use std::iter::Peekable;

use super::label::check_label_value;
use super::{Requirement, Selector, Test};
use crate::model::{List, Text};

const SYMBOLS: [&str; 9] = ["==", "!=", "=", "!", "(", ")", ",", ">", "<"];
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;

impl Selector {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut tokens = tokenize(text);
        let mut requirements = Vec::new();
        while tokens.peek().is_some() {
            if !requirements.is_empty() {
                expect(&mut tokens, ",")?;
            }
            requirements.push(requirement(&mut tokens)?);
        }
        Ok(Self(requirements.into()))
    }

    /// Reads a scale subresource's selector as upstream's client does, by way of the structured
    /// form. That form lacks `!=`, `>` and `<`, and keeps one equality per key: the last.
    pub fn parse_scale(text: &str) -> Result<Self, String> {
        let (mut requirements, mut equated) = (Self::parse(text)?.0.to_vec(), HashSet::new());
        let is_unusable = |it: &&Requirement| matches!(it.test, Test::NotEquals(_) | Test::Above(_) | Test::Below(_));
        if let Some(unusable) = requirements.iter().find(is_unusable) {
            return Err(format!("VPA cannot use the operator in {unusable}"));
        }
        requirements.reverse();
        requirements.retain(|it| !matches!(it.test, Test::Equals(_)) || equated.insert(it.key.clone()));
        requirements.reverse();
        Ok(Self(requirements.into()))
    }
}

fn tokenize(text: &str) -> Tokens<'_> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start_matches(SPACE);
    while !rest.is_empty() {
        let length = match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => symbol.len(),
            None => rest.find(|c| "=!(),><".contains(c) || SPACE.contains(&c)).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        tokens.push(token);
        rest = after.trim_start_matches(SPACE);
    }
    tokens.into_iter().peekable()
}

fn requirement(tokens: &mut Tokens<'_>) -> Result<Requirement, String> {
    let negated = tokens.next_if_eq(&"!").is_some();
    let key = word(tokens).ok_or_else(|| unexpected("a label key", tokens))?;
    if negated {
        return Requirement::new(key, Test::DoesNotExist);
    }
    let test = match tokens.next_if(|token| *token != ",") {
        None => Test::Exists,
        Some("=" | "==") => Test::Equals(value(tokens)),
        Some("!=") => Test::NotEquals(value(tokens)),
        Some("in") => Test::In(set(tokens)?),
        Some("notin") => Test::NotIn(set(tokens)?),
        Some(">") => Test::Above(bound(tokens)?),
        Some("<") => Test::Below(bound(tokens)?),
        Some(other) => return Err(format!("expected an operator after {key:?}, found {other:?}")),
    };
    Requirement::new(key, test)
}

fn word<'a>(tokens: &mut Tokens<'a>) -> Option<&'a str> {
    tokens.next_if(|token| !SYMBOLS.contains(token))
}

/// A missing value is the empty string.
fn value(tokens: &mut Tokens<'_>) -> Text {
    word(tokens).unwrap_or("").into()
}

fn set(tokens: &mut Tokens<'_>) -> Result<List<Text>, String> {
    expect(tokens, "(")?;
    let mut values = vec![value(tokens)];
    while tokens.next_if_eq(&",").is_some() {
        values.push(value(tokens));
    }
    // Kubernetes takes two commas in a row as one step, and then wants more than the end.
    let trailing_commas = values.iter().skip(1).rev().take_while(|value| value.is_empty()).count();
    if trailing_commas > 0 && trailing_commas % 2 == 0 {
        return Err(unexpected("a value", tokens));
    }
    expect(tokens, ")")?;
    Ok(values.into())
}

fn bound(tokens: &mut Tokens<'_>) -> Result<i64, String> {
    let text = value(tokens);
    check_label_value(&text)?;
    text.parse().map_err(|_| format!("> and < need an integer, found {text:?}"))
}

fn expect(tokens: &mut Tokens<'_>, symbol: &str) -> Result<(), String> {
    match tokens.next_if(|token| *token == symbol) {
        Some(_) => Ok(()),
        None => Err(unexpected(&format!("{symbol:?}"), tokens)),
    }
}

fn unexpected(wanted: &str, tokens: &mut Tokens<'_>) -> String {
    match tokens.peek() {
        Some(found) => format!("expected {wanted}, found {found:?}"),
        None => format!("expected {wanted}, found the end"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_tests_what_kubernetes_tests() {
        let labels = [("a", "x"), ("empty", ""), ("n", "7"), ("in", "notin")];
        let labels = labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let holds = |text: &str| Selector::parse(text).unwrap().matches(&labels);
        for text in [
            "",
            " a == x ,\tn\n",
            "b!=x",
            "a in (y,x)",
            "b notin (x)",
            "empty",
            "!b",
            "n>6,n<8",
            "empty=",
            "empty in ()",
            "empty in (a,)",
            "empty in (a,,b)",
            "in in (notin)",
        ] {
            assert!(holds(text), "{text}");
        }
        for text in ["a=X", "a!=x", "b=", "b in ()", "a notin (x)", "!empty", "n>7", "a<9", "a,b"] {
            assert!(!holds(text), "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in [
            ",a",
            "a,",
            "a,,b",
            "a=b=c",
            "!a=b",
            "a>=1",
            "a in (x y)",
            "a in x",
            "a in (x,,)",
            "a>-1",
            "a>b",
            "a IN (x)",
            "A.com/a",
            "a/b/c",
            "a=-x",
            "a='x'",
        ] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(4_000))]

        #[test]
        fn what_parses_survives_printing(text in "(a|b/c|1|é|in|notin|[=!(),<> ]){0,9}") {
            if let Ok(selector) = Selector::parse(&text) {
                assert_eq!(Selector::parse(&selector.to_string()), Ok(selector));
            }
        }
    }
}
