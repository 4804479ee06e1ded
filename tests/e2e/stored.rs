//! Stored and background Responses stay with the credential that made them, and with the key that owns them.

use turnout_tests::*;

use crate::fallback::routing_with;

#[tokio::test]
async fn a_stored_response_is_followed_to_its_account_for_its_own_key_alone() {
    let (alpha, beta) = (Provider::start("alpha", Wire::Responses), Provider::start("beta", Wire::Responses));
    let routing = routing_with(&[(&alpha, ""), (&beta, "")]) + "keys: { a: { token_env: A }, b: { token_env: B } }\n";
    let builder = Router::builder(&routing, &chain(&[&alpha, &beta]));
    let mut router = builder.env("A", "token-a").env("B", "token-b").start().await;
    let create = router.call(Wire::Responses).set("store", true);

    alpha.fail_next(2, Fault::Quota);
    let streamed = create.clone().bearer("token-a").streamed().send().await.ok();
    let id = streamed.events().last().unwrap().json()["response"]["id"].as_str().unwrap().to_owned();
    let background = create.clone().bearer("token-a").set("background", true).send().await.ok().json();
    router.restart().await;

    let follow_up = create.set("previous_response_id", id.clone());
    assert_eq!(follow_up.clone().bearer("token-a").send().await.ok().served_by(), "beta/beta-high");
    let fetch = router.get(&format!("/v1/responses/{id}"));
    assert_eq!(fetch.clone().bearer("token-a").send().await.ok().json()["id"], id);
    let cancel = router.post(&format!("/v1/responses/{}/cancel", background["id"].as_str().unwrap()));
    assert_eq!(cancel.clone().bearer("token-a").send().await.ok().json()["status"], "cancelled");

    let providers_own = beta.requests().iter().find_map(|it| it.path.strip_prefix("/v1/responses/").map(str::to_owned));
    let unsealed = router.get(&format!("/v1/responses/{}", providers_own.unwrap()));
    let asked = beta.requests().len();
    for call in [follow_up.clone(), fetch, cancel, unsealed] {
        assert_eq!(call.bearer("token-b").send().await.status, 404);
    }
    assert_eq!(beta.requests().len(), asked);

    beta.fail(Fault::Status(503));
    let reply = follow_up.bearer("token-a").send().await;
    assert_eq!((reply.status, reply.attempts(), alpha.calls()), (503, 1, 2));
}
