//! From a file's bytes to its rows.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::Value;

/// Parquet can state any number of rows in a few bytes.
const MOST_ROWS: usize = 1_000_000;

fn text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!text.trim().is_empty(), "it is empty");
    ensure!(!text.trim_start().starts_with('<'), "it is an HTML page, and not the data");
    Ok(text)
}

pub fn json(bytes: &[u8]) -> Result<Value> {
    serde_json::from_str(&text(bytes)?).context("it is not valid JSON")
}

/// The list in `{"data": [...]}`.
pub fn data(bytes: &[u8]) -> Result<Vec<Value>> {
    match json(bytes)?.get_mut("data").map(Value::take) {
        Some(Value::Array(rows)) => Ok(rows),
        _ => bail!("it has no \"data\" list; has the format changed?"),
    }
}

pub fn yaml(bytes: &[u8]) -> Result<Vec<Value>> {
    serde_yaml::from_str(&text(bytes)?).context("it is not a YAML list of results")
}

/// The header is the first line that has a column `named`. A spreadsheet may put titles above it.
pub fn csv(bytes: &[u8], named: &str) -> Result<Vec<Value>> {
    let text = text(bytes)?;
    let heads = |line: &str, delimiter: u8| {
        line.split(char::from(delimiter)).any(|cell| cell.trim().trim_matches('"').trim().eq_ignore_ascii_case(named))
    };
    let mut lines = text.split_inclusive(['\r', '\n']).scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line))
    });
    let found = lines.find_map(|(at, line)| Some((at, *b",;\t".iter().find(|it| heads(line, **it))?)));
    let (start, delimiter) = found.with_context(|| format!("it has no \"{named}\" column; has the format changed?"))?;
    let (titles, table) = text.split_at(start);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let header = reader.headers()?.clone();
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.context("it is not valid CSV")?;
        if record.iter().any(|cell| !cell.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line) + titles.matches('\n').count() as u64;
            ensure!(
                record.len() == header.len(),
                "line {line} has {} cells, and the header {}",
                record.len(),
                header.len()
            );
            let cell = |cell: &str| if delimiter == b';' { with_decimal_point(cell) } else { cell.to_owned() };
            rows.push(header.iter().zip(record.iter().map(cell)).collect());
        }
    }
    Ok(rows)
}

/// Spreadsheets use semicolons where the comma is the decimal mark.
fn with_decimal_point(cell: &str) -> String {
    let pointed = cell.replacen(',', ".", 1);
    if super::number(&pointed.as_str().into()).is_some() { pointed } else { cell.to_owned() }
}

pub fn parquet_or_csv(bytes: &[u8], named: &str) -> Result<Vec<Value>> {
    if !bytes.starts_with(b"PAR1") {
        return csv(bytes, named);
    }
    // The reader panics on some damaged files.
    let read = std::panic::catch_unwind(|| parquet(bytes)).ok().context("it is a damaged Parquet file")?;
    read.context("its Parquet cannot be read")
}

fn parquet(bytes: &[u8]) -> Result<Vec<Value>> {
    let reader = SerializedFileReader::new(bytes::Bytes::copy_from_slice(bytes))?;
    let cell = |field: &Field| match field {
        Field::Null => Value::Null,
        Field::Str(text) => text.as_str().into(),
        number => number.to_string().into(),
    };
    let mut rows = Vec::new();
    for row in reader.get_row_iter(None)? {
        ensure!(rows.len() < MOST_ROWS, "it has over {MOST_ROWS} rows");
        rows.push(row?.get_column_iter().map(|(name, field)| (name.as_str(), cell(field))).collect());
    }
    Ok(rows)
}
