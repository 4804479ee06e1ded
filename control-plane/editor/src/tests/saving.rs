use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Barrier;

use turnout_config::{FALLBACK_FILE, Files, Place, ROUTING_FILE};

use super::{Desk, FALLBACK, ROUTING, admin, patch, push, writer};
use crate::{Action, Change, Edit, Editor, Error};

fn route(name: &str) -> Edit {
    patch(&format!("routes: {{{name}: {{provider: acme}}}}"), "")
}

#[test]
fn a_rejected_save_writes_neither_file_and_names_the_key() {
    let error =
        Desk::new().refusal(&admin(), &patch("routes: {bg-a: {provider: acme}}", "chains: {acme: [{provider: locl}]}"));
    assert!(error.to_string().contains("chains.acme[0].provider: there is no provider \"locl\""), "{error}");
}

#[test]
fn of_two_racing_saves_one_is_refused() {
    let desk = Desk::new();
    let base_version = Some(desk.editor.draft(&admin(), &route("bg-a")).unwrap().before.id().to_owned());
    let start = Barrier::new(2);
    let results = std::thread::scope(|scope| {
        let race = |name| {
            let (edit, desk, start) = (Edit { base_version: base_version.clone(), ..route(name) }, &desk, &start);
            scope.spawn(move || {
                start.wait();
                desk.editor.save(&admin(), &edit)
            })
        };
        ["bg-a", "bg-b"].map(race).map(|racer| racer.join().unwrap())
    });
    let ([Ok(saved), Err(Error::Stale { current, .. })] | [Err(Error::Stale { current, .. }), Ok(saved)]) = &results
    else {
        panic!("one save must win");
    };
    assert_eq!(current, saved.after.id());
    assert!(desk.files() == saved.after.files);
}

#[test]
fn a_save_cut_short_at_any_step_reads_as_one_whole_version() {
    let new = Files { routing: format!("{ROUTING}# new\n"), fallback: Some(format!("{FALLBACK}# new\n")) };
    for steps in 0..=5 {
        let desk = Desk::new();
        let expected = if steps == 5 { new.clone() } else { desk.files() };
        let [routing, fallback] = Place::both(desk.editor.dir());
        let all: [&dyn Fn() -> std::io::Result<()>; 5] = [
            &|| fs::write(&routing.staged, "half"),
            &|| fs::write(&routing.staged, &new.routing),
            &|| fs::write(&fallback.staged, "half"),
            &|| fs::write(&fallback.staged, new.fallback.as_ref().unwrap()),
            &|| fs::rename(&routing.staged, &routing.file),
        ];
        all.iter().take(steps).for_each(|step| step().unwrap());
        assert!(desk.files() == expected, "after {steps} steps");

        Editor::open(desk.editor.dir(), None).unwrap();
        assert_eq!(fs::read_to_string(&fallback.file).ok(), expected.fallback);
        assert_eq!(fs::read_dir(desk.editor.dir()).unwrap().count(), 2);
    }
}

#[test]
fn the_history_tells_who_changed_what_and_a_rollback_restores_every_byte() {
    let desk = Desk::new();
    let original = desk.files();
    desk.editor.save(&writer(), &Edit { note: "try\nit".into(), ..route("bg-a") }).unwrap();
    fs::write(desk.path(FALLBACK_FILE), "retry_on: []\n").unwrap();
    let by_hand = desk.files();
    desk.save(&route("bg-b"));
    assert!(desk.save(&Change::Rollback(None).into()).after.files == by_hand);

    let history = desk.editor.history().unwrap();
    let story: Vec<_> = history.iter().map(|it| (it.action, &*it.by, &*it.note, it.changes.join(" "))).collect();
    let expected = [
        (Action::Rollback, "ada", "", "routes.bg-b"),
        (Action::Patch, "ada", "", "routes.bg-b"),
        (Action::File, "", "", "chains retry_on"),
        (Action::Patch, "ci", "try it", "routes.bg-a"),
        (Action::File, "", "", ""),
    ];
    assert_eq!(story, expected.map(|(action, by, note, changes)| (action, by, note, changes.to_owned())));
    desk.save(&Change::Rollback(Some(history[4].version.clone())).into());
    assert!(desk.files() == original);
    std::assert_matches!(
        desk.refusal(&admin(), &Change::Rollback(Some("../x".into())).into()),
        Error::UnknownVersion(_)
    );
}

#[test]
fn a_broken_hand_edit_refuses_patches_and_is_set_aside_by_a_rollback() {
    let desk = Desk::new();
    desk.editor.notice(&desk.files()).unwrap();
    fs::write(desk.path(ROUTING_FILE), "providers: [").unwrap();
    std::assert_matches!(desk.refusal(&admin(), &route("bg-a")), Error::BrokenOnDisk(_));
    desk.save(&Change::Rollback(None).into());
    assert_eq!(desk.files().routing, ROUTING);
    let kept = desk.folder.path().join("state/history/refused-llm-routing.yaml");
    assert_eq!(fs::read_to_string(kept).unwrap(), "providers: [");
}

#[test]
fn a_read_only_folder_or_file_says_so_and_can_still_be_previewed() {
    for (name, mode) in [("", 0o555), (FALLBACK_FILE, 0o444)] {
        let desk = Desk::new();
        fs::set_permissions(desk.path(name), Permissions::from_mode(mode)).unwrap();
        assert!(desk.refusal(&admin(), &route("bg-a")).to_string().contains("is read-only"));
        assert_eq!(desk.editor.draft(&admin(), &route("bg-a")).unwrap().changes, ["routes.bg-a"]);
        fs::set_permissions(desk.path(name), Permissions::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_save_keeps_links_and_modes() {
    let desk = Desk::new();
    let target = desk.folder.path().join("elsewhere.yaml");
    fs::rename(desk.path(ROUTING_FILE), &target).unwrap();
    symlink(&target, desk.path(ROUTING_FILE)).unwrap();
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    desk.save(&push(&format!("{ROUTING}# more\n")));
    assert!(fs::read_to_string(&target).unwrap().ends_with("# more\n"));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}
