-- Runs on SQLite and PostgreSQL alike, so there is only TEXT and BIGINT. Times are Unix milliseconds.
-- Free text is stored as JSON, since PostgreSQL refuses NUL.

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    run BIGINT NOT NULL,
    misses BIGINT NOT NULL,
    settings TEXT NOT NULL
);

CREATE TABLE entries (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    match_key TEXT NOT NULL,
    origin TEXT NOT NULL,
    pinned BIGINT NOT NULL,
    selection TEXT NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    request_bytes BIGINT NOT NULL,
    response_bytes BIGINT NOT NULL,
    responses TEXT NOT NULL,
    request TEXT NOT NULL
);
CREATE INDEX entries_by_key ON entries (project, match_key, created_at, id);
CREATE INDEX entries_by_project ON entries (project, id, request_bytes, response_bytes);

CREATE TABLE aliases (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    entry_id TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    match_key TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    request TEXT NOT NULL
);
CREATE INDEX aliases_by_key ON aliases (project, match_key, created_at, id);
CREATE INDEX aliases_by_project ON aliases (project, id);
CREATE INDEX aliases_by_entry ON aliases (entry_id);

-- Near requests have probes that sort next to each other.
CREATE TABLE probes (
    entry_id TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    project TEXT NOT NULL,
    probe TEXT NOT NULL
);
CREATE INDEX probes_in_order ON probes (project, probe, entry_id);
CREATE INDEX probes_by_entry ON probes (entry_id);

-- Apart from entries, so that counting a hit does not rewrite a request.
CREATE TABLE hits (
    entry_id TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE,
    hit_count BIGINT NOT NULL
);

CREATE TABLE revisions (
    entry_id TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    version BIGINT NOT NULL,
    ts BIGINT NOT NULL,
    actor TEXT NOT NULL,
    summary TEXT NOT NULL,
    forced BIGINT NOT NULL
);
CREATE INDEX revisions_by_entry ON revisions (entry_id, version);

-- Each start of a server takes the next generation number. `runner` is the generation whose answerer holds the
-- claim, and `failed_in` the newest generation at the time of a failure: only later ones try again.
CREATE TABLE pending (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    match_key TEXT NOT NULL,
    sample BIGINT NOT NULL,
    run BIGINT NOT NULL,
    status TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    reserved_entry_id TEXT NOT NULL,
    entry_id TEXT REFERENCES entries (id) ON DELETE CASCADE,
    claimed_by TEXT,
    claimed_until BIGINT NOT NULL DEFAULT 0,
    runner BIGINT NOT NULL DEFAULT 0,
    attempts BIGINT NOT NULL DEFAULT 0,
    failed_in BIGINT NOT NULL DEFAULT 0,
    failure_reason TEXT,
    failure_status BIGINT,
    last_message TEXT NOT NULL
);
CREATE INDEX pending_in_order ON pending (status, project, id);
CREATE INDEX pending_by_key ON pending (project, match_key, status);
CREATE INDEX pending_by_entry ON pending (entry_id);

CREATE TABLE pending_requests (
    pending_id TEXT PRIMARY KEY REFERENCES pending (id) ON DELETE CASCADE,
    request TEXT NOT NULL
);

-- How often each sample was delivered in the project's current run, and which ones a live caller is waiting for.
CREATE TABLE deliveries (
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    match_key TEXT NOT NULL,
    sample BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    PRIMARY KEY (project, match_key, sample)
);

CREATE TABLE holds (
    id TEXT NOT NULL,
    sample BIGINT NOT NULL,
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    match_key TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (id, sample)
);
CREATE INDEX holds_by_key ON holds (project, match_key);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    project TEXT REFERENCES projects (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    ts BIGINT NOT NULL,
    project TEXT,
    principal_kind TEXT NOT NULL,
    principal_id TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    ts BIGINT NOT NULL,
    project TEXT NOT NULL,
    outcome TEXT NOT NULL,
    latency_us BIGINT NOT NULL,
    entry_id TEXT,
    pending_id TEXT
);

-- What replicas tell each other.
CREATE TABLE changes (
    seq BIGINT PRIMARY KEY,
    generation BIGINT NOT NULL,
    items TEXT NOT NULL
);

INSERT INTO meta (name, value) VALUES ('generation', 0), ('key_version', 0);
