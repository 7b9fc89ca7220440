-- Finds and locks rows. An operation that needs several locks takes them in one statement, in id
-- order, while it holds no other lock. This prevents deadlocks.
--
-- A selector says which row to pick: {id}, {signalKey} or {facet, roles?, claimant?}.

CREATE OR REPLACE FUNCTION lock_row(target uuid, space text, OUT e public.hmsh_escalations)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT * INTO e FROM public.hmsh_escalations r
     WHERE r.id = target AND is_visible(r, space) FOR UPDATE;
END $$;

CREATE OR REPLACE FUNCTION lock_rows(targets uuid[], space text)
RETURNS SETOF public.hmsh_escalations LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT * FROM public.hmsh_escalations e
                  WHERE e.id = ANY (targets) AND is_visible(e, space) ORDER BY e.id FOR UPDATE;
END $$;

-- Locks rows. Returns the ids of the pending ones that nobody but `asserted` has claimed.
CREATE OR REPLACE FUNCTION lock_pending(targets uuid[], space text, asserted text) RETURNS uuid[]
LANGUAGE sql AS $$
    SELECT ARRAY(SELECT e.id FROM lock_rows(targets, space) e
                  WHERE e.status = 'pending' AND NOT is_claimed_by_other(e, asserted))
$$;

CREATE OR REPLACE FUNCTION facet_selector(p jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    key text := text_arg(p, 'key', true);
BEGIN
    IF NOT p ? 'value' THEN
        PERFORM bad_input('"value" is required');
    END IF;
    RETURN jsonb_build_object('facet', jsonb_build_object(key, p -> 'value'))
        || optional('roles', list_arg(p, 'roles', 'string'));
END $$;

CREATE OR REPLACE FUNCTION name_selector(p jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    target uuid := as_uuid(text_arg(p, 'id'));
    key text := text_arg(p, 'signalKey');
BEGIN
    IF num_nonnulls(target, key) <> 1 THEN
        PERFORM bad_input('exactly one of "id" and "signalKey" is required');
    END IF;
    RETURN optional('id', target) || optional('signalKey', key);
END $$;

-- page_query (read.sql) explains the "= ANY".
CREATE OR REPLACE FUNCTION last_cancelled(selector jsonb, space text) RETURNS uuid
LANGUAGE plpgsql SET enable_seqscan = on SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN (SELECT e.id FROM public.hmsh_escalations e
             WHERE has_facet(e, selector, space) AND e.status = ANY ('{cancelled}')
             ORDER BY e.status, e.updated_at DESC, e.id LIMIT 1);
END $$;

-- If no match is pending, picks a cancelled one, so that the caller can report "already-cancelled".
CREATE OR REPLACE FUNCTION pick(selector jsonb, space text) RETURNS uuid
LANGUAGE plpgsql AS $$
BEGIN
    IF selector ? 'claimant' THEN
        RETURN (first_matches(selector, space, 1))[1];
    ELSIF selector ? 'facet' THEN
        RETURN coalesce((first_matches(selector, space, 1))[1], last_cancelled(selector, space));
    ELSIF selector ? 'signalKey' THEN
        RETURN (SELECT e.id FROM public.hmsh_escalations e
                 WHERE e.signal_key = selector ->> 'signalKey' AND is_visible(e, space)
                 ORDER BY e.created_at DESC, e.id LIMIT 1);
    END IF;
    RETURN selector ->> 'id';
END $$;

-- Locks the rows that one or two selectors pick, and returns their ids. If a pick has changed by
-- the time it is locked, the block is rolled back to release its locks, and repeated. FOR UPDATE
-- alone would keep them while it waited for the next match, out of id order.
CREATE OR REPLACE FUNCTION lock_picks(space text, selector jsonb, other jsonb = NULL)
RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    picks uuid[];
    tried uuid[];
BEGIN
    -- Serialize the callers of one facet. Otherwise they would all compete for the same row.
    IF selector ? 'facet' THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(concat(space, selector - 'claimant'), 0));
    END IF;
    picks := ARRAY[pick(selector, space), pick(other, space)];
    LOOP
        BEGIN
            tried := picks;
            PERFORM FROM public.hmsh_escalations e
              WHERE e.id = ANY (picks) AND is_visible(e, space) ORDER BY e.id FOR UPDATE;
            picks := ARRAY[pick(selector, space), pick(other, space)];
            IF picks = tried THEN
                RETURN picks;
            END IF;
            RAISE SQLSTATE 'HM409';
        EXCEPTION WHEN SQLSTATE 'HM409' THEN
            CONTINUE;
        END;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION lock_pick(selector jsonb, space text) RETURNS public.hmsh_escalations
LANGUAGE plpgsql AS $$
BEGIN
    IF selector ? 'id' THEN
        RETURN lock_row((selector ->> 'id')::uuid, space);
    END IF;
    RETURN lock_row((lock_picks(space, selector))[1], space);
END $$;

-- Locks the first match that the selector's claimant may claim and that no other transaction has
-- locked, so claimants do not wait for each other. If there is none, it waits as lock_pick does.
CREATE OR REPLACE FUNCTION lock_claimable(selector jsonb, space text, OUT e public.hmsh_escalations)
LANGUAGE plpgsql AS $$
DECLARE
    roles text[] := texts_arg(selector, 'roles');
    candidates uuid[];
    moment timestamptz;
BEGIN
    -- One claimant's calls take turns, so that a repeated call finds the row of the first.
    PERFORM pg_advisory_xact_lock(hashtextextended(concat(space, selector), 0));
    candidates := first_matches(selector, space, 32);
    moment := clock_timestamp();
    BEGIN
        -- A candidate may have changed. The coalesce leaves the planner no index but the id's.
        SELECT free.* INTO STRICT e FROM unnest(candidates) candidate, LATERAL (
            SELECT * FROM public.hmsh_escalations r
             WHERE r.id = candidate
               AND coalesce(may_claim(r, selector ->> 'claimant', moment) AND in_roles(r, roles)
                            AND r.metadata @> (selector -> 'facet') AND is_visible(r, space), false)
               FOR UPDATE SKIP LOCKED) free LIMIT 1;
        RETURN;
    EXCEPTION WHEN no_data_found THEN
        NULL; -- the rollback has released any row that was locked, and then found to be taken
    END;
    e := lock_pick(selector, space);
END $$;
