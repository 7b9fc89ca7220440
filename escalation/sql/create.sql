-- The operations create and migrate.

-- Builds a row from the parameters that create and migrate share.
CREATE OR REPLACE FUNCTION new_row(p jsonb, OUT e public.hmsh_escalations)
LANGUAGE plpgsql AS $$
BEGIN
    e.namespace := coalesce(text_arg(p, 'namespace'), 'hmsh');
    e.app_id := coalesce(text_arg(p, 'appId'), 'hmsh');
    e.priority := coalesce(priority_arg(p), 5);
    e.type := text_arg(p, 'type');
    e.subtype := text_arg(p, 'subtype');
    e.entity := text_arg(p, 'entity');
    e.description := text_arg(p, 'description');
    e.role := text_arg(p, 'role');
    e.expires_at := time_arg(p, 'expiresAt');
    e.signal_key := text_arg(p, 'signalKey');
    e.topic := text_arg(p, 'topic');
    e.workflow_id := text_arg(p, 'workflowId');
    e.workflow_type := text_arg(p, 'workflowType');
    e.task_queue := text_arg(p, 'taskQueue');
    e.task_id := text_arg(p, 'taskId');
    e.origin_id := text_arg(p, 'originId');
    e.parent_id := text_arg(p, 'parentId');
    e.initiated_by := text_arg(p, 'initiatedBy');
    e.created_by := text_arg(p, 'createdBy');
    e.trace_id := text_arg(p, 'traceId');
    e.span_id := text_arg(p, 'spanId');
    e.metadata := arg(p, 'metadata', 'object');
    e.envelope := arg(p, 'envelope', 'object');
    e.escalation_payload := arg(p, 'escalationPayload', NULL);
    e.status := 'pending';
    e.milestones := '[]';
    e.created_at := clock_timestamp();
    e.updated_at := e.created_at;
END $$;

-- The row that create's parameters describe.
CREATE OR REPLACE FUNCTION declared_row(new_id uuid, p jsonb, OUT e public.hmsh_escalations)
LANGUAGE plpgsql AS $$
DECLARE
    duration interval := duration_arg(p, NULL);
    batch text[] := texts_arg(p, 'batch');
    partial boolean := flag_arg(p, 'partialOnTimeout');
    accumulate jsonb := arg(p, 'accumulate', 'object');
    form jsonb := arg(p, 'form', 'object');
BEGIN
    PERFORM forbid_keys(p, 'metadata', reserved_keys()),
            forbid_keys(p, 'envelope', reserved_keys());
    e := new_row(p);
    e.id := new_id;
    IF form IS NOT NULL THEN
        PERFORM check_form(form);
        e.envelope := patched(e.envelope, optional('answer_schema', form));
    END IF;
    e.assigned_to := text_arg(p, 'assignee');
    IF e.assigned_to IS NOT NULL THEN
        e.claimed_at := e.created_at;
        e.assigned_until := e.created_at + duration;
        e.claim_expires_at := e.assigned_until;
    END IF;

    IF batch IS NOT NULL AND accumulate IS NOT NULL THEN
        PERFORM bad_input('"batch" and "accumulate" cannot both be given');
    ELSIF batch IS NOT NULL THEN
        e := declare_batch(e, batch, partial);
    ELSIF partial THEN
        PERFORM bad_input('"partialOnTimeout" needs "batch"');
    ELSIF accumulate IS NOT NULL THEN
        e := declare_accumulator(e, accumulate);
    END IF;
END $$;

-- Returns false if the id or the signal key already exists.
CREATE OR REPLACE FUNCTION insert_row(e public.hmsh_escalations) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.hmsh_escalations SELECT (e).* ON CONFLICT DO NOTHING;
    RETURN FOUND;
END $$;

-- Takes and returns an array of rows.
CREATE OR REPLACE FUNCTION emit_created(entries jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    assigned jsonb := jsonb_path_query_array(entries, 'strict $[*] ? (@.assigned_to != null)');
BEGIN
    PERFORM emit('created', entries);
    IF assigned <> '[]' THEN
        PERFORM emit('claimed', assigned, '{"assigned_at_creation": true}');
    END IF;
    RETURN entries;
END $$;

CREATE OR REPLACE FUNCTION raise_key_taken(key text) RETURNS void
LANGUAGE sql AS $$
    SELECT bad_input(format('another escalation has the signal key "%s"', left(key, 200)))
$$;

CREATE OR REPLACE FUNCTION public.hmsh_create(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    e public.hmsh_escalations := declared_row(gen_random_uuid(), p);
BEGIN
    IF insert_row(e) THEN
        PERFORM record_own_key(e);
        RETURN emit_created(jsonb_build_array(e)) -> 0;
    END IF;
    RETURN 'null';
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_migrate(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    e public.hmsh_escalations := new_row(p);
BEGIN
    PERFORM check_form(e.envelope -> 'answer_schema', 'envelope.answer_schema');
    e.id := id_arg(p);
    e.status := coalesce(nullif(text_arg(p, 'status'), 'claimed'), 'pending');
    e.assigned_to := text_arg(p, 'assignedTo');
    e.claimed_at := time_arg(p, 'claimedAt');
    e.claim_expires_at := time_arg(p, 'claimExpiresAt');
    e.assigned_until := e.claim_expires_at;
    e.resolved_at := time_arg(p, 'resolvedAt');
    e.resolver_payload := arg(p, 'resolverPayload', NULL);
    e.milestones := coalesce(arg(p, 'milestones', 'array'), '[]');
    e.created_at := coalesce(time_arg(p, 'createdAt'), e.created_at);
    e.updated_at := coalesce(time_arg(p, 'updatedAt'), e.updated_at);
    IF e.status NOT IN ('pending', 'resolved', 'cancelled', 'expired') THEN
        PERFORM bad_input(format('"status" must be pending, claimed, resolved, cancelled or '
                                 'expired, not "%s"', left(e.status, 60)));
    END IF;

    IF insert_row(e) THEN
        PERFORM record_own_key(e);
        RETURN to_jsonb(e);
    ELSIF NOT EXISTS (SELECT FROM public.hmsh_escalations r WHERE r.id = e.id) THEN
        PERFORM raise_key_taken(e.signal_key);
    END IF;
    RETURN 'null';
END $$;
