-- Applies the gateway's requests. escalation/gateway/statements.h documents them.

CREATE OR REPLACE FUNCTION timeout_payload(e public.hmsh_escalations) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN is_accumulator(e) THEN accumulated_payload(e, 'timeout')
                WHEN e.envelope -> 'batch_partial_on_timeout' = 'true'
                THEN e.envelope -> 'batch_items' || '{"$trigger": "timeout"}' END
$$;

-- Expires or cancels a row at its job's request. Only an expiry needs a wake in reply.
CREATE OR REPLACE FUNCTION end_wait(e public.hmsh_escalations, outcome text) RETURNS jsonb
LANGUAGE sql AS $$
    SELECT emit(outcome, CASE outcome WHEN 'expired' THEN finish_row(e, outcome, timeout_payload(e))
                                      ELSE finish_row(e, outcome, NULL, wake => false) END)
$$;

-- Builds the row for an "open" request. For invalid parameters, the row has no id, and its
-- description is the error message.
CREATE OR REPLACE FUNCTION requested_row(request jsonb, space text, OUT e public.hmsh_escalations)
LANGUAGE plpgsql AS $$
DECLARE
    p jsonb := request -> 'params';
BEGIN
    IF jsonb_typeof(p) = 'string' THEN
        p := (request ->> 'params')::jsonb;
    END IF;
    e := declared_row(id_arg(request), p);
    e.namespace := space;
    e.app_id := text_arg(request, 'app', true);
EXCEPTION
    WHEN untranslatable_character THEN
        e := NULL;
        e.description := 'an escalation cannot hold the character NUL';
    WHEN SQLSTATE 'HM400' OR data_exception OR program_limit_exceeded THEN
        e := NULL;
        e.description := SQLERRM;
END $$;

-- Records the waits of "open" requests. Returns {id: status} for those whose row is to be made.
CREATE OR REPLACE FUNCTION record_waits(requests jsonb[], store_id text, space text,
                                        asked public.hmsh_escalations[], OUT statuses jsonb)
LANGUAGE plpgsql AS $$
BEGIN
    WITH recorded AS (
        INSERT INTO waits AS known (escalation_id, store, namespace, app_id, jid, gid, address,
                                    signal_key, cause)
        SELECT (e).id, store_id, space, (e).app_id, text_arg(request, 'jid'),
               text_arg(request, 'gid'), arg(request, 'wait', NULL, true), (e).signal_key,
               text_arg(request, 'cause')
          FROM (SELECT unnest(requests) AS request, unnest(asked) AS e) pairs
        ON CONFLICT (escalation_id) DO UPDATE
            SET app_id = excluded.app_id, jid = excluded.jid, gid = excluded.gid,
                address = excluded.address, signal_key = excluded.signal_key,
                cause = excluded.cause, orphaned_at = NULL
            WHERE known.address IS NULL
        RETURNING escalation_id, overtaken_by
    )
    SELECT jsonb_object_agg(escalation_id, coalesce(overtaken_by, 'pending')) INTO statuses
      FROM recorded
     WHERE (SELECT r.id FROM public.hmsh_escalations r WHERE r.id = escalation_id) IS NULL;
END $$;

