//! The bodies of saves and previews.

use serde::Deserialize;
use turnout_editor::{Change, Edit, Mapping, Value};

pub struct Save {
    pub edit: Edit,
    pub wait: bool,
}

/// A body with the fields that every save takes. `flatten` would let misspelt fields through.
macro_rules! save_body {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* } => $change:expr) => {
        $(#[$doc])*
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            $($field: $kind,)*
            base_version: Option<String>,
            note: String,
            wait: bool,
        }

        impl From<$name> for Save {
            fn from($name { $($field,)* base_version, note, wait }: $name) -> Self {
                Self { edit: Edit { change: $change, base_version, note }, wait }
            }
        }
    };
}

save_body!(PushBody { routing: Option<String>, fallback: Option<String> } => Change::Push { routing, fallback });

save_body!(RollbackBody { version: Option<String> } => Change::Rollback(version));

save_body!(
    /// The sections that `GET` gives in camelCase come back that way. `merge` takes any section, as the files spell it.
    PatchBody {
        routes: Option<Mapping>,
        defaults: Option<Mapping>,
        semantic_routing: Option<Mapping>,
        classifier: Option<Mapping>,
        fallback: Mapping,
        merge: Merge
    } => {
        let sections = [
            ("routes", routes.map(each_route)),
            ("defaults", defaults.map(each_route)),
            ("semantic_routing", semantic_routing.map(snake_case).map(targets)),
            ("classifier", classifier.map(snake_case)),
        ];
        let sections = sections.into_iter().filter_map(|(name, section)| Some((name.into(), section?.into())));
        Change::Patch {
            routing: combined(sections.collect(), merge.routing).into(),
            fallback: combined(snake_case(fallback), merge.fallback).into(),
        }
    }
);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Merge {
    routing: Mapping,
    fallback: Mapping,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DraftBody {
    Push(PushBody),
    Patch(Box<PatchBody>),
    Rollback(RollbackBody),
}

impl From<DraftBody> for Edit {
    fn from(body: DraftBody) -> Self {
        match body {
            DraftBody::Push(body) => Save::from(body).edit,
            DraftBody::Patch(body) => Save::from(*body).edit,
            DraftBody::Rollback(body) => Save::from(body).edit,
        }
    }
}

/// Of its own keys alone: those below may be an operator's names.
fn snake_case(fields: Mapping) -> Mapping {
    let snake = |key: &str| {
        let letters = key.chars().flat_map(|c| [c.is_ascii_uppercase().then_some('_'), Some(c.to_ascii_lowercase())]);
        Value::from(letters.flatten().collect::<String>())
    };
    fields.into_iter().map(|(key, value)| (key.as_str().map(snake).unwrap_or(key), value)).collect()
}

fn each_route(mut routes: Mapping) -> Mapping {
    for route in routes.values_mut().filter_map(Value::as_mapping_mut) {
        *route = snake_case(std::mem::take(route));
    }
    routes
}

/// A list replaces the old one whole, so a null inside it would be written out. Here it means "not set".
fn targets(mut section: Mapping) -> Mapping {
    let targets = section.get_mut("targets").and_then(Value::as_sequence_mut).into_iter().flatten();
    for target in targets.filter_map(Value::as_mapping_mut) {
        *target = snake_case(std::mem::take(target));
        target.retain(|_, value| !value.is_null());
    }
    section
}

/// One patch that does the work of both. The second wins where they disagree.
fn combined(mut first: Mapping, second: Mapping) -> Mapping {
    for (key, value) in second {
        match (first.get_mut(&key), value) {
            (Some(Value::Mapping(inner)), Value::Mapping(more)) => *inner = combined(std::mem::take(inner), more),
            (_, value) => drop(first.insert(key, value)),
        }
    }
    first
}
