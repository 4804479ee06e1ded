-- Times are Unix milliseconds, and money is billionths of a dollar.

-- One row per call. Provider, model, tokens and cost are those of its last attempt; attempt_trail holds them all.
CREATE TABLE calls (
    id TEXT NOT NULL UNIQUE,
    started_ms INTEGER NOT NULL,
    routing_source TEXT NOT NULL,
    config_version TEXT NOT NULL,
    operation TEXT NOT NULL,
    stream INTEGER NOT NULL,
    key TEXT NOT NULL,
    agent TEXT NOT NULL,
    job TEXT NOT NULL,
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    subscription TEXT NOT NULL,
    route_key TEXT NOT NULL,
    route_band TEXT NOT NULL,
    band_source TEXT NOT NULL,
    route_step INTEGER NOT NULL,
    offloaded_from TEXT NOT NULL,
    chain_position INTEGER,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    reasoning_tokens INTEGER NOT NULL,
    tokens_estimated INTEGER NOT NULL,
    cost_nano_usd INTEGER,
    charge_nano_usd INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    status INTEGER NOT NULL,
    error TEXT NOT NULL,
    latency_ms INTEGER NOT NULL,
    first_token_ms INTEGER,
    network TEXT NOT NULL,
    summary TEXT NOT NULL,
    facts TEXT NOT NULL,
    traceparent TEXT NOT NULL,
    attempt_trail TEXT NOT NULL
) STRICT;
CREATE INDEX calls_by_time ON calls (started_ms);
CREATE INDEX calls_by_key ON calls (key, started_ms) WHERE key != '';
CREATE INDEX judge_calls ON calls (started_ms) WHERE operation = 'judge';

-- Every call is counted in exactly one row of pending_rollups, or else in one row of rollups for each span.
CREATE TABLE pending_rollups (start_ms INTEGER NOT NULL, tally BLOB NOT NULL) STRICT;
CREATE TABLE rollups (
    span_ms INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    tally BLOB NOT NULL,
    PRIMARY KEY (span_ms, start_ms)
) STRICT;

CREATE TABLE spend (
    day_ms INTEGER NOT NULL,
    key TEXT NOT NULL,
    nano_usd INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (day_ms, key)
) STRICT, WITHOUT ROWID;
-- One row. It rises with each change to spend, so that other control planes read only what has changed.
CREATE TABLE spend_revision (revision INTEGER NOT NULL) STRICT;
INSERT INTO spend_revision VALUES (0);

CREATE TABLE losses (
    instance TEXT NOT NULL,
    cause TEXT NOT NULL,
    noticed_ms INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    PRIMARY KEY (instance, cause, noticed_ms)
) STRICT, WITHOUT ROWID;

-- Outlives the calls themselves, so that an import stays done.
CREATE TABLE imported (
    started_ms INTEGER NOT NULL,
    id INTEGER NOT NULL,
    user_hash TEXT NOT NULL,
    PRIMARY KEY (started_ms, id, user_hash)
) STRICT, WITHOUT ROWID;

-- One row. Before this midnight, only daily roll-ups are kept.
CREATE TABLE retention (horizon_ms INTEGER NOT NULL) STRICT;
INSERT INTO retention VALUES (0);

-- The ledgers that were moved into this one. Each one's calls from before until_ms have been taken.
CREATE TABLE moved (origin TEXT PRIMARY KEY, until_ms INTEGER NOT NULL) STRICT;
