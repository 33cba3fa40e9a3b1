-- What long requests have in common (see requests.rs). `uses` counts the references to a part, in requests and in
-- other parts. The start that applies this migration splits the long requests that are there.
CREATE TABLE shared_parts (
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    uses BIGINT NOT NULL,
    part TEXT NOT NULL,
    PRIMARY KEY (project, digest)
);

-- As in `entries`: the length of the request when it is whole.
ALTER TABLE aliases ADD COLUMN request_bytes BIGINT NOT NULL DEFAULT 0;
UPDATE aliases SET request_bytes = OCTET_LENGTH(request);
ALTER TABLE parked_requests ADD COLUMN request_bytes BIGINT NOT NULL DEFAULT 0;
UPDATE parked_requests SET request_bytes = OCTET_LENGTH(request);
