-- The results of operations that came with an Idempotency-Key. as_user.sql describes their use.

CREATE TABLE hmsh_internal.request_keys (
    key         text PRIMARY KEY,
    fingerprint text NOT NULL,
    result      jsonb,
    expires_at  timestamptz NOT NULL
);
CREATE INDEX ON hmsh_internal.request_keys (expires_at);

-- For grant_new_tables.sql.
SET LOCAL hmsh.new_tables = 'hmsh_internal.request_keys';

DROP FUNCTION IF EXISTS check_form(jsonb, text, integer), parts_of(jsonb, jsonb, text);
