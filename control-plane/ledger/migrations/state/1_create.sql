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
