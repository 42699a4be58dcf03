//! Text from a cluster, made harmless for a terminal or a spreadsheet.

/// Control characters, and those that reorder or break a line.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes each active character as `\u001b`, unless it is to be kept.
pub fn escape(text: &str, is_kept: fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match is_active(c) && !is_kept(c) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => escaped.push(c),
        }
    }
    escaped
}

/// For text in which line breaks and tabs have their place.
pub fn plain_lines(text: &str) -> String {
    escape(text, |c| matches!(c, '\n' | '\t'))
}
