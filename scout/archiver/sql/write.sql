-- The functions that change history. `base` is a namespace's (001_history.sql).
--
-- A new partition has no statistics, and the planner might then look jobs up in the index on `app`.
-- Writing app || '' rules that out.

-- Creates a partition unless it exists. Attaching one does not wait for readers.
CREATE OR REPLACE FUNCTION history_add_partition(part bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = hmsh_internal, pg_temp AS $$
DECLARE
    name text := 'history_' || part;
BEGIN
    IF to_regclass('hmsh_internal.' || name) IS NOT NULL THEN
        RETURN;
    END IF;
    EXECUTE format('CREATE TABLE %I (LIKE history)', name);
    EXECUTE format('ALTER TABLE history ATTACH PARTITION %I FOR VALUES IN (%s)', name, part);
    IF part % 1000000 = 0 THEN
        EXECUTE format('CREATE INDEX ON %I (expires) WHERE expires IS NOT NULL', name);
        EXECUTE format('CREATE INDEX ON %I (needs_operator, ended) WHERE follows_setting', name);
    END IF;
END $$;

-- Returns the namespace's base.
CREATE OR REPLACE FUNCTION history_open(space text) RETURNS bigint
LANGUAGE plpgsql SET search_path = hmsh_internal, pg_temp AS $$
DECLARE
    found_base bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('hmsh history_open', 0));
    INSERT INTO history_namespaces (name)
    SELECT space WHERE NOT EXISTS (SELECT FROM history_namespaces WHERE name = space);
    UPDATE history_namespaces SET name = space WHERE name = space RETURNING base INTO found_base;
    PERFORM history_add_partition(found_base);
    RETURN found_base;
END $$;

-- Makes this transaction the only one that writes the namespace's history. An archiver reads Redis
-- only after this, so a later write always has the later state. One that hangs loses its session.
CREATE OR REPLACE FUNCTION history_lock(base bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '10s', true);
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    BEGIN
        PERFORM set_config('default_toast_compression', 'lz4', true); -- much faster than the default
    EXCEPTION WHEN undefined_object OR invalid_parameter_value THEN
        NULL;
    END;
    PERFORM pg_advisory_xact_lock(hashtextextended('hmsh history ' || base, 0));
END $$;

CREATE OR REPLACE FUNCTION history_prefixes(jids text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT ARRAY(SELECT left(jid, 400) FROM unnest(jids) jid) $$;

CREATE OR REPLACE FUNCTION history_day(moment timestamptz) RETURNS numeric
LANGUAGE sql STABLE AS $$ SELECT floor(extract(epoch FROM moment) / 86400)::numeric $$;

-- Prepares for a COPY: deletes the rows that it replaces, and counts those that it adds. An earlier
-- job that had the id stays, if it has ended and began on another day. Returns the earlier jobs
-- that do not stay, if they have dependents.
--     days     [{app, day, jids}]: the jobs, by the day of their start. The day is 0 for jobs that
--              Redis no longer has; only their rows that have not ended are deleted.
--     counts   rows for history_counts
CREATE OR REPLACE FUNCTION history_replace(base bigint, days json, counts json)
RETURNS SETOF history_deleted
LANGUAGE plpgsql SET search_path = hmsh_internal, pg_temp SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    batch record;
    prefixes text[];
BEGIN
    FOR batch IN SELECT * FROM json_to_recordset(days) AS (app text, day bigint, jids text[]) LOOP
        PERFORM history_add_partition(base + batch.day);
        prefixes := history_prefixes(batch.jids);
        RETURN QUERY
        WITH replaced AS (
            DELETE FROM history h
             WHERE h.part IN (base, base + batch.day) AND left(h.jid, 400) = ANY (prefixes)
               AND h.jid = ANY (batch.jids) AND h.app || '' = batch.app
               AND (h.ended IS NULL OR batch.day > 0 AND history_day(h.created) = batch.day)
            RETURNING h.app, h.dependents, h.jid, h.created)
        SELECT app, dependents, jid, NULL::text FROM replaced
         WHERE dependents IS NOT NULL AND history_day(created) <> batch.day;
    END LOOP;
    INSERT INTO history_counts AS c SELECT * FROM json_populate_recordset(NULL::history_counts, counts)
        ON CONFLICT (part, hour, app, topic, state) DO UPDATE SET jobs = c.jobs + excluded.jobs;
END $$;

CREATE OR REPLACE FUNCTION history_time(us bigint) RETURNS timestamptz
LANGUAGE sql IMMUTABLE AS $$
    SELECT to_timestamp(us / 1000000) + us % 1000000 * interval '1 microsecond'
$$;

-- Deletes jobs: [{app, jid, created_us, earlier}]. With `earlier`, also the jobs that had the id.
-- Returns those earlier jobs, because no engine has seen them go.
CREATE OR REPLACE FUNCTION history_erase(base bigint, jobs json) RETURNS SETOF history_deleted
LANGUAGE plpgsql SET search_path = hmsh_internal, pg_temp SET enable_seqscan = off SET jit = off
SET enable_nestloop = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    prefixes text[];
    first_day bigint;
BEGIN
    SELECT array_agg(left(jid, 400)), min(CASE WHEN earlier THEN 0 ELSE created_us / 86400000000 END)
      INTO prefixes, first_day
      FROM json_to_recordset(jobs) AS (jid text, created_us bigint, earlier boolean);
    RETURN QUERY
    WITH erased AS (
        DELETE FROM history h
         USING json_to_recordset(jobs) AS j (app text, jid text COLLATE "C", created_us bigint,
                                             earlier boolean)
         WHERE (h.part = base OR h.part BETWEEN base + first_day AND base + 999999)
           AND left(h.jid, 400) = ANY (prefixes) AND (h.app || '', h.jid) = (j.app, j.jid)
           AND (h.created = history_time(j.created_us)
                OR j.earlier AND h.created < history_time(j.created_us))
        RETURNING h.app, h.dependents, h.jid, h.escalations_gid,
                  h.created < history_time(j.created_us) AS is_earlier)
    SELECT app, dependents, jid, escalations_gid FROM erased
     WHERE is_earlier AND coalesce(dependents, escalations_gid) IS NOT NULL;
END $$;
