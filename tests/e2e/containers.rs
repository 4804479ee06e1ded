//! compose.yaml and the Kubernetes manifests: read by their own tools, with each container's command run as a process.

use std::fs;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use turnout_tests::*;

use crate::terminal::{Terminal, blocks, repository};

/// Stands in for the containers: their folders are under the terminal's home, and their hosts are this one.
struct Stage(Terminal);

impl Stage {
    fn new() -> Self {
        let terminal = Terminal::new(&[12435, 18000, 3032]);
        terminal.install("turnout-setup", &repository("envoy/setup.sh"));
        for folder in ["var/lib/turnout", "var/lib/turnout-envoy", "etc/turnout/config"] {
            fs::create_dir_all(terminal.path(folder)).unwrap();
        }
        Self(terminal)
    }

    /// From lists of words.
    fn command(&self, lists: &[&Value]) -> Command {
        let folder = |path: &str| self.0.path(path).display().to_string();
        let mut words = lists.iter().flat_map(|list| list.as_array().into_iter().flatten()).map(|word| {
            let word = self.0.moved(word.as_str().unwrap()).replace("$$", "$").replace("$(POD)", "pod-1");
            let word = word.replace("turnout-control-plane:", "localhost:").replace("control-plane:", "localhost:");
            word.replace("0.0.0.0", "127.0.0.1").replace("/var/", &folder("var/")).replace("/etc/", &folder("etc/"))
        });
        let mut command = self.0.command(&words.next().unwrap());
        command.args(words).current_dir(self.0.path("var/lib/turnout"));
        command
    }

    fn start(&self, lists: &[&Value]) -> Process {
        Process::logged(&mut self.command(lists), &self.0.path("log"))
    }

    async fn assert_routes_only_with(&self, key: &str, provider: &Provider) {
        let call = || Call::on(&client(), &self.0.url(12435), Wire::Chat);
        assert_eq!(call().send().await.status, 401);
        assert_eq!(call().bearer(key.trim()).send().await.ok().text(), provider.text());
    }
}

async fn tool(name: &str, args: &[&str]) -> Output {
    let program = cache_folder().join(name);
    assert!(program.is_file(), "run `make container-tools` first");
    run(Command::new(program).env_clear().current_dir(repository("")).args(args)).await.ok()
}

#[tokio::test]
async fn composes_services_are_confined_and_their_commands_route_a_call_also_after_a_restart() {
    let read = ["--profile", "demo", "config", "--no-env-resolution", "--format", "json"];
    let compose = tool("containers/bin/docker-compose", &read).await.json();
    for (name, service) in compose["services"].as_object().unwrap() {
        assert_eq!((&service["user"], &service["read_only"]), (&"10001:10001".into(), &true.into()), "{name}");
        assert!(service["ports"].as_array().into_iter().flatten().all(|port| port["host_ip"] == "127.0.0.1"), "{name}");
    }
    let [setup, control_plane, envoy] = ["setup", "control-plane", "envoy"].map(|name| &compose["services"][name]);

    let (openai, mut stage) = (Provider::builder("openai", Wire::Chat).any_model().start(), Stage::new());
    let keyless = run(&mut stage.command(&[&setup["command"]])).await;
    assert!(keyless.code == Some(1) && keyless.stderr.contains("no provider key"), "{keyless:?}");
    stage.0.export("OPENAI_API_KEY", openai.key());
    stage.0.export("OPENAI_BASE_URL", openai.url());
    let is_healthy = async |service: &Value| {
        let check = Value::from(&service["healthcheck"]["test"].as_array().unwrap()[1..]);
        run(&mut stage.command(&[&check])).await.code == Some(0)
    };

    let mut first_key = None;
    for _ in 0..2 {
        run(&mut stage.command(&[&setup["command"]])).await.ok();
        assert!(!is_healthy(control_plane).await && !is_healthy(envoy).await);
        let _control_plane = stage.start(&[&control_plane["command"]]);
        eventually("the control plane's health", async || is_healthy(control_plane).await).await;
        let _envoy = stage.start(&[&envoy["entrypoint"], &envoy["command"]]);
        eventually("Envoy's health", async || is_healthy(envoy).await).await;

        let key = first_key.get_or_insert(fs::read_to_string(stage.0.path("var/lib/turnout/first-key")).unwrap());
        stage.assert_routes_only_with(key, &openai).await;
        stage.0.run("curl -sf --cacert var/lib/turnout/tls.crt https://127.0.0.1:3032/").await.ok();
    }
    let envoys_files = stage.0.run("cat var/lib/turnout-envoy/{ca.crt,bootstrap.json}").await.ok().stdout;
    assert!(!envoys_files.contains(&openai.key()) && !envoys_files.contains("PRIVATE KEY"));
}

#[tokio::test]
async fn the_kubernetes_manifests_pass_the_schemas_and_their_commands_route_a_call() {
    let (alpha, mut stage) = (Provider::start("alpha", Wire::Chat), Stage::new());
    let built = tool("containers/bin/kubectl", &["kustomize", "envoy/kubernetes"]).await.stdout;
    let file = stage.0.path("built.yaml");
    fs::write(&file, &built).unwrap();
    tool("kubernetes-validate/bin/kubernetes-validate", &["--strict", file.to_str().unwrap()]).await;
    let shipped = repository("envoy/kubernetes/config");
    stage.0.run(&format!("turnout check --config {shipped:?}")).await.ok();

    let objects: Vec<_> =
        serde_yaml::Deserializer::from_str(&built).map(|it| Value::deserialize(it).unwrap()).collect();
    let pod = |kind: &str| &objects.iter().find(|it| it["kind"] == kind).unwrap()["spec"]["template"]["spec"];
    let (control_plane, envoy) = (&pod("StatefulSet")["containers"][0], &pod("Deployment")["containers"][0]);
    let init = &pod("Deployment")["initContainers"][0];

    let secrets = blocks("docs/deploy.md", "sh").into_iter().find(|block| block.contains("openssl req")).unwrap();
    let certificate = secrets.split_once("kubectl").unwrap().0.replace("turnout-control-plane", "localhost");
    let mount = format!("cd etc/turnout; mkdir tls ca; cd tls\n{certificate}cp tls.crt ../ca/ca.crt");
    stage.0.run(&mount).await.ok();
    stage.0.export("TURNOUT_XDS_TOKEN", "for-envoy");
    fs::write(stage.0.path("etc/turnout/config/llm-routing.yaml"), routing(&[&alpha]) + "keys: {}\n").unwrap();
    let key = stage.0.run("turnout keys create team-a --config etc/turnout/config").await.ok().stdout;

    run(&mut stage.command(&[&init["command"], &init["args"]])).await.ok();
    let _pods = [envoy, control_plane].map(|container| stage.start(&[&container["command"], &container["args"]]));
    let probe = format!("curl -sf http://127.0.0.1:12435{}", envoy["readinessProbe"]["httpGet"]["path"]);
    eventually("Envoy to be ready", async || stage.0.run(&probe).await.code == Some(0)).await;
    stage.assert_routes_only_with(&key, &alpha).await;
}
