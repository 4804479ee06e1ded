//! Rows of text, for a terminal or a spreadsheet. Any cell may hold a caller's words.

use std::io::{self, Write};

use serde_json::Value;

/// A JSON value as a cell. Null is empty.
pub fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Unix milliseconds as a cell, to the second.
pub fn time(ms: &Value) -> String {
    let time = ms.as_i64().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map(|time| format!("{time:.0}")).unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub struct Table {
    rows: Vec<Vec<String>>,
    /// The columns from this one on are figures, and stand to the right.
    first_figure: usize,
}

impl Table {
    pub fn new<'a>(words: impl IntoIterator<Item = &'a str>, figures: &[&'a str]) -> Self {
        let header: Vec<_> = words.into_iter().chain(figures.iter().copied()).map(str::to_owned).collect();
        Self { first_figure: header.len() - figures.len(), rows: vec![header] }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let shown = |cell: &String| if cell.is_empty() { "-".to_owned() } else { printable(cell) };
        let rows: Vec<Vec<_>> = self.rows.iter().map(|row| row.iter().map(shown).collect()).collect();
        let width =
            |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
        let widths: Vec<_> = (0..).map_while(width).collect();
        for row in &rows {
            let cells =
                row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column < self.first_figure {
                    true => format!("{cell:<width$}"),
                    false => format!("{cell:>width$}"),
                });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }

    pub fn print_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        for row in &self.rows {
            csv.write_record(row.iter().map(|cell| inert(cell)))?;
        }
        csv.flush()
    }
}

pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A spreadsheet runs a cell that starts like a formula, and some split cells at semicolons. An apostrophe in those
/// places keeps it text.
fn inert(cell: &str) -> String {
    let guard = |part: &str| match part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    printable(cell).split(';').map(guard).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_reaches_a_spreadsheet_as_a_formula() {
        let mut table = Table::new(["text"], &[]);
        for cell in ["=1+1", "\t@x", "a;-2", "a,\"b\"", "team-a"] {
            table.push([cell.to_owned()]);
        }
        let mut csv = Vec::new();
        table.print_csv(&mut csv).unwrap();
        assert_eq!(String::from_utf8(csv).unwrap(), "text\n'=1+1\n' @x\na;'-2\n\"a,\"\"b\"\"\"\nteam-a\n");
    }
}
