//! The configuration, where PostgreSQL is its authority.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::block_in_place;
use turnout_config::{Config, Files};
use turnout_editor::{Archive, Editor, Entry, Error, KEPT_VERSIONS};
use turnout_ledger::{CONFIGURATION, StateStore};

use super::Documents;
use crate::watch::Loaded;

struct Database(Arc<StateStore>);

fn wait<T>(query: impl Future<Output = Result<T, turnout_ledger::Error>>) -> Result<T, Error> {
    block_in_place(|| Handle::current().block_on(query)).map_err(|error| Error::Archive(error.to_string()))
}

fn read<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|_| Error::Archive("a row of the table configurations is damaged".to_owned()))
}

impl Archive for Database {
    fn entries(&self) -> Result<Vec<(i64, Entry)>, Error> {
        wait(self.0.configurations())?.into_iter().map(|(number, entry)| Ok((number, read(&entry)?))).collect()
    }

    fn files(&self, number: i64) -> Result<Option<Files>, Error> {
        let texts = wait(self.0.configuration(number))?.as_deref().map(read).transpose()?;
        Ok(texts.map(|(routing, fallback)| Files { routing, fallback }))
    }

    fn add(&self, after: Option<&str>, entry: &Entry, files: &Files) -> Result<bool, Error> {
        let [json, texts] = [serde_json::json!(entry), serde_json::json!([files.routing, files.fallback])];
        let row = [&*entry.version, &json.to_string(), &texts.to_string()];
        wait(self.0.add_configuration(after, row, KEPT_VERSIONS as i64))
    }
}

pub fn editor(config: &Path, store: Arc<StateStore>) -> Result<Editor, Error> {
    Editor::on_archive(config, Database(store))
}

/// As [`crate::watch::start`].
pub fn follow(
    editor: Arc<Editor>,
    documents: &Documents,
    accept: impl Fn(&Config) -> Result<(), String> + Send + Sync + 'static,
) -> Result<watch::Receiver<Loaded>> {
    let load = move || editor.current().map(|files| block_in_place(|| Loaded::judge(editor.dir(), Ok(files), &accept)));
    let first = load()?.map_err(|error| anyhow!("the configuration in PostgreSQL is refused:\n{error}"))?;
    first.log_warnings();
    let ((sender, receiver), mut following) = (watch::channel(first), documents.follow(CONFIGURATION));
    tokio::spawn(async move {
        while !sender.is_closed() {
            following.changed().await;
            if let Some(outcome) = following.acted(load()) {
                sender.send_if_modified(|loaded| loaded.update(outcome));
            }
        }
    });
    Ok(receiver)
}
