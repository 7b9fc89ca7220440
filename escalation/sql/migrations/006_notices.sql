-- Notices: the changes to escalations that start jobs. notices.sql describes their use.

-- The types of notice that an app has a handler for, in each installation.
CREATE TABLE hmsh_internal.subscriptions (
    namespace text NOT NULL,
    app_id    text NOT NULL,
    type      text NOT NULL,
    store     text NOT NULL,
    seen_at   timestamptz NOT NULL, -- when the store's gateway last confirmed it
    PRIMARY KEY (namespace, app_id, type, store)
);

-- A wake with a notice has the row as its value, and no wait.
ALTER TABLE hmsh_internal.wakes ADD notice jsonb;
ALTER TABLE hmsh_internal.waits ADD cause text; -- the job's, and opaque to SQL

-- For grant_new_tables.sql.
SET LOCAL hmsh.new_tables = 'hmsh_internal.subscriptions';
