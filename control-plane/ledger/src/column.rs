//! How each kind of field is kept in a column.

use crate::sql::{Row, Value};

pub trait Column: Sized {
    fn value(&self) -> Value;
    fn read(row: &Row, name: &str) -> sqlx::Result<Self>;
}

pub fn unreadable(error: impl Into<sqlx::error::BoxDynError>) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}

impl Column for String {
    fn value(&self) -> Value {
        self.into()
    }

    fn read(row: &Row, name: &str) -> sqlx::Result<Self> {
        row.get(name)
    }
}

impl Column for bool {
    fn value(&self) -> Value {
        i64::from(*self).into()
    }

    fn read(row: &Row, name: &str) -> sqlx::Result<Self> {
        Ok(row.get::<i64>(name)? != 0)
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Column for $type {
            fn value(&self) -> Value {
                Some(*self).value()
            }

            fn read(row: &Row, name: &str) -> sqlx::Result<Self> {
                row.get::<i64>(name)?.try_into().map_err(unreadable)
            }
        }

        impl Column for Option<$type> {
            fn value(&self) -> Value {
                Value::Integer(self.map(i64::from))
            }

            fn read(row: &Row, name: &str) -> sqlx::Result<Self> {
                row.get::<Option<i64>>(name)?.map(TryInto::try_into).transpose().map_err(unreadable)
            }
        }
    )*};
}
integers!(u32, i64);

/// Declares a struct whose fields are a table's columns, in order.
macro_rules! row {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $name {
            pub(crate) const COLUMNS: &[&str] = &[$(stringify!($field)),*];

            pub(crate) fn add_values(&self, values: &mut Vec<$crate::sql::Value>) {
                values.extend([$($crate::column::Column::value(&self.$field)),*]);
            }

            pub(crate) fn read(row: &$crate::sql::Row) -> sqlx::Result<Self> {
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
            fn value(&self) -> $crate::sql::Value {
                self.name().into()
            }

            fn read(row: &$crate::sql::Row, name: &str) -> sqlx::Result<Self> {
                row.get::<&str>(name)?.parse::<Self>().map_err($crate::column::unreadable)
            }
        }
    };
}

pub(crate) use {row, words};