-- Inserts rows in order. Each takes its signal key from any earlier row.
CREATE OR REPLACE FUNCTION insert_waited_rows(fresh public.hmsh_escalations[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    e public.hmsh_escalations;
BEGIN
    FOR e IN WITH inserted AS (INSERT INTO public.hmsh_escalations SELECT * FROM unnest(fresh)
                                   ON CONFLICT DO NOTHING RETURNING id)
             SELECT * FROM unnest(fresh) WHERE id NOT IN (SELECT id FROM inserted)
    LOOP
        WHILE NOT insert_row(e) LOOP
            UPDATE public.hmsh_escalations r SET signal_key = NULL, updated_at = clock_timestamp()
             WHERE (r.namespace, r.app_id, r.signal_key) = (e.namespace, e.app_id, e.signal_key);
            IF NOT FOUND THEN
                RAISE serialization_failure
                    USING MESSAGE = 'another transaction moved the signal key';
            END IF;
        END LOOP;
    END LOOP;
END $$;

-- Applies consecutive "open" requests, whose rows are `asked`, and returns a result for each.
CREATE OR REPLACE FUNCTION open_waits(requests jsonb[], store_id text, space text,
                                      asked public.hmsh_escalations[])
RETURNS jsonb[] LANGUAGE plpgsql AS $$
DECLARE
    statuses jsonb;
    status text;
    e public.hmsh_escalations;
    fresh public.hmsh_escalations[] := '{}';
    overtaken public.hmsh_escalations[] := '{}';
    results jsonb[] := '{}';
BEGIN
    statuses := record_waits(requests, store_id, space, asked);
    FOREACH e IN ARRAY asked LOOP
        status := statuses ->> e.id::text;
        IF status IS NULL THEN
            -- Redis may have lost the wait, ignored its wake, and now opened the wait again.
            IF (lock_row(e.id, space)).status IS DISTINCT FROM 'pending' THEN
                PERFORM resend_wake(e.id, lock_row(e.id, space));
            END IF;
            results := results || '{"repeated": true}'::jsonb;
            CONTINUE;
        END IF;
        e.created_at := clock_timestamp();
        e.updated_at := e.created_at;
        IF status <> 'pending' THEN
            -- A wait that has already ended must not take the signal key from a later wait.
            e.signal_key := NULL;
            overtaken := overtaken || e;
        END IF;
        fresh := fresh || e;
        results := results || jsonb_build_object('status', status);
    END LOOP;

    PERFORM insert_waited_rows(fresh);
    PERFORM emit_created(to_jsonb(fresh));
    FOREACH e IN ARRAY overtaken LOOP
        PERFORM end_wait(e, statuses ->> e.id::text);
    END LOOP;
    RETURN results;
EXCEPTION WHEN SQLSTATE 'HM400' OR program_limit_exceeded OR integrity_constraint_violation
            OR cardinality_violation THEN
    -- One request is invalid, or repeats another. Apply them one at a time.
    IF cardinality(requests) = 1 THEN
        RETURN ARRAY[jsonb_build_object('error', SQLERRM)];
    END IF;
    RETURN ARRAY(SELECT (open_waits(requests[i:i], store_id, space, asked[i:i]))[1]
                   FROM generate_subscripts(requests, 1) i);
END $$;

-- Sends the wake of an ended row again. It prefers the stored wake, which records who resolved the
-- row. Returns the outcome, or NULL if both the wake and the row are gone.
CREATE OR REPLACE FUNCTION resend_wake(target uuid, e public.hmsh_escalations) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    w waits := wait_of(target);
    kept text;
BEGIN
    UPDATE wakes SET sent_at = NULL
     WHERE escalation_id = target AND store IS NOT NULL AND notice IS NULL
    RETURNING outcome INTO kept;
    IF FOUND THEN
        NOTIFY hmsh_wakes;
        RETURN kept;
    ELSIF e.id IS NULL OR w.store IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM insert_wake(e, w, NULL);
    RETURN e.status;
END $$;

CREATE OR REPLACE FUNCTION close_wait(target uuid, outcome text, store_id text, space text)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    e public.hmsh_escalations := lock_row(target, space);
    winner text := e.status;
BEGIN
    IF e.status = 'pending' THEN
        winner := end_wait(e, outcome) ->> 'status';
    ELSIF outcome = 'expired' THEN
        winner := resend_wake(target, e);
    END IF;
    IF winner IS NOT NULL THEN
        RETURN jsonb_build_object('status', winner);
    END IF;

    INSERT INTO waits (escalation_id, store, namespace, overtaken_by, orphaned_at)
    VALUES (target, store_id, space, outcome, clock_timestamp()) ON CONFLICT DO NOTHING;
    RETURN '{"unknown": true}';
END $$;

-- Erases what a scrubbed job, and the people who answered it, put into its escalations. Each row
-- keeps its ids, type, role, status and times.
CREATE OR REPLACE FUNCTION erase_job(request jsonb, space text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[] := ARRAY(SELECT escalation_id FROM waits
                         WHERE (gid, jid, app_id, namespace)
                             = (text_arg(request, 'gid', true), text_arg(request, 'jid', true),
                                text_arg(request, 'app', true), space));
BEGIN
    PERFORM FROM lock_rows(ids, space);
    UPDATE public.hmsh_escalations
       SET description = NULL, entity = NULL, signal_key = NULL, metadata = NULL, envelope = NULL,
           escalation_payload = NULL, resolver_payload = NULL, milestones = '[]',
           updated_at = clock_timestamp()
     WHERE id = ANY (ids);
    UPDATE waits SET signal_key = NULL WHERE escalation_id = ANY (ids);
    DELETE FROM wakes WHERE escalation_id = ANY (ids) AND notice IS NULL;
    UPDATE wakes w SET value = coalesce(
               (SELECT to_jsonb(r) FROM public.hmsh_escalations r WHERE r.id = w.escalation_id),
               jsonb_build_object('id', w.escalation_id))
     WHERE w.escalation_id = ANY (ids);
    RETURN jsonb_build_object('erased', cardinality(ids));
END $$;

-- Applies any request but a valid "open". `e` is the result of requested_row.
CREATE OR REPLACE FUNCTION apply_request(request jsonb, e public.hmsh_escalations, store_id text,
                                         space text)
RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    CASE text_arg(request, 'op', true)
    WHEN 'open' THEN
        RETURN jsonb_build_object('error', e.description);
    WHEN 'expire' THEN
        RETURN close_wait(id_arg(request), 'expired', store_id, space);
    WHEN 'cancel' THEN
        RETURN close_wait(id_arg(request), 'cancelled', store_id, space);
    WHEN 'erase' THEN
        RETURN erase_job(request, space);
    ELSE
        PERFORM bad_input('"op" must be open, expire, cancel or erase');
    END CASE;
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_gateway_apply(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    store_id text := text_arg(p, 'store', true);
    space text := text_arg(p, 'namespace', true);
    requests jsonb[] := ARRAY(SELECT jsonb_array_elements(list_arg(p, 'requests', 'object', true)));
    opened public.hmsh_escalations[];
    results jsonb[] := '{}';
    events jsonb[] := '{}';
    first integer := 1;
BEGIN
    -- A gateway that has just lost its lease may still be running this function.
    PERFORM pg_advisory_xact_lock(hashtextextended('hmsh_gateway_apply ' || store_id, 0));

    opened := ARRAY(SELECT CASE request ->> 'op' WHEN 'open' THEN requested_row(request, space) END
                      FROM unnest(requests) request);

    -- Lock all the rows that the requests will change in one statement, in id order.
    PERFORM FROM lock_rows(ARRAY(
        SELECT id_arg(request) FROM unnest(requests) request WHERE request ->> 'op' <> 'erase'
        UNION ALL
        SELECT (SELECT r.id FROM public.hmsh_escalations r
                 WHERE (r.namespace, r.app_id, r.signal_key) = (space, e.app_id, e.signal_key))
          FROM unnest(opened) e), space);

    FOR i IN 1 .. cardinality(requests) LOOP
        -- An assigned row ends a set, so that its "claimed" event follows its "created" event.
        CONTINUE WHEN (opened[i]).id IS NOT NULL AND (opened[i + 1]).id IS NOT NULL
                  AND (opened[i]).assigned_to IS NULL;
        PERFORM gather_events();
        IF (opened[i]).id IS NULL THEN
            results := results || apply_request(requests[i], opened[i], store_id, space);
        ELSE
            results := results || open_waits(requests[first:i], store_id, space, opened[first:i]);
        END IF;
        events := events || take_events();
        first := i + 1;
    END LOOP;
    RETURN jsonb_build_object('results', results,
                              'events', ARRAY(SELECT jsonb_array_elements(unnest(events))));
END $$;
