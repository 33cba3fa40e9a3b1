-- `match_key` is a row's key under its own `key_version`. An older row also has `fallback_key`, under the current one.
-- The start that applies this migration fills in the fallback keys and the hashes of parameters.
ALTER TABLE entries ADD COLUMN key_version BIGINT NOT NULL DEFAULT 1;
ALTER TABLE entries ADD COLUMN fallback_key TEXT;
ALTER TABLE entries ADD COLUMN param_hashes TEXT NOT NULL DEFAULT '{}';
CREATE INDEX entries_by_fallback_key ON entries (project, fallback_key, created_at, id) WHERE fallback_key IS NOT NULL;

ALTER TABLE aliases ADD COLUMN key_version BIGINT NOT NULL DEFAULT 1;
ALTER TABLE aliases ADD COLUMN fallback_key TEXT;
CREATE INDEX aliases_by_fallback_key ON aliases (project, fallback_key, created_at, id) WHERE fallback_key IS NOT NULL;

-- Whether somebody set `include_params`, which the stored settings cannot tell from the default.
ALTER TABLE projects ADD COLUMN chose_params BIGINT NOT NULL DEFAULT 0;

-- `taken` counts the different calls that the answerer took in the project's run, and `taken_in` is the last run in
-- which it took this one. `carried` counts the calls that were parked when the run began.
ALTER TABLE projects ADD COLUMN taken BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN carried BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pending ADD COLUMN taken_in BIGINT NOT NULL DEFAULT 0;

UPDATE pending SET taken_in = run WHERE attempts > 0;
UPDATE projects SET
    taken = (SELECT COUNT(*) FROM pending WHERE project = projects.id AND taken_in = projects.run),
    carried = (SELECT COUNT(*) FROM pending WHERE project = projects.id AND status = 'pending');
