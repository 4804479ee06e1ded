//! The commands of the first pages that a user reads, and the links between all of them.

use std::fs;

use turnout_tests::*;

use crate::terminal::{Terminal, blocks, repository};

/// The pages leave these at their defaults, which are not free here.
pub const ADDRESSES: &str = "--listen 127.0.0.1:12435 --grpc 127.0.0.1:18000 --dashboard 127.0.0.1:3032";

/// Sends what Claude Code would, with the settings that it reads. `make test-clients` runs the real one on them.
const CLAUDE: &str = r#"claude() {
  curl -si "$ANTHROPIC_BASE_URL/v1/messages" -H "authorization: Bearer $ANTHROPIC_AUTH_TOKEN" -A claude-cli/2.1.0 \
    -H 'anthropic-version: 2023-06-01' -H 'content-type: application/json' \
    -d '{"model": "claude", "max_tokens": 64, "messages": [{"role": "user", "content": "'"$2"'"}]}'
}"#;

#[tokio::test]
async fn getting_started_leads_from_a_key_to_a_routed_agent() {
    let anthropic = Provider::builder("anthropic", Wire::Messages).any_model().start();
    let steps = blocks("docs/getting-started.md", "sh");
    let [_install, key, init, up, call, agent, route, job, usage] = steps.try_into().unwrap();
    let mut terminal = Terminal::new(&[12435, 18000, 3032]);
    terminal.export("ANTHROPIC_BASE_URL", format!("http://{}", anthropic.addr()));
    terminal.export("TURNOUT_URL", terminal.url(12435));
    let key = key.replace("sk-ant-…", &anthropic.key());

    let checked = terminal.run(&format!("{key}{} {ADDRESSES}", init.trim_end())).await.ok();
    assert!(checked.stdout.contains("it answers"), "{checked:?}");
    let mut router = terminal.start(&format!("{key}cd router\nexec {} {ADDRESSES}", up.trim_end()));
    eventually("the router", async || {
        assert_eq!(router.exited(), None);
        terminal.log().contains(&format!("turnout is routing on {}", terminal.url(12435)))
    })
    .await;

    let prints = async |script: &str, text: &str| {
        let output = terminal.run(&format!("{CLAUDE}\ncd router\n{script}")).await.ok();
        assert!(output.stdout.contains(text), "{script}{output:?}");
    };
    prints(&call, "x-turnout-served-by: anthropic/claude-opus").await;
    prints(&agent, "x-turnout-served-by: anthropic/claude-opus").await;
    prints(&route, "bg-titles (step 2) -> anthropic/claude-haiku").await;
    prints(&job, "x-turnout-served-by: anthropic/claude-haiku").await;
    assert_eq!((anthropic.totals().calls, anthropic.rejections()), (3, Vec::new()));
    let usage = format!("cd router\n{usage}");
    eventually("the ledger", async || terminal.run(&usage).await.ok().stdout.contains("bg-titles")).await;
    assert!(router.terminate().await.success());
}

#[tokio::test]
async fn the_runbook_finds_why_a_call_fell_back() {
    let [alpha, beta] = ["alpha", "beta"].map(|name| Provider::start(name, Wire::Chat));
    let router = Router::start(&routing(&[&alpha, &beta]), &chain(&[&alpha, &beta])).await;
    alpha.fail(Fault::Quota);
    let reply = router.call(Wire::Chat).send().await.ok();
    router.call_row(&reply).await;

    let (mut terminal, id) = (Terminal::new(&[]), reply.header("x-turnout-request-id").unwrap());
    terminal.export("TURNOUT_URL", router.url());
    terminal.export("TURNOUT_ADMIN_TOKEN", router.operator_token());
    terminal.export("ID", id);
    let (config, version) = (router.config_dir(), router.config_version().await);
    let doctor = format!("doctor --config {config:?} --listen {} --grpc 127.0.0.1:0", router.addr());
    let steps = blocks("docs/runbook.md", "sh");
    let expected =
        [id, "alpha/alpha-high: quota_exhausted", "skipped  alpha", "router is running", &version, "beta/beta-high"];
    assert_eq!(steps.len(), expected.len());
    for (step, text) in steps.iter().zip(expected) {
        let output = terminal.run(&step.replace("doctor", &format!("{doctor} --dashboard 127.0.0.1:0"))).await.ok();
        assert!(output.stdout.contains(text), "{step}{output:?}");
    }
}

fn pages() -> Vec<std::path::PathBuf> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([repository("README.md")]).collect()
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let (readme, mut broken) = (fs::read_to_string(repository("README.md")).unwrap(), Vec::new());
    for page in pages() {
        let (name, text) = (page.file_name().unwrap().to_str().unwrap(), fs::read_to_string(&page).unwrap());
        if name != "README.md" && !readme.contains(&format!("(docs/{name})")) {
            broken.push(format!("README.md does not list {name}"));
        }
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = page.with_file_name(if file.is_empty() { name } else { file });
            let has_place = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == place);
            if !target.exists() || !(place.is_empty() || fs::read_to_string(target).is_ok_and(has_place)) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[tokio::test]
async fn every_command_is_in_the_manual_and_bash_completes_them() {
    let (terminal, manual) = (Terminal::new(&[]), fs::read_to_string(repository("docs/cli.md")).unwrap());
    let help = terminal.run("turnout --help").await.ok().stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    let missing: Vec<_> = listed.filter(|name| *name != "help" && !manual.contains(&format!("`{name}`"))).collect();
    assert_eq!(missing, [""; 0]);

    let complete = r#"source <(turnout completions bash); set +e
        COMP_WORDS=(turnout doc) COMP_CWORD=1; _turnout turnout doc turnout; echo "${COMPREPLY[@]}"
        COMP_WORDS=(turnout up --wor) COMP_CWORD=2; _turnout turnout --wor up; echo "${COMPREPLY[@]}""#;
    assert_eq!(terminal.run(complete).await.ok().stdout, "doctor\n--workers\n");
}
