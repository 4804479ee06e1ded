//! What smart routing decided, what judges and users said of it, and what was learned. Bodies are JSON.

use foldhash::HashSet;

use crate::database::{Database, Patience, Transaction};
use crate::sql::{Row, list, sql};
use crate::{Error, Home};

const FEEDBACK: &str = "feedback";
const HEARING: &str = "hearing";

/// Apart from the ledger, so that prompts can be deleted without touching it.
pub struct SmartStore(pub(crate) Database);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SmartCall {
    pub id: String,
    pub started_ms: i64,
    pub key: String,
    /// Who made the last attempt. Both are empty if nobody did.
    pub provider: String,
    pub model: String,
    pub account: String,
    pub prompt: Option<String>,
    /// These two are read with the call, and written by [`SmartStore::label`].
    pub hearing: Option<String>,
    pub feedback: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelKind {
    Feedback,
    Hearing,
}

impl LabelKind {
    fn name(self) -> &'static str {
        if self == Self::Feedback { FEEDBACK } else { HEARING }
    }
}

macro_rules! select_calls {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT d.*, (SELECT body FROM labels WHERE id = d.id AND kind = 'hearing') AS hearing, \
             (SELECT body FROM labels WHERE id = d.id AND kind = 'feedback') AS feedback",
            $more,
            " FROM ",
            $rest
        )
    };
}

fn call(row: &Row) -> sqlx::Result<SmartCall> {
    Ok(SmartCall {
        id: row.get("id")?,
        started_ms: row.get("started_ms")?,
        key: row.get("key")?,
        provider: row.get("provider")?,
        model: row.get("model")?,
        account: row.get("account")?,
        prompt: row.get("prompt")?,
        hearing: row.get("hearing")?,
        feedback: row.get("feedback")?,
    })
}

async fn next_label_us(db: &mut Transaction, now_us: i64) -> sqlx::Result<i64> {
    Ok(now_us.max(db.number(sql("SELECT max(at_us) FROM labels")).await? + 1))
}

impl SmartStore {
    pub async fn open(home: impl Into<Home>) -> Result<Self, Error> {
        home.into().open("smart", &[include_str!("../migrations/smart/1_create.sql")]).await.map(Self)
    }

    /// Gives the ids of those that are new. It waits for a database that is locked or out of reach.
    pub async fn record(&self, calls: &[SmartCall], now_us: i64) -> Result<Vec<String>, Error> {
        let mut patience = Patience::default();
        loop {
            let result = self.commit(calls, now_us).await;
            if !patience.outlasts(&result).await {
                return result;
            }
        }
    }

    async fn commit(&self, calls: &[SmartCall], now_us: i64) -> Result<Vec<String>, Error> {
        let mut db = self.0.write().await?;
        let known = db.known_ids("decisions", list(calls.iter().map(|call| &call.id))).await?;
        let mut seen = known.iter().map(|row| row.get(0)).collect::<Result<HashSet<&str>, _>>()?;
        let new: Vec<_> = calls.iter().filter(|call| seen.insert(&call.id)).collect();
        let insert = db.insert(["INSERT INTO decisions", ""], &new, |it, values| {
            values.extend([(&it.id).into(), it.started_ms.into()]);
            values.extend([&it.key, &it.provider, &it.model, &it.account].map(Into::into));
            values.push(it.prompt.as_deref().into());
        });
        insert.await?;
        let new: Vec<_> = new.into_iter().map(|call| call.id.clone()).collect();
        // A verdict comes before its call has ended. It moves up now, so that no export has already passed it by.
        let move_up = sql("UPDATE labels SET at_us = it.at_us FROM (\
                             SELECT id, ? + row_number() OVER () AS at_us \
                             FROM labels WHERE kind = 'hearing' AND id IN (SELECT value FROM json_each(?))\
                           ) AS it WHERE labels.id = it.id AND kind = 'hearing'");
        let at_us = next_label_us(&mut db, now_us).await?;
        db.execute(move_up.bind(at_us).bind(list(new.iter()))).await?;
        db.commit().await?;
        Ok(new)
    }

    /// False if the call already has a label of this kind.
    pub async fn label(&self, id: &str, kind: LabelKind, body: &str, now_us: i64) -> Result<bool, Error> {
        let mut db = self.0.write().await?;
        let at_us = next_label_us(&mut db, now_us).await?;
        let insert = sql("INSERT INTO labels VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
        let added = db.execute(insert.bind(at_us).bind(id).bind(kind.name()).bind(body)).await?;
        db.commit().await?;
        Ok(added > 0)
    }

    pub async fn call(&self, id: &str) -> Result<Option<SmartCall>, Error> {
        let row = self.0.row(sql(select_calls!("", "decisions d WHERE id = ?")).bind(id)).await?;
        Ok(row.as_ref().map(call).transpose()?)
    }

    /// Labels from `since_us` on, oldest first, each with its time and its call.
    pub async fn labelled(
        &self,
        kind: Option<LabelKind>,
        since_us: i64,
        limit: u32,
    ) -> Result<Vec<(i64, LabelKind, SmartCall)>, Error> {
        let select = select_calls!(
            ", l.at_us, l.kind",
            "labels l CROSS JOIN decisions d WHERE d.id = l.id AND at_us >= ? AND kind = coalesce(?, kind) \
             AND (kind = 'feedback' OR body LIKE '%\"answered\":true%') ORDER BY at_us LIMIT ?"
        );
        let select = sql(select).bind(since_us).bind(kind.map(LabelKind::name)).bind(i64::from(limit));
        let read = |row: &Row| {
            let kind = if row.get::<&str>("kind")? == FEEDBACK { LabelKind::Feedback } else { LabelKind::Hearing };
            Ok((row.get("at_us")?, kind, call(row)?))
        };
        self.0.rows(select).await?.iter().map(read).collect()
    }

    pub async fn save_experience(&self, version: i64, body: &str) -> Result<(), Error> {
        let insert =
            sql("INSERT INTO experience VALUES (?, ?) ON CONFLICT (version) DO UPDATE SET body = excluded.body");
        self.0.execute(insert.bind(version).bind(body)).await?;
        Ok(())
    }

    /// The newest version that is no newer than this one.
    pub async fn experience(&self, version: i64) -> Result<Option<String>, Error> {
        let select = sql("SELECT body FROM experience WHERE version <= ? ORDER BY version DESC LIMIT 1");
        Ok(self.0.row(select.bind(version)).await?.map(|row| row.get(0)).transpose()?)
    }

    /// Deletes a few thousand old rows of each table. The experience that was in force at `before_ms` stays.
    pub async fn prune(&self, before_ms: i64) -> Result<(), Error> {
        for delete in [
            "DELETE FROM decisions WHERE rowid IN (SELECT rowid FROM decisions WHERE started_ms < ? LIMIT 20000)",
            "DELETE FROM labels WHERE at_us IN (SELECT at_us FROM labels WHERE at_us < ? * 1000 LIMIT 20000)",
            "DELETE FROM experience WHERE version < (SELECT max(version) FROM experience WHERE version < ?)",
        ] {
            self.0.execute(sql(delete).bind(before_ms)).await?;
        }
        Ok(())
    }
}
