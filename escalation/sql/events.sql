-- Events about escalations. They are not stored or sent with NOTIFY. If the caller asks for them,
-- they are collected in a setting of the transaction, and the caller publishes them after the
-- commit.

CREATE OR REPLACE FUNCTION event_of(verb text, entry jsonb) RETURNS jsonb
LANGUAGE sql AS $$
    SELECT jsonb_build_object('data', entry) || jsonb_strip_nulls(jsonb_build_object(
        'event_id', concat_ws(':', entry ->> 'id', verb, entry ->> 'updated_at'),
        'type', concat_ws('.', 'system.escalation', entry ->> 'id', verb),
        'ts', iso_time(clock_timestamp()),
        'namespace', entry -> 'namespace', 'app_id', entry -> 'app_id',
        'workflow_id', entry -> 'workflow_id', 'topic', entry -> 'topic',
        'origin_id', entry -> 'origin_id', 'parent_id', entry -> 'parent_id',
        'trace_id', entry -> 'trace_id', 'span_id', entry -> 'span_id'))
$$;

-- Records an event and a notice for each of `entries`, a row or an array of rows. Returns them.
CREATE OR REPLACE FUNCTION emit(verb text, entries jsonb, extra jsonb = '{}') RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    gathered text := nullif(current_setting('hmsh.events', true), '');
BEGIN
    PERFORM add_notices('escalation.' || verb, entries);
    IF gathered IS NOT NULL THEN
        PERFORM set_config('hmsh.events', concat(gathered,
                           string_agg(',' || (event_of(verb, entry) || extra)::text, '')), true)
           FROM jsonb_array_elements('[]' || entries) entry;
    END IF;
    RETURN entries;
END $$;

CREATE OR REPLACE FUNCTION gather_events() RETURNS text
LANGUAGE sql AS $$
    SELECT set_config('hmsh.events', '[null', true)
$$;

-- The setting is the beginning of a JSON array, so that adding an event parses nothing.
CREATE OR REPLACE FUNCTION gathered_events() RETURNS jsonb
LANGUAGE sql AS $$
    SELECT coalesce(nullif(current_setting('hmsh.events', true), '') || ']', '[]')::jsonb - 0
$$;

CREATE OR REPLACE FUNCTION take_events(OUT events jsonb)
LANGUAGE plpgsql AS $$
BEGIN
    events := gathered_events();
    PERFORM set_config('hmsh.events', '', true);
END $$;

-- Runs an operation, such as 'hmsh_claim'. The first row has its result, and the rest its events.
CREATE OR REPLACE FUNCTION public.hmsh_with_events(operation text, p jsonb)
RETURNS TABLE (type text, body jsonb) LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
BEGIN
    PERFORM gather_events();
    EXECUTE format('SELECT public.%I($1)', operation) INTO body USING p;
    RETURN NEXT;
    RETURN QUERY SELECT event ->> 'type', event FROM jsonb_array_elements(take_events()) event;
END $$;

-- Emits events for an array of rows that another transaction cancelled. Returns their number.
CREATE OR REPLACE FUNCTION public.hmsh_emit_cancelled_batch(entries jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
BEGIN
    PERFORM id_arg(entry) FROM jsonb_array_elements(
        list_arg(jsonb_build_object('rows', entries), 'rows', 'object', true)) entry;
    RETURN to_jsonb(jsonb_array_length(emit('cancelled', entries)));
END $$;
