//! A statement for either database. It is written for SQLite, and [`IN_POSTGRES`] is all that differs.

use std::fmt::Write;
use std::sync::Arc;

use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, AssertSqlSafe, ColumnIndex, Database, Decode, Encode, IntoArguments, Postgres, Sqlite, Type};

const IN_POSTGRES: [(&str, &str); 9] = [
    ("json_each(?)", "json_array_elements_text(CAST(? AS json))"),
    ("json_quote(", "to_json("),
    ("rowid", "ctid"),
    ("INSERT OR FAIL", "INSERT"),
    (" INTEGER", " BIGINT"),
    (" BLOB", " BYTEA"),
    (" TEXT", " TEXT COLLATE \"C\""),
    (" STRICT, WITHOUT ROWID", ""),
    (" STRICT", ""),
];

pub fn for_postgres(text: &str) -> String {
    let text = IN_POSTGRES.into_iter().fold(text.to_owned(), |text, (sqlite, postgres)| text.replace(sqlite, postgres));
    let mut parts = text.split('?');
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for (number, part) in (1..).zip(parts) {
        let _ = write!(numbered, "${number}{part}");
    }
    numbered
}

/// PostgreSQL wants to know the type of a null too.
#[derive(Clone)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<Arc<str>>),
    Blob(Vec<u8>),
}

impl From<&str> for Value {
    /// A caller can put a NUL in its own words, and PostgreSQL would refuse the whole batch.
    fn from(text: &str) -> Self {
        Self::Text(Some(match text {
            "" => Arc::default(),
            _ if text.contains('\0') => text.replace('\0', "\u{fffd}").into(),
            _ => text.into(),
        }))
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        text.map_or(Self::Text(None), Self::from)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Blob(bytes)
    }
}

/// What `json_each(?)` takes.
pub fn list<T: serde::Serialize>(items: impl Iterator<Item = T>) -> Value {
    serde_json::to_string(&items.collect::<Vec<_>>()).unwrap_or_default().as_str().into()
}

pub struct Sql {
    pub text: String,
    pub values: Vec<Value>,
}

/// Each `?` in `text` is a value. The text itself is never a user's.
pub fn sql(text: impl Into<String>) -> Sql {
    Sql { text: text.into(), values: Vec::new() }
}

impl Sql {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn then(mut self, more: &str) -> Self {
        self.text.push_str(more);
        self
    }

    pub fn for_sqlite(self) -> Query<'static, Sqlite, <Sqlite as Database>::Arguments> {
        query(self.text, self.values)
    }

    pub fn for_postgres(self) -> Query<'static, Postgres, <Postgres as Database>::Arguments> {
        query(for_postgres(&self.text), self.values)
    }
}

fn query<D: Database>(text: String, values: Vec<Value>) -> Query<'static, D, D::Arguments>
where
    D::Arguments: IntoArguments<D>,
    Option<i64>: Encode<'static, D> + Type<D>,
    Option<Arc<str>>: Encode<'static, D> + Type<D>,
    Vec<u8>: Encode<'static, D> + Type<D>,
{
    let mut arguments = D::Arguments::default();
    arguments.reserve(values.len(), 0);
    for value in values {
        let added = match value {
            Value::Integer(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Blob(bytes) => arguments.add(bytes),
        };
        added.expect("only a value of 2 GiB cannot be encoded");
    }
    sqlx::query_with(AssertSqlSafe(text), arguments)
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<'r, T>(&'r self, column: impl ColumnIndex<SqliteRow> + ColumnIndex<PgRow>) -> sqlx::Result<T>
    where
        T: Decode<'r, Sqlite> + Type<Sqlite> + Decode<'r, Postgres> + Type<Postgres>,
    {
        match self {
            Self::Sqlite(row) => sqlx::Row::try_get(row, column),
            Self::Postgres(row) => sqlx::Row::try_get(row, column),
        }
    }
}
