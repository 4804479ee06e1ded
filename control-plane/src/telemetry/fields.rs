//! The message and the fields of a line in the text log.
//!
//! Every call has a line, with a dozen fields. The library's own formatter styles each name, and passes each
//! character of the message through two writers.

use std::fmt::{self, Debug, NumBuffer, Write};

use tracing::field::{Field, Visit};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::Writer;

pub struct Fields;

impl<'writer> FormatFields<'writer> for Fields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'writer>, fields: R) -> fmt::Result {
        let mut line = Line(String::with_capacity(512));
        fields.record(&mut line);
        writer.write_str(line.0.strip_prefix(' ').unwrap_or_default())
    }
}

struct Line(String);

impl Line {
    fn add(&mut self, field: &Field, write: impl FnOnce(&mut String)) {
        match field.name() {
            // Where a record of the `log` crate came from, which the line's target has said.
            name if name.starts_with("log.") => return,
            "message" => self.0.push(' '),
            name => self.0.extend([" ", name, "="]),
        }
        write(&mut self.0);
    }
}

impl Visit for Line {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, |line| line.push_str(value.format_into(&mut NumBuffer::new())));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, |line| line.push_str(value.format_into(&mut NumBuffer::new())));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match value.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) {
            true => self.add(field, |line| line.extend(["\"", value, "\""])),
            false => self.record_debug(field, &value),
        }
    }

    /// Nothing that is logged may steer a terminal.
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let steers = |it: char| it.is_control() && !matches!(it, '\n' | '\t');
        self.add(field, |line| {
            let start = line.len();
            let _ = write!(line, "{value:?}");
            if line[start..].contains(steers) {
                for it in line.split_off(start).chars() {
                    if steers(it) { line.extend(it.escape_debug()) } else { line.push(it) }
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};

    use super::Fields;

    #[test]
    fn no_text_ends_its_field_or_steers_a_terminal() {
        let mut file = tempfile::tempfile().unwrap();
        let log = tracing_subscriber::fmt().without_time().with_ansi(false).with_target(false).fmt_fields(Fields);
        tracing::subscriber::with_default(log.with_writer(file.try_clone().unwrap()).finish(), || {
            let (odd, none) = ("a\" b=\\\n\u{9b}", None::<u64>);
            tracing::info!(plain = "a b", odd, none, up = 7u32, down = -7, usd = 0.5, log.line = 1, "é\x1b[2J\r\u{9b}");
        });
        let mut line = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut line)).unwrap();
        let expected = r#"INFO é\u{1b}[2J\r\u{9b} plain="a b" odd="a\" b=\\\n\u{9b}" up=7 down=-7 usd=0.5"#;
        assert_eq!(line.trim(), expected);
    }
}
