-- One row per smart-routed call. The prompt is kept only with record_prompts.
CREATE TABLE decisions (
    id TEXT NOT NULL UNIQUE,
    started_ms INTEGER NOT NULL,
    key TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    account TEXT NOT NULL,
    prompt TEXT
) STRICT;
CREATE INDEX decisions_by_time ON decisions (started_ms);

-- What a user or a judge said of a call. No two rows share a time, so an export that pages by time always advances.
CREATE TABLE labels (
    at_us INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (id, kind)
) STRICT;

-- Every version that was pushed to Envoy. A version is the time at which it was made, in Unix milliseconds.
CREATE TABLE experience (version INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
