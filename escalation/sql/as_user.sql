-- Runs an operation as a user. The user's name, roles and apps are settings of the transaction,
-- which is_visible (rows.sql) and finish_row (wake.sql) read. The statement that locks a row
-- therefore checks its role, so a row that moves to another role meanwhile is not found.

-- The milestone that records who ended a row, such as "resolved_by". Empty if there is no user.
CREATE OR REPLACE FUNCTION actor_milestones(outcome text, moment timestamptz) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN current_setting('hmsh.name', true) <> ''
                THEN jsonb_build_array(jsonb_build_object(
                         'name', outcome || '_by', 'value', current_setting('hmsh.name', true),
                         'created_at', iso_time(moment)))
                ELSE '[]' END
$$;

CREATE OR REPLACE FUNCTION actor_arg(p jsonb) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(text_arg(p, 'actor'), text_arg(p, 'assertClaim'))
$$;

-- Adds a milestone for a change that the locked rows are about to have: "reassigned_to",
-- "priority_set" or "released_by". Its `from` is the old role, priority or assignee. A row with 200
-- milestones first loses the oldest of these, so that a program cannot make it grow without end.
CREATE OR REPLACE FUNCTION record_change(targets uuid[], change text, new_value jsonb, p jsonb)
RETURNS void LANGUAGE sql AS $$
    UPDATE public.hmsh_escalations e
       SET milestones = CASE WHEN jsonb_array_length(e.milestones) < 200 THEN e.milestones
               ELSE e.milestones - coalesce((
                   SELECT min(nth)::integer - 1
                     FROM jsonb_array_elements(e.milestones) WITH ORDINALITY m (milestone, nth)
                    WHERE milestone ->> 'name' IN ('reassigned_to', 'priority_set', 'released_by')
               ), jsonb_array_length(e.milestones)) END
           || (jsonb_build_object(
                   'name', change, 'value', new_value, 'created_at', iso_time(clock_timestamp()),
                   'from', CASE change WHEN 'reassigned_to' THEN to_jsonb(e.role)
                                       WHEN 'priority_set' THEN to_jsonb(e.priority)
                                       ELSE to_jsonb(e.assigned_to) END)
               || optional('by', actor_arg(p)))
     WHERE e.id = ANY (targets) AND jsonb_typeof(e.milestones) = 'array'
$$;

-- Takes an Idempotency-Key for this transaction, and returns NULL; or returns the result of the
-- operation that has used the key. The insert waits for a transaction that holds the key, and a
-- failed operation rolls it back. Each call also deletes a few keys that have expired.
CREATE OR REPLACE FUNCTION take_request_key(name text, request text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    used request_keys;
BEGIN
    INSERT INTO request_keys AS old VALUES (name, request, NULL, now() + interval '24 hours')
        ON CONFLICT (key) DO UPDATE
       SET fingerprint = request, result = NULL, expires_at = excluded.expires_at
     WHERE old.expires_at < now();
    DELETE FROM request_keys WHERE key = ANY (ARRAY(
        SELECT key FROM request_keys WHERE expires_at < now()
         ORDER BY expires_at LIMIT 8 FOR UPDATE SKIP LOCKED));
    SELECT * INTO used FROM request_keys WHERE key = name;
    IF used.fingerprint <> request THEN
        RAISE EXCEPTION USING ERRCODE = 'HM409',
                              MESSAGE = 'the Idempotency-Key has been used for another request';
    END IF;
    RETURN used.result;
END $$;

-- `p` is {function, params, name?, roles?, apps?, key?, fingerprint?}. The name overrides any user
-- in the parameters. With a key, the result is stored in the operation's own transaction. With
-- the parameter `withEvents`, the result is {result, events}.
CREATE OR REPLACE FUNCTION public.hmsh_on_behalf(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    operation text := text_arg(p, 'function', true);
    who text := text_arg(p, 'name');
    params jsonb := p -> 'params';
    answer jsonb;
BEGIN
    IF p ? 'key' THEN
        answer := take_request_key(p ->> 'key', p ->> 'fingerprint');
        IF answer IS NOT NULL THEN
            RETURN answer;
        END IF;
    END IF;
    IF who IS NOT NULL AND jsonb_typeof(params) = 'object' THEN
        params := params || jsonb_build_object('assertClaim', who, 'actor', who, 'createdBy', who,
                                               'resolvedBy', jsonb_build_object('id', who));
        IF jsonb_path_query_array(params, '$.milestones[*].name')
           ?| '{resolved_by, cancelled_by, released_by, reassigned_to, priority_set}'
           AND operation = 'hmsh_append_milestones' THEN
            PERFORM bad_input('the milestones "resolved_by", "cancelled_by", "released_by", '
                              '"reassigned_to" and "priority_set" are reserved');
        END IF;
        -- For create, the assignee is the user who gets the row, not the caller.
        IF operation <> 'hmsh_create' THEN
            params := params || jsonb_build_object('assignee', who);
        END IF;
    END IF;
    -- This changes no result, but lets an index find the roles' rows.
    IF p ? 'roles' AND jsonb_typeof(params) = 'object' AND NOT params ? 'role' THEN
        params := optional('roles', p -> 'roles') || params;
    END IF;
    PERFORM set_config('hmsh.name', coalesce(who, ''), true),
            set_config('hmsh.roles', coalesce(texts_arg(p, 'roles')::text, ''), true),
            set_config('hmsh.apps', coalesce(texts_arg(p, 'apps')::text, ''), true);
    EXECUTE format('SELECT public.%I($1)', operation) INTO answer USING params;
    PERFORM set_config('hmsh.name', '', true), set_config('hmsh.roles', '', true),
            set_config('hmsh.apps', '', true);
    IF params -> 'withEvents' = 'true' THEN
        answer := jsonb_build_object('result', answer, 'events', gathered_events());
    END IF;
    IF p ? 'key' THEN
        UPDATE request_keys SET result = coalesce(answer, 'null') WHERE key = p ->> 'key';
    END IF;
    RETURN answer;
END $$;
