-- Tokens appear only as their SHA-256.

CREATE TABLE revocations (
    digest TEXT PRIMARY KEY,
    key TEXT NOT NULL,
    revoked_ms INTEGER NOT NULL,
    revoked_by TEXT NOT NULL
) STRICT;

CREATE TABLE operator_tokens (
    digest TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    revoked_ms INTEGER
) STRICT;
CREATE UNIQUE INDEX one_live_token_per_name ON operator_tokens (name) WHERE revoked_ms IS NULL;

-- What several control planes share. One on its own keeps these as files.
CREATE TABLE documents (name TEXT PRIMARY KEY, version INTEGER NOT NULL, body BLOB NOT NULL) STRICT;
CREATE TABLE configurations (
    number INTEGER PRIMARY KEY,
    version TEXT NOT NULL,
    entry TEXT NOT NULL,
    files TEXT NOT NULL
) STRICT;
