//! What reaches the terminal. Answers go to standard output and all else to standard error, and
//! text from a cluster can neither move the cursor nor pose as a line of ours.

use std::fmt::Display;
use std::io::{BufWriter, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::Severity;
use crate::model::escaping::{escape, is_active};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The codes are taken out again wherever the output is no terminal.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn severity(severity: Severity) -> String {
    let style = match severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        Severity::Info => DIM,
    };
    paint(style, severity)
}

fn is_printable(text: &[u8]) -> bool {
    // Without an early exit, the compiler can test many bytes at once.
    text.iter().fold(true, |all, byte| all & matches!(byte, b'\n' | b' '..=b'~'))
}

/// For text that is in no answer.
pub fn plain(text: &str) -> String {
    escape(text, |_| false)
}

/// Escapes every string of an answer, so that no renderer has to remember to.
pub fn defuse<T: Serialize + DeserializeOwned>(answer: T) -> anyhow::Result<T> {
    fn defused(value: Value) -> Value {
        match value {
            Value::String(text) => plain(&text).into(),
            Value::Array(items) => items.into_iter().map(defused).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, value)| (plain(&name), defused(value))).collect(),
            other => other,
        }
    }
    /// Fails at the first text that could act on a terminal, which nearly no answer has.
    struct Harmless;
    impl Write for Harmless {
        fn write(&mut self, json: &[u8]) -> std::io::Result<usize> {
            // JSON writes each ASCII control as an escape, and writes that in one piece.
            let is_escape = json.windows(2).any(|pair| matches!(pair, [b'\\', next] if *next != b'"'));
            let is_harmless = !is_escape && (is_printable(json) || !String::from_utf8_lossy(json).contains(is_active));
            if is_harmless { Ok(json.len()) } else { Err(ErrorKind::InvalidData.into()) }
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    match serde_json::to_writer(Harmless, &answer) {
        Ok(()) => Ok(answer),
        Err(_) => Ok(serde_json::from_value(defused(serde_json::to_value(answer)?))?),
    }
}

/// JSON itself escapes only the ASCII controls. The escapes added here leave its meaning as it is.
pub fn json(value: &Value) -> String {
    escape(&format!("{value:#}\n"), |c| c == '\n')
}

/// Prints what [`json`] gives as it is made, since a long list takes several times its memory as text.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    struct Escaping<W>(W);
    impl<W: Write> Write for Escaping<W> {
        fn write(&mut self, text: &[u8]) -> std::io::Result<usize> {
            match is_printable(text) {
                true => self.0.write_all(text)?,
                false => self.0.write_all(escape(&String::from_utf8_lossy(text), |c| c == '\n').as_bytes())?,
            }
            Ok(text.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            self.0.flush()
        }
    }
    // The buffer passes on only whole writes, so no character is cut in two.
    let mut out = BufWriter::with_capacity(64 << 10, Escaping(std::io::stdout().lock()));
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(std::io::Error::from);
    has_reader(written.and_then(|()| writeln!(out)).and_then(|()| out.flush())).map(drop)
}

pub fn json_line(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(plain(&serde_json::to_string(value)?) + "\n")
}

/// An answer with text that could act on a terminal comes in the style of JSON, which is YAML too.
pub fn yaml(value: &impl Serialize) -> anyhow::Result<String> {
    let yaml = serde_saphyr::to_string(value)?;
    Ok(if yaml.contains(|c| is_active(c) && c != '\n') { json(&serde_json::to_value(value)?) } else { yaml })
}

/// How wide prose may be. `None` in a pipe, where a line stays whole for grep.
pub fn columns() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    Some(usize::from(size.ws_col)).filter(|columns| *columns > 0)
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    try_print(text).map(drop)
}

/// Returns whether the reader is still there.
pub fn try_print(text: &str) -> anyhow::Result<bool> {
    let mut out = anstream::stdout().lock();
    has_reader(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

fn has_reader(written: std::io::Result<()>) -> anyhow::Result<bool> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => anyhow::bail!("cannot write the output: {error}"),
        written => Ok(written.is_ok()),
    }
}

pub fn note(text: &str) {
    writeln!(anstream::stderr(), "{}", plain(text)).ok();
}

pub fn warning(text: &str) {
    complain(YELLOW, "warning", text);
}

pub fn error(text: &str) {
    complain(RED, "error", text);
}

fn complain(style: Style, level: &str, text: &str) {
    writeln!(anstream::stderr(), "{}: {}", paint(style.bold(), level), plain(text)).ok();
}
