//! Affinity between Envoys. Two cannot share one machine's main port, so the test follows the feed as the second.

use prost::Message;
use tokio_stream::wrappers::UnboundedReceiverStream;
use turnout_proto::feed_client::FeedClient;
use turnout_proto::{CallReport, CallReports, FromFilter, Hello, ReportBatch, Seat, from_filter, to_filter};
use turnout_tests::*;

#[tokio::test]
async fn a_seat_taken_through_one_envoy_is_kept_by_the_others() {
    let alpha = Provider::start("alpha", Wire::Chat);
    let pool = "pools: { p: { members: [alpha/alpha-small, alpha/alpha-high], benchmark_sort: false } }\n";
    let router = Router::builder(&(routing(&[&alpha]) + pool), "").env("TURNOUT_XDS_TOKEN", "feed-token").start().await;
    let (up, outgoing) = tokio::sync::mpsc::unbounded_channel();
    let send = |message| up.send(FromFilter { message: Some(message) }).unwrap();
    let mut request = tonic::Request::new(UnboundedReceiverStream::new(outgoing));
    request.metadata_mut().insert("authorization", "Bearer feed-token".parse().unwrap());
    let mut feed = FeedClient::connect(format!("http://{}", router.grpc_addr())).await.unwrap();
    let mut down = feed.follow(request).await.unwrap().into_inner();
    let mut next = async || down.message().await.unwrap().unwrap().message.unwrap();
    send(from_filter::Message::Hello(Hello { node: "second".into(), instance: "second".into() }));
    next().await;

    let call = router.call(Wire::Chat).model("pool/p").header("x-session-id", "ses_1");
    assert_eq!(call.clone().send().await.ok().served_by(), "alpha/alpha-small");
    let told = async || if let to_filter::Message::Seats(mut told) = next().await { told.seats.pop() } else { None };
    let seat = eventually_some("the seat to reach the second Envoy", told).await;
    assert_eq!(seat.model, "alpha-small");

    // The latest seat wins, so this one is dated after any that the calls below can take.
    let moved = Seat { model: "alpha-high".into(), taken_ms: seat.taken_ms + 600_000, ..seat };
    let calls = CallReports { calls: vec![CallReport { seat: Some(moved), ..CallReport::default() }] }.encode_to_vec();
    send(from_filter::Message::Reports(ReportBatch { sequence: 1, count: 1, calls, ..ReportBatch::default() }));
    eventually("the first to follow", async || call.clone().send().await.served_by() == "alpha/alpha-high").await;
}
