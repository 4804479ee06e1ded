//! Starting, stopping and dying: `up`, `serve` and the Envoy under them.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use turnout_tests::*;

fn is_running(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn routes_again(router: &Router, dead: u32) {
    eventually("a new Envoy to route", async || {
        let reply = router.call(Wire::Chat).try_open().await;
        router.envoy_pid() != Some(dead) && reply.is_ok_and(|stream| stream.seen.status == 200)
    })
    .await;
}

#[tokio::test]
async fn up_restarts_a_crashed_envoy_keeps_its_dump_out_of_the_log_and_leaves_none_behind() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut router = Router::start(&routing(&[&alpha]), "").await;
    router.wait_for_log(&format!("OPENAI_BASE_URL={}/v1", router.url())).await;
    for secret in ["admin-token", "xds-token", "envoy.json", "admin.sock"] {
        let mode = std::fs::metadata(router.state_dir().join(secret)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{secret}");
    }

    let first = router.envoy_pid().unwrap();
    kill_process(Pid::from_raw(first as i32).unwrap(), Signal::ABORT).unwrap();
    routes_again(&router, first).await;
    router.wait_for_log("Envoy stopped").await;

    let second = router.envoy_pid().unwrap();
    router.kill_control_plane();
    eventually("Envoy to die with turnout", async || !is_running(second)).await;
}

#[tokio::test]
async fn neither_a_crash_dump_nor_the_token_in_an_unreadable_bootstrap_is_relayed() {
    let (alpha, folder) = (Provider::start("alpha", Wire::Chat), tempfile::tempdir().unwrap());
    let script = "#!/bin/sh\ngrep Bearer \"$2\" >&2\necho 'envoy|critical|Caught Segmentation fault' >&2\necho \"'authorization', 'dumped-key'\" >&2\nexit 1\n";
    let envoy = folder.path().join("envoy");
    std::fs::write(&envoy, script).unwrap();
    std::fs::set_permissions(&envoy, std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut router = Router::builder(&routing(&[&alpha]), "").args(&["--envoy", envoy.to_str().unwrap()]).stopped();
    router.spawn().await;
    assert_eq!(router.exit().await.code(), Some(1));
    let log = router.logs();
    assert!(log.contains("Caught Segmentation fault") && log.contains("Envoy keeps stopping"), "{log}");
    let token = std::fs::read_to_string(router.state_dir().join("xds-token")).unwrap();
    assert!(!log.contains("dumped-key") && !log.contains(token.trim()) && log.contains("Bearer [redacted]"), "{log}");
}

#[tokio::test]
async fn sigterm_lets_an_open_stream_finish() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut router = Router::start(&routing(&[&alpha]), "").await;
    alpha.fail(Fault::Pause(At::AfterContent));
    let (stream, envoy) = (router.call(Wire::Chat).streamed().open().await, router.envoy_pid().unwrap());
    kill_process(Pid::from_raw(router.pid() as i32).unwrap(), Signal::TERM).unwrap();
    eventually("the port to close", async || std::net::TcpStream::connect(router.addr()).is_err()).await;
    alpha.release();
    assert!(stream.finish().await.ok().completed());
    assert!(router.exit().await.success() && !is_running(envoy));
    assert!(router.logs().contains("route defaults.fg-chat"), "the last call's report was stored");
}

#[tokio::test]
async fn calls_go_on_while_the_control_plane_is_dead_and_its_return_cuts_no_stream() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Chat), Provider::start("beta", Wire::Chat));
    let fallback = chain(&[&alpha, &beta]);
    let mut router = Router::builder(&routing(&[&alpha, &beta]), &fallback).separate().workers(2).start().await;
    alpha.fail_next(1, Fault::Pause(At::AfterContent));
    let stream = router.call(Wire::Chat).streamed().open().await;

    router.kill_control_plane();
    assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "alpha/alpha-high");
    alpha.fail_next(1, Fault::Quota);
    assert_eq!(router.call(Wire::Chat).header("x-process", "away").send().await.ok().served_by(), "beta/beta-medium");
    assert_eq!(router.get("/api/llm/routing/resolve?job=bg-x").send().await.ok().json()["route"]["step"], 3);

    router.launch().await;
    router.wait_for_log("route defaults.background").await;
    router.edit(&routing(&[&beta, &alpha]), "").await;
    assert_eq!(router.admin().stat("listener_manager.listener_modified").await, 0);
    alpha.release();
    assert!(stream.finish().await.ok().completed());

    let dump = router.admin().config_dump().await.to_string();
    assert!(dump.contains(".wasm") && !dump.contains("inline_bytes"), "the module is loaded from a file");
    assert!(dump.contains("FAIL_RELOAD") && !dump.contains(&alpha.key()) && !dump.contains(&beta.key()));
}

#[tokio::test]
async fn up_names_what_keeps_it_from_starting() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let router = Router::builder(&routing(&[&alpha]), "").stopped();
    let taken = alpha.addr().to_string();
    for (flag, value, complaint) in [
        ("--listen", taken.as_str(), "cannot listen on"),
        ("--grpc", taken.as_str(), "(--grpc)"),
        ("--listen", "0.0.0.0:0", "auth is none"),
        ("--grpc", "0.0.0.0:0", "needs --grpc-cert"),
        ("--dashboard", "0.0.0.0:0", "needs --dashboard-cert"),
        ("--envoy", "./no-envoy", "install Envoy"),
    ] {
        let mut command = router.command();
        command.env("TURNOUT_ENVOY", envoy_binary()).args(["up", flag, value]);
        for other in ["--listen", "--grpc", "--dashboard"].into_iter().filter(|other| *other != flag) {
            command.args([other, "127.0.0.1:0"]);
        }
        let output = run(&mut command).await;
        assert!(output.code == Some(1) && output.stderr.contains(complaint), "{flag} {value}: {}", output.stderr);
    }
}
