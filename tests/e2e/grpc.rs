//! Real grpcurl follows docs/grpc.md.

use std::fs;
use std::process::Command;

use serde_json::json;
use turnout_tests::*;

use crate::editing::{on_disk, token};

const PAGE: &str = include_str!("../../docs/grpc.md");

fn examples() -> Vec<&'static str> {
    PAGE.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// A shell in which the page's `ops` function is defined.
fn shell(router: &Router, token: &str, script: &str) -> Command {
    let tools = cache_folder().join("grpcurl/bin");
    assert!(tools.join("grpcurl").is_file(), "run `make grpcurl` first");
    let function = examples()[1].split_inclusive("\n}\n").next().unwrap();
    let script = [function, script].concat().replace("127.0.0.1:18000", &router.grpc_addr().to_string());
    let mut command = Command::new("bash");
    command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", tools.display())).env("TURNOUT_ADMIN_TOKEN", token);
    command.current_dir(router.config_dir().parent().unwrap()).args(["-e", "-o", "pipefail", "-c", &script]);
    command
}

#[tokio::test]
async fn grpcurl_validates_pushes_waits_and_rolls_back_by_the_docs_and_within_its_role() {
    let (acme, spare) = (Provider::start("acme", Wire::Chat), Provider::start("spare", Wire::Chat));
    let router = Router::start(&routing(&[&acme, &spare]), &chain(&[&acme, &spare])).await;
    let (writer, reader) = (token(&router, "pipeline", "write").await, token(&router, "eye", "read").await);
    let watched = router.config_dir().with_file_name("watched");
    let watch = format!(
        "exec grpcurl -plaintext -max-time 120 -H 'authorization: Bearer {reader}' 127.0.0.1:18000 turnout.ops.v1.Ops/Watch"
    );
    let mut watcher = Process::logged(&mut shell(&router, "", &watch), &watched);
    let seen = async |text: &str| eventually(text, async || fs::read_to_string(&watched).unwrap().contains(text)).await;
    seen("\"served\": true").await;

    let expected = [
        ("SERVING", "acme"),
        ("\"served\": true", "acme"),
        ("", "acme"),
        ("+  fg-chat: { provider: spare", "acme"),
        ("defaults.fg-chat.provider", "spare"),
        ("\"by\": \"pipeline\"", "acme"),
        ("bg-title (step 2) -> spare/spare-small", "acme"),
        ("providers.acme.drain", "spare"),
        ("providers.acme.drain", "acme"),
    ];
    assert_eq!(examples().len(), expected.len());
    for (example, (printed, provider)) in examples().into_iter().zip(expected) {
        let output = run(&mut shell(&router, &writer, example)).await.ok();
        assert!(output.stdout.contains(printed), "{example}{output:?}");
        assert_eq!(
            router.call(Wire::Chat).send().await.ok().served_by(),
            format!("{provider}/{provider}-high"),
            "{example}"
        );
        seen(&router.config_version().await).await;
    }

    let ops = async |token: &str, method: &str, request: &serde_json::Value| {
        run(shell(&router, token, &format!("printenv REQUEST | ops {method}")).env("REQUEST", request.to_string()))
            .await
    };
    let before = on_disk(&router);
    let patch = |fields| json!({ "patch": { "routing": { "providers": { "spare": fields } } } });
    let moved = patch(json!({ "base_url": "http://127.0.0.1:9/v1" }));
    let command = patch(json!({ "api_key_file": null, "api_key_command": "true" }));
    let ladder = json!({ "files": { "routing": before[0].clone() + "ladder: [{ id: a, kind: cli, command: 'true', args: ['{task}'] }]" } });
    let stale = json!({ "base_version": "0", "files": { "fallback": "" } });
    let methods = "Get Validate Push Patch Rollback Drain GetHistory GetStatus Watch Wait Resolve".split(' ');
    let strangers = methods.map(|method| ("", method, json!({}), "Unauthenticated", "operator token"));
    for (token, method, request, code, named) in strangers.chain([
        (&*reader, "Rollback", json!({}), "PermissionDenied", "role write"),
        (&writer, "Patch", moved.clone(), "PermissionDenied", "providers.spare.base_url"),
        (&writer, "Patch", command, "PermissionDenied", "providers.spare.api_key_command"),
        (&writer, "Push", ladder, "PermissionDenied", "ladder.0.command"),
        (&writer, "Push", stale, "Aborted", "read it again"),
        (&writer, "Validate", patch(json!({ "timeout_ms": 20 })), "InvalidArgument", "spare.timeout_ms: 20 is under"),
        (&writer, "Drain", json!({ "provider": "acne" }), "NotFound", "acne"),
    ]) {
        let refused = ops(token, method, &request).await;
        assert!(
            refused.stderr.contains(&format!("Code: {code}")) && refused.stderr.contains(named),
            "{method}: {refused:?}"
        );
    }
    assert_eq!(on_disk(&router), before);

    router.cli(&["tokens", "revoke", "eye"]).await.ok();
    ops(&router.operator_token(), "Patch", &moved).await.ok();
    assert!(!watcher.exit().await.success());
    seen("Unauthenticated").await;
    assert!(ops(&writer, "Rollback", &json!({})).await.stderr.contains("providers.spare.base_url"));
}
