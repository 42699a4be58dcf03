//! What makes a label legal.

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

fn is_subdomain(text: &str) -> bool {
    let lowercase = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253 && text.split('.').all(|part| is_spelled(part, lowercase, "-"))
}

fn is_spelled(text: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(anywhere) && text.ends_with(anywhere) && text.chars().all(|c| anywhere(c) || inside.contains(c))
}
