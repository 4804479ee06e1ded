use std::process::Command;

use proptest::test_runner::{Config, RngSeed};

use crate::*;

fn paste(shell: &str, invoke: &Invoke) -> String {
    let line = invoke.command_line(Platform::Posix).unwrap();
    let output = Command::new(shell).args(["-c", &line]).env("GONE", "here").env("SOURCE", "a 'b'").output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

proptest::proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_task_survives_a_shell_as_one_argument(
        task in r#"(['"`\\!%#~*;|& \n\r\t\x1b\x{85}é7-]|\$\(echo x\)|\$HOME|\{task\}|\{spec\}|\\n|\\c){1,12}"#,
    ) {
        let invoke = invoke("printf", &["--", "<%s>", TASK]).with_task(&task);
        for shell in ["sh", "bash"] {
            assert_eq!(paste(shell, &invoke), format!("<{task}>"));
        }
        let line = invoke.command_line(Platform::Posix).unwrap();
        assert!(!line.contains(|c: char| c.is_control() && !(c == '\n' && task.ends_with('\n'))), "{line:?}");
    }
}

#[test]
fn env_sets_unsets_and_copies_in_the_printed_command() {
    let env = from_value(json!({ "ADDED": "$x y", "GONE": null, "KEY": { "from": "SOURCE" } })).unwrap();
    let invoke = Invoke { env, ..invoke("sh", &["-c", r#"echo "$ADDED|${GONE-unset}|$KEY""#]) };
    assert_eq!(paste("sh", &invoke), "$x y|unset|a 'b'\n");
}

#[test]
fn a_task_is_never_read_as_a_flag_or_a_subcommand() {
    let filled = |command, args: &[&str], task| invoke(command, args).with_task(task).args;
    assert_eq!(filled("codex", &["exec", TASK], "--help"), ["exec", "--", "--help"]);
    assert_eq!(filled("/bin/claude", &["-p", TASK, "--model", "m"], "-v 2"), ["-p", "--model", "m", "--", "-v 2"]);
    assert_eq!(filled("agy", &["-p", TASK, "--model", "m"], "--help"), ["-p", " --help", "--model", "m"]);
    assert_eq!(filled("tool", &["--", TASK], "--help"), ["--", "--help"]);
    assert_eq!(filled("tool", &["--ask={task}"], "--help"), ["--ask=--help"]);
    assert_eq!(filled("codex", &["exec", TASK], "review"), ["exec", " review"]);
    assert_eq!(filled("codex", &["exec", "--", TASK], "-"), ["exec", "--", " -"]);
    assert_eq!(filled("codex", &["exec", TASK], "review it"), ["exec", "review it"]);
}

#[test]
fn a_task_that_no_command_can_take_is_refused() {
    assert!([" ", "a\0b", &"x".repeat(128 << 10)].into_iter().all(|task| check_task(task).is_err()));
}

#[test]
fn on_windows_a_bare_agy_becomes_agy_exe_and_a_path_is_kept() {
    let mut dispatch = dispatch();
    dispatch.ladders[1].1[1].target = Target::Cli(invoke(r"C:\tools\agy", &[TASK]));
    let commands = |platform| {
        let ladder = look(&dispatch, &Cooldowns::default(), json!({ "platform": platform })).ladder;
        [0, 1].map(|index| ladder[index].invoke.clone().unwrap().command)
    };
    assert_eq!(commands("windows"), ["agy.exe", r"C:\tools\agy"]);
    assert_eq!(commands("posix"), ["agy", r"C:\tools\agy"]);
}

#[test]
fn powershell_expands_nothing_in_a_task() {
    let env = from_value(json!({ "A": "1", "B": null, "C": { "from": "B" } })).unwrap();
    let line = Invoke { env, ..invoke("agy.exe", &["it's ’ $(x)", "a\n\"$b`"]) }.command_line(Platform::Windows);
    let block = r#"$env:C = $env:B; $env:A = '1'; $env:B = $null; $null | & 'agy.exe' 'it''s ’’ $(x)' "a`u{a}`"`$b``""#;
    assert_eq!(line.unwrap(), format!("pwsh -NoProfile -Command {{ {block}; exit $LASTEXITCODE }}"));
}

#[test]
fn a_cmd_shim_goes_through_cmd_with_every_token_quoted() {
    let line = invoke("codex.CMD", &["exec", r#"a\" & %B%\"#]).command_line(Platform::Windows).unwrap();
    let quoted = r#"'"codex.CMD" ^^^"exec^^^" ^^^"a\\\^^^" ^^^& ^^^%B^^^%\\^^^"'; $null | cmd.exe /d"#;
    assert!(line.contains(quoted), "{line}");
    assert!(invoke("codex.cmd", &["a\nb"]).command_line(Platform::Windows).unwrap_err().contains("line break"));
}
