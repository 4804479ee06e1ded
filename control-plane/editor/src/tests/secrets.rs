use super::{Desk, ROUTING, admin, patch, push, writer};
use crate::Shown;

const SECRETS: [&str; 4] = ["sk-anchored", "org-secret", "query-secret", "command-secret"];

fn assert_shows_none(text: &str) {
    assert!(SECRETS.iter().all(|secret| !text.contains(secret)), "{text}");
}

#[test]
fn what_is_shown_holds_no_secret_and_can_be_pushed_back_unchanged() {
    let desk = Desk::new();
    let shown = Shown::of(&desk.files());
    assert_shows_none(&format!("{:?} {:?}", shown.files, shown.documents()));
    assert!(shown.files.routing.contains("x-org: \"<hidden providers.acme.headers.x-org>\"   # from the contract"));

    desk.editor.save(&writer(), &push(&shown.files.routing.replace("a-std", "a-new"))).unwrap();
    assert_eq!(desk.files().routing, ROUTING.replace("a-std", "a-new"));
}

#[test]
fn a_secret_of_several_lines_is_hidden_and_kept() {
    let desk = Desk::new();
    let routing = ROUTING.replace("[printf, command-secret]", "|\n      # sk-anchored\n      printf command-secret");
    desk.save(&push(&routing));
    assert_shows_none(&Shown::of(&desk.files()).files.routing);
    desk.save(&patch("providers: {local: {models: {small: l-0}}}", ""));
    assert_eq!(desk.files().routing, routing.replace("l-1", "l-0"));
}

#[test]
fn a_hidden_value_follows_its_name_when_a_provider_is_renamed() {
    let desk = Desk::new();
    let headers = "headers: {x-org: '<hidden providers.acme.headers.x-org>'}";
    let saved =
        desk.save(&patch(&format!("providers: {{new: {{impl: ollama, models: {{small: m}}, {headers}}}}}"), ""));
    assert_eq!(saved.after.config.connections["new"].headers["x-org"].expose(), "org-secret");
    let unknown = desk.refusal(&admin(), &patch("providers: {acme: {headers: {x-org: '<hidden other>'}}}", ""));
    assert!(unknown.to_string().contains("providers.acme.headers.x-org: there is no such hidden value"));
}

#[test]
fn no_draft_can_move_a_secret_to_where_it_would_show() {
    let desk = Desk::new();
    let shown = Shown::of(&desk.files()).files.routing;
    let name = "'<hidden providers.acme.headers.x-org>'";
    for (old, new) in [
        ("a-std", "*token".to_owned()),
        ("a-std", name.to_owned()),
        ("  bg-writer: *cheap", "  bg-writer: { provider: *token }".to_owned()),
        ("  bg-writer: *cheap", "  *token : *cheap".to_owned()),
        ("mode: public", format!("sensor: {name}")),
        ("# The end.", format!("x-copy: {name}")),
    ] {
        match desk.editor.draft(&writer(), &push(&shown.replace(old, &new))) {
            Ok(draft) => {
                let shown = Shown::of(&draft.after.files);
                assert_shows_none(&format!("{:?} {:?} {:?}", shown.files, draft.changes, draft.after.config.warnings));
                assert!(draft.changes.is_empty(), "{new}");
            }
            Err(error) => assert_shows_none(&error.to_string()),
        }
    }
}

#[test]
fn a_file_without_anchors_is_patched_just_as_one_with_them() {
    let plain = "providers:\n  acme:\n    headers: { x-org: 'org-secret', x-old: sk-anchored } # kept\n";
    for patch in [
        "providers: {acme: {headers: {x-old: null, x-new: query-secret}}}",
        "providers: {acme: {tools: false}}",
        "providers: {new: {headers: {x-org: '<hidden providers.acme.headers.x-org>'}}}",
    ] {
        let [without, with] = ["", "x-model: &model m\n"].map(|anchor| {
            let files = turnout_config::Files { routing: [anchor, plain].concat(), fallback: None };
            let patched = crate::patched(&files, &serde_yaml::from_str(patch).unwrap(), &crate::Value::Null).unwrap();
            patched.routing.strip_prefix(anchor).unwrap().to_owned()
        });
        assert!(without == with && without != plain && !without.contains("<hidden"), "{without}{with}");
    }
}

#[test]
fn the_search_for_secrets_ends_when_aliases_could_lead_in_a_circle() {
    let routing =
        "x-one: &a org-secret\nx-two: &b { x-org: *a }\nx-three: &a [*b]\nproviders: { acme: { headers: *b } }\n";
    let shown = Shown::of(&turnout_config::Files { routing: routing.to_owned(), fallback: None }).files.routing;
    assert_eq!(shown, "", "the loader refuses this file, so nothing confirms that its secrets are hidden");
}
