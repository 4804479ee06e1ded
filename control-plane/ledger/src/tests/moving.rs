use super::*;
use crate::{Moved, RECENT_DAYS};

#[tokio::test]
async fn moving_again_takes_only_what_is_new_whichever_side_has_pruned() {
    let ((source, _from), (target, _to)) = (ledger().await, ledger().await);
    let today = crate::window::floor(jiff::Timestamp::now().as_millisecond(), DAY_MS);
    let days_ago = |days: i64| report(days, today - days * DAY_MS);
    record(&source, [9, 8, 5, 4, 1].map(days_ago)).await;
    source.prune(today - 6 * DAY_MS).await.unwrap();
    record(&target, [report("its own", today)]).await;
    let take = async || target.take_from(&source, |_| {}).await.unwrap();

    assert_eq!(take().await, Moved { calls: 3, already_moved: 0, days: 2 });
    assert_eq!(take().await, Moved { calls: 0, already_moved: 3, days: 0 });
    source.prune(today - 4 * DAY_MS).await.unwrap();
    target.prune(today - 2 * DAY_MS).await.unwrap();
    record(&source, [days_ago(0)]).await;
    assert_eq!(take().await, Moved { calls: 1, already_moved: 1, days: 0 });

    assert_eq!(usage(&target, &[Group::Hour]).await.totals.calls, 7);
    target.reload_spend(RECENT_DAYS, &mut 0).await.unwrap();
    assert_eq!(target.spent(&[("team", 0)]).await, [7000]);
}
