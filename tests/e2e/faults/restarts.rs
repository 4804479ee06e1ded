//! An Envoy whose control plane is not there, or comes back changed.

use std::net::TcpStream;

use turnout_tests::*;

#[tokio::test]
async fn an_envoy_that_starts_alone_is_not_ready_and_then_recovers_unaided() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let mut router = Router::builder(&routing(&[&alpha]), "").separate().start().await;
    router.kill_control_plane();
    router.kill_envoy();
    let socket = router.state_dir().join("admin.sock");
    std::fs::remove_file(&socket).unwrap();
    let mut command = std::process::Command::new(envoy_binary());
    command.env_clear().arg("-c").arg(router.state_dir().with_file_name("bootstrap.json"));
    command.args(["--disable-hot-restart", "--concurrency", "1"]);
    let log = router.state_dir().with_file_name("log");
    let _envoy = Process::logged(&mut command, &log);
    let admin = reqwest::Client::builder().no_proxy().unix_socket(&*socket).build().unwrap();
    let ready = async || admin.get("http://localhost/ready").send().await.ok().map(|reply| reply.status().as_u16());

    eventually("the admin socket", async || ready().await.is_some()).await;
    eventually("Envoy to have tried for a while", async || router.admin().stat("upstream_cx_connect_fail").await > 3)
        .await;
    assert_eq!(ready().await, Some(503));
    assert!(TcpStream::connect(router.addr()).is_err(), "the main port is open with nothing behind it");

    let (listen, grpc) = (router.addr().to_string(), router.grpc_addr().to_string());
    let serve = ["serve", "--config", "config", "--state", "state", "--listen", &listen, "--grpc", &grpc];
    let _control_plane = Process::logged(router.command().args(serve), &log);
    router.config_version().await;
    router.call(Wire::Chat).send().await.ok();
    assert_eq!(ready().await, Some(200));
}

#[tokio::test]
async fn a_control_plane_that_comes_back_changed_keeps_the_clusters_of_calls_in_flight() {
    let (ca, proxy) = (Ca::generate(), ConnectProxy::start());
    let (alpha, gamma) = (Provider::start("alpha", Wire::Chat), Provider::start("gamma", Wire::Chat));
    let beta = Provider::builder("beta", Wire::Chat).tls(&ca).start();
    let before = routing(&[&alpha, &beta]).replace(&beta.yaml(), &beta.yaml_with(&format!("proxy: {:?}", proxy.url())));
    let mut router = Router::builder(&before, &chain(&[&alpha, &beta])).separate().start().await;
    alpha.fail(Fault::Silence(At::BeforeHeaders));
    let call = tokio::spawn(router.call(Wire::Chat).send());
    eventually("the call to be in flight", async || alpha.calls() == 1).await;

    // Twice, because the second control plane has never seen the first configuration either.
    for note in ["# once\n", "limits: { buffered_mib: 128 }\n"] {
        let version = router.config_version().await;
        router.kill_control_plane();
        router.write(&(routing(&[&gamma]) + note), "");
        router.launch().await;
        eventually("the change to be served", async || router.config_version().await != version).await;
    }
    assert_eq!(router.call(Wire::Chat).send().await.ok().served_by(), "gamma/gamma-high");

    alpha.stop();
    assert_eq!(call.await.unwrap().ok().served_by(), "beta/beta-high");
}
