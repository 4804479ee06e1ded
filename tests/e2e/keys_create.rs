//! `turnout keys create` adds its one key to the file, and changes nothing else.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use futures::future::join_all;
use tempfile::TempDir;
use turnout_tests::*;

const ROUTING: &str = "\
# Accounts first.
providers:
  acme: &acme   # the only one
    base_url: 'http://127.0.0.1:9/v1'
    models: {medium: m}

defaults:
  fg-chat:    { provider: acme }
  background: { provider: acme }   # cheap
";
const OLD_KEY: &str = "old: { token_env: OLD }";

fn folder(routing: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("llm-routing.yaml");
    fs::write(&file, routing).unwrap();
    (folder, file)
}

async fn create(folder: &Path, args: &[&str]) -> Output {
    run(turnout().args(["keys", "create", "--config"]).arg(folder).args(args)).await
}

#[tokio::test]
async fn every_other_byte_stays_however_the_file_is_written() {
    let sections = [
        String::new(),
        "keys:\n".to_owned(),
        "keys: # none yet\n".to_owned(),
        format!("keys: {{ {OLD_KEY} }}\n"),
        format!("keys:\n    # The old one.\n    {OLD_KEY} # soon gone\n\n# The end.\n"),
    ];
    for text in sections.map(|section| ROUTING.to_owned() + &section) {
        for before in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n")), text.trim_end().to_owned()] {
            let (folder, file) = folder(&before);
            let made =
                create(folder.path(), &["007", "--allow", "acme/*", "--budget", "50", "--rpm", "600"]).await.ok();
            let after = fs::read_to_string(file).unwrap();
            let same_start = before.bytes().zip(after.bytes()).take_while(|(old, new)| old == new).count();
            assert!(after.ends_with(&before[same_start..]), "not one insertion into {before:?}: {after:?}");
            for field in [r#"allow: ["acme/*"]"#, "budget: { usd: 50, per: month }", "rpm: 600"] {
                assert!(after.contains(field), "{after}");
            }
            assert!(!before.contains('\r') || !after.replace("\r\n", "").contains('\n'), "{after:?}");
            assert!(made.stdout.starts_with("tk-") && !after.contains(made.stdout.trim()));
            assert_eq!(made.stderr.contains("turns authentication on"), !before.contains("keys:"));
        }
    }
}

#[tokio::test]
async fn a_link_stays_a_link_the_mode_stays_and_racing_keys_are_all_kept() {
    let (_real, file) = folder(ROUTING);
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    let linked = tempfile::tempdir().unwrap();
    symlink(&file, linked.path().join("llm-routing.yaml")).unwrap();
    join_all(["a", "b", "c", "d", "e", "f"].map(async |name| create(linked.path(), &[name]).await.ok())).await;
    assert!(linked.path().join("llm-routing.yaml").is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    let text = fs::read_to_string(&file).unwrap();
    assert_eq!(
        text.lines().filter(|line| line.starts_with("  ") && line.contains("token_sha256")).count(),
        6,
        "{text}"
    );
}

#[tokio::test]
async fn a_refusal_names_its_cause_prints_no_token_and_leaves_the_file() {
    let with_key = format!("{ROUTING}keys:\n  {OLD_KEY}\n");
    for (before, args, mode, cause) in [
        (&*with_key, &["old"][..], 0o700, "already exists"),
        (ROUTING, &["a: b\nauth: none"], 0o700, "not a valid name"),
        (ROUTING, &["team", "--rpm", "0"], 0o700, "keys.team.rpm"),
        (ROUTING, &["team", "--budget", "NaN"], 0o700, "keys.team.budget.usd"),
        (ROUTING, &["team", "--allow", "gpt"], 0o700, "can match nothing"),
        ("providers: [", &["team"], 0o700, "the configuration has errors"),
        (ROUTING, &["team"], 0o500, "read-only"),
    ] {
        let (folder, file) = folder(before);
        fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
        let refused = create(folder.path(), args).await;
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
        assert!(refused.code == Some(1) && refused.stdout.is_empty() && refused.stderr.contains(cause), "{refused:?}");
        assert_eq!(fs::read_to_string(file).unwrap(), before);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
