mod patching;
mod roles;
mod saving;
mod secrets;

use std::fs;

use tempfile::TempDir;
use turnout_config::{FALLBACK_FILE, Files, ROUTING_FILE};

use crate::{Author, Change, Draft, Edit, Editor, Error};

const ROUTING: &str = r#"# Who pays for what.
x-token: &token "Bearer sk-anchored"   # rotated monthly

providers:
  # The metered account.
  acme: &acme
    base_url: https://acme.test/v1
    api_key_env: ACME_KEY
    headers:
      x-org: org-secret   # from the contract
      x-auth: *token
    capabilities: { tools: true }
    models:
      small:  a-mini      # cheap
      medium: a-std
      high:   "a-max"

  local:
    base_url: https://local.test/v1?key=query-secret
    api_key_command: [printf, command-secret]
    models: { small: l-1, medium: l-2, high: l-3 }

routes:
  # Titles are cheap.
  bg-title:  &cheap { provider: acme,  complexity: small }   # most calls
  bg-writer: *cheap
  bg-review:
    <<: *cheap
    complexity: high   # it reads whole diffs

defaults:
  fg-chat:    { provider: acme, complexity: high }
  background: { provider: acme, complexity: medium }

network: { mode: public }

semantic_routing:
  enabled: true
  offload_bands: [ small ]
  targets:
    - provider: local    # the rack
      require_network: corporate
      enabled: false     # too slow for now

# The end.
"#;

const FALLBACK: &str = "# What to try next.\nchains:\n  acme:\n    - provider: local   # last resort\n";

struct Desk {
    editor: Editor,
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("config")).unwrap();
        fs::write(folder.path().join("config").join(ROUTING_FILE), ROUTING).unwrap();
        fs::write(folder.path().join("config").join(FALLBACK_FILE), FALLBACK).unwrap();
        Self {
            editor: Editor::open(&folder.path().join("config"), Some(&folder.path().join("state"))).unwrap(),
            folder,
        }
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.editor.dir().join(name)
    }

    fn files(&self) -> Files {
        Files::read(self.editor.dir()).unwrap()
    }

    /// The error of a save that has to fail and to leave both files as they were.
    fn refusal(&self, author: &Author, edit: &Edit) -> Error {
        let read = || [ROUTING_FILE, FALLBACK_FILE].map(|name| fs::read(self.path(name)).unwrap());
        let before = read();
        let error = self.editor.save(author, edit).err().expect("a refusal");
        assert_eq!(read(), before);
        error
    }

    fn save(&self, edit: &Edit) -> Draft {
        self.editor.save(&admin(), edit).unwrap()
    }
}

fn admin() -> Author {
    Author { name: "ada".into(), admin: true }
}

fn writer() -> Author {
    Author { name: "ci".into(), admin: false }
}

fn patch(routing: &str, fallback: &str) -> Edit {
    let [routing, fallback] = [routing, fallback].map(|text| serde_yaml::from_str(text).unwrap());
    Change::Patch { routing, fallback }.into()
}

fn push(routing: &str) -> Edit {
    Change::Push { routing: Some(routing.to_owned()), fallback: None }.into()
}
