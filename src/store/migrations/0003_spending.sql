-- The breaker: runs in a row without an answer, how the last one failed, and when the next call may be taken.
ALTER TABLE projects ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN failure_reason TEXT;
ALTER TABLE projects ADD COLUMN failure_status BIGINT;
ALTER TABLE projects ADD COLUMN resumes_at BIGINT NOT NULL DEFAULT 0;

-- One row for each run of the answerer, written before it starts. `ending` stays NULL if its server died.
-- Like the audit log, it outlives its project.
CREATE TABLE ledger (
    project TEXT NOT NULL,
    taken_at BIGINT NOT NULL,
    job TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    pending_id TEXT NOT NULL,
    runner BIGINT NOT NULL,
    ending TEXT,
    milliseconds BIGINT NOT NULL DEFAULT 0,
    prompt_tokens BIGINT NOT NULL DEFAULT 0,
    completion_tokens BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (project, taken_at, job, attempt)
);

-- The samples that one call parks share its request.
CREATE TABLE parked_requests (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    request TEXT NOT NULL
);
INSERT INTO parked_requests (id, project, request)
    SELECT id, project, request FROM pending JOIN pending_requests ON pending_id = id;
DROP TABLE pending_requests;
ALTER TABLE pending ADD COLUMN request_id TEXT;
UPDATE pending SET request_id = id WHERE status = 'pending';
CREATE INDEX pending_by_request ON pending (request_id) WHERE status = 'pending';

-- Empty between tests of whether there is room to write again.
CREATE TABLE write_test (filler TEXT NOT NULL);

-- `erasure` is the step that is due (see erasure.rs). Earlier releases left deleted text in the file.
INSERT INTO meta (name, value) SELECT 'erasure', CASE WHEN COUNT(*) > 0 THEN 2 ELSE 0 END FROM projects;
