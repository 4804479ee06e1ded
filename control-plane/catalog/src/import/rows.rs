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

pub fn csv(bytes: &[u8]) -> Result<Vec<Value>> {
    let text = text(bytes)?;
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let delimiter = b",;\t".iter().copied().find(|it| first_line.as_bytes().contains(it)).unwrap_or(b',');
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let header = reader.headers()?.clone();
    ensure!(header.len() > 1, "its first line is not a list of columns");
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.context("it is not valid CSV")?;
        if record.iter().any(|cell| !cell.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            ensure!(
                record.len() == header.len(),
                "line {line} has {} cells, and the first {}",
                record.len(),
                header.len()
            );
            rows.push(header.iter().zip(&record).collect());
        }
    }
    Ok(rows)
}

pub fn parquet_or_csv(bytes: &[u8]) -> Result<Vec<Value>> {
    if !bytes.starts_with(b"PAR1") {
        return csv(bytes);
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
