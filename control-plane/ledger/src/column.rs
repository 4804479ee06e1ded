//! How each kind of field is kept in a column.

use std::sync::Arc;

use sqlx::error::BoxDynError;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, Row};

pub trait Column: Sized {
    fn bind(&self, arguments: &mut SqliteArguments) -> Result<(), BoxDynError>;
    fn read(row: &SqliteRow, name: &str) -> sqlx::Result<Self>;
}

impl Column for String {
    fn bind(&self, arguments: &mut SqliteArguments) -> Result<(), BoxDynError> {
        // sqlx allocates twice for a `&str`. This allocates once, and not at all for empty text.
        arguments.add(if self.is_empty() { Arc::<str>::default() } else { Arc::from(self.as_str()) })
    }

    fn read(row: &SqliteRow, name: &str) -> sqlx::Result<Self> {
        row.try_get(name)
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Column for $type {
            fn bind(&self, arguments: &mut SqliteArguments) -> Result<(), BoxDynError> {
                arguments.add(*self)
            }

            fn read(row: &SqliteRow, name: &str) -> sqlx::Result<Self> {
                row.try_get(name)
            }
        }
    )*};
}
plain!(bool, u32, i64, Option<u32>, Option<i64>);

/// Declares a struct whose fields are a table's columns, in order.
macro_rules! row {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $name {
            pub(crate) const COLUMNS: &[&str] = &[$(stringify!($field)),*];

            pub(crate) fn bind(&self, arguments: &mut sqlx::sqlite::SqliteArguments) -> sqlx::Result<()> {
                $($crate::column::Column::bind(&self.$field, arguments).map_err(sqlx::Error::Encode)?;)*
                Ok(())
            }

            pub(crate) fn read(row: &sqlx::sqlite::SqliteRow) -> sqlx::Result<Self> {
                Ok(Self { $($field: $crate::column::Column::read(row, stringify!($field))?,)* })
            }
        }
    };
}

/// Declares an enum that is one word in a column, in JSON and on the command line. The first word is its default.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let known = Self::ALL.iter().copied().find(|known| known.name() == word);
                known.ok_or_else(|| format!("{word:?} is not one of {}", [$($word),*].join(", ")))
            }
        }

        impl $crate::column::Column for $name {
            fn bind(&self, arguments: &mut sqlx::sqlite::SqliteArguments) -> Result<(), sqlx::error::BoxDynError> {
                sqlx::Arguments::add(arguments, std::sync::Arc::<str>::from(self.name()))
            }

            fn read(row: &sqlx::sqlite::SqliteRow, name: &str) -> sqlx::Result<Self> {
                let word: &str = sqlx::Row::try_get(row, name)?;
                word.parse().map_err(|error: String| sqlx::Error::Decode(error.into()))
            }
        }
    };
}

pub(crate) use {row, words};
