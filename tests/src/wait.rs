use std::time::{Duration, Instant};

/// How long anything may take. It is only ever reached by a test that fails.
pub const DEADLINE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(20);

/// Waits until the condition holds: `eventually("a probe", async || !alpha.probes().is_empty()).await`.
pub async fn eventually(what: &str, condition: impl AsyncFnMut() -> bool) {
    within(DEADLINE, what, condition).await;
}

/// The same, for a deadline that the product promises.
pub async fn within(deadline: Duration, what: &str, mut condition: impl AsyncFnMut() -> bool) {
    poll(deadline, what, async || condition().await.then_some(())).await;
}

/// Waits for a value.
pub async fn eventually_some<T>(what: &str, attempt: impl AsyncFnMut() -> Option<T>) -> T {
    poll(DEADLINE, what, attempt).await
}

async fn poll<T>(deadline: Duration, what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(start.elapsed() < deadline, "waited {deadline:?} for {what}");
        tokio::time::sleep(POLL).await;
    }
}
