//! Envoy's messages are non-exhaustive, so a struct expression cannot make one.

/// Stands for one. The fields that it does not name keep their defaults.
macro_rules! message {
    ($($kind:ident)::+ { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let mut message = <$($kind)::+>::default();
        $(message.$field = message!(@value $field $($value)?);)*
        message
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}

pub(super) use message;
