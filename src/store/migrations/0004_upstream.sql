-- What a project has asked of the upstream since the last reset, and what its dry run would have.
ALTER TABLE projects ADD COLUMN upstream_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN upstream_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN dry_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN dry_tokens BIGINT NOT NULL DEFAULT 0;

-- The API that a call came in, which decides who may take it and how it is put to the upstream.
ALTER TABLE pending ADD COLUMN api TEXT NOT NULL DEFAULT 'chat';
