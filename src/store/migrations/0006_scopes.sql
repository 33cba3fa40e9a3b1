-- Samples are counted for each scope. `scope` is a hash of its name, and empty for calls that have none.
CREATE TABLE sample_counts (
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    scope TEXT NOT NULL,
    match_key TEXT NOT NULL,
    sample BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    PRIMARY KEY (project, scope, match_key, sample)
);
INSERT INTO sample_counts (project, scope, match_key, sample, delivered)
    SELECT project, '', match_key, sample, delivered FROM deliveries;
DROP TABLE deliveries;

ALTER TABLE holds ADD COLUMN scope TEXT NOT NULL DEFAULT '';

-- How many of the project's rows in `sample_counts` have a scope.
ALTER TABLE projects ADD COLUMN scoped_counts BIGINT NOT NULL DEFAULT 0;
