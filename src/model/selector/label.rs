//! What makes a label, or a namespace's name, legal.

pub fn check_label_key(key: &str) -> Result<(), String> {
    let legal = match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(key),
    };
    legal.then_some(()).ok_or_else(|| format!("{key:?} is not a legal label key"))
}

pub fn check_label_value(value: &str) -> Result<(), String> {
    let legal = value.is_empty() || is_name(value);
    legal.then_some(()).ok_or_else(|| format!("{value:?} is not a legal label value"))
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_spelled(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Whether a text can name a namespace.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lowercase_name(text)
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_lowercase_name)
}

fn is_lowercase_name(text: &str) -> bool {
    is_spelled(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_spelled(text: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(anywhere) && text.ends_with(anywhere) && text.chars().all(|c| anywhere(c) || inside.contains(c))
}
