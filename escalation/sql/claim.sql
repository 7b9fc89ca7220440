-- Claiming, releasing, and moving to another role.

-- set_claims and clear_claims take the ids of locked rows, and return the changed rows.
CREATE OR REPLACE FUNCTION set_claims(targets uuid[], claimant text, duration interval,
                                      patch jsonb = NULL)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    entries jsonb;
BEGIN
    WITH changed AS (
        UPDATE public.hmsh_escalations
           SET assigned_to = claimant, claimed_at = moment, assigned_until = moment + duration,
               claim_expires_at = moment + duration, metadata = patched(metadata, patch),
               updated_at = moment
         WHERE id = ANY (targets) RETURNING *
    ) SELECT coalesce(jsonb_agg(changed), '[]') INTO entries FROM changed;
    RETURN emit('claimed', entries, '{"assigned_at_creation": false}');
END $$;

CREATE OR REPLACE FUNCTION clear_claims(targets uuid[], verb text, new_role text = NULL)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    entries jsonb;
BEGIN
    WITH changed AS (
        UPDATE public.hmsh_escalations
           SET assigned_to = NULL, claimed_at = NULL, assigned_until = NULL,
               claim_expires_at = NULL, role = coalesce(new_role, role),
               updated_at = clock_timestamp()
         WHERE id = ANY (targets) RETURNING *
    ) SELECT coalesce(jsonb_agg(changed), '[]') INTO entries FROM changed;
    RETURN emit(verb, entries);
END $$;

CREATE OR REPLACE FUNCTION claim_row(e public.hmsh_escalations, claimant text, duration interval,
                                     patch jsonb = NULL)
RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF e.id IS NULL THEN
        RETURN refused('not-found');
    ELSIF NOT may_claim(e, claimant, clock_timestamp()) THEN
        RETURN refused('conflict');
    END IF;
    RETURN succeeded(set_claims(ARRAY[e.id], claimant, duration, patch) -> 0)
        || jsonb_build_object('isExtension', e.assigned_to IS NOT DISTINCT FROM claimant);
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_claim(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    claimant text := coalesce(text_arg(p, 'assignee'), '');
    duration interval := duration_arg(p);
BEGIN
    RETURN claim_row(lock_row(id_arg(p), text_arg(p, 'namespace')), claimant, duration);
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_claim_by_metadata(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    space text := text_arg(p, 'namespace');
    claimant text := coalesce(text_arg(p, 'assignee'), '');
    duration interval := duration_arg(p);
    patch jsonb := patch_arg(p);
    selector jsonb := facet_selector(p);
    candidates bigint;
    e public.hmsh_escalations;
BEGIN
    candidates := count_matches(selector, space, 100);
    IF candidates > 0 THEN
        e := lock_claimable(selector || jsonb_build_object('claimant', claimant), space);
    END IF;
    RETURN jsonb_build_object('candidatesExist', candidates)
        || CASE WHEN e.id IS NULL AND candidates > 0 THEN refused('conflict')
                ELSE claim_row(e, claimant, duration, patch) END;
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_claim_many(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    space text := text_arg(p, 'namespace');
    ids uuid[] := ids_arg(p);
    claimant text := text_arg(p, 'assignee', true);
    duration interval := duration_arg(p);
    targets uuid[];
BEGIN
    targets := ARRAY(SELECT e.id FROM lock_rows(ids, space) e
                      WHERE may_claim(e, claimant, clock_timestamp()));
    PERFORM set_claims(targets, claimant, duration);
    RETURN jsonb_build_object('claimed', cardinality(targets),
                              'skipped', cardinality(ids) - cardinality(targets));
END $$;

CREATE OR REPLACE FUNCTION query_arg(p jsonb, OUT filters jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    names CONSTANT text[] := '{role, roles, type, subtype, entity, priority, metadata}';
BEGIN
    SELECT jsonb_object_agg(key, value) INTO filters
      FROM jsonb_each(arg(p, 'query', 'object', true))
     WHERE key = ANY (names) AND value <> 'null' AND (key, value) <> ('metadata', '{}');
    IF filters IS NULL THEN
        PERFORM bad_input('"query" needs at least one of ' || array_to_string(names, ', '));
    END IF;
    filters := filters || optional('namespace', text_arg(p, 'namespace'));
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_claim_many_by_query(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    filters jsonb := query_arg(p);
    claimant text := text_arg(p, 'assignee', true);
    duration interval := duration_arg(p);
    moment timestamptz := clock_timestamp();
    targets uuid[];
BEGIN
    targets := ARRAY(SELECT e.id FROM public.hmsh_escalations e
                      WHERE matches_filters(e, filters, moment) AND may_claim(e, claimant, moment)
                      ORDER BY e.id FOR UPDATE);
    RETURN jsonb_build_object('claimed', cardinality(targets),
                              'entries', set_claims(targets, claimant, duration));
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_release(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
DECLARE
    claimant text := text_arg(p, 'assignee');
    asserted text := text_arg(p, 'assertClaim');
    e public.hmsh_escalations := lock_row(id_arg(p), text_arg(p, 'namespace'));
BEGIN
    IF e.assigned_to IS NULL OR e.status <> 'pending' THEN
        RETURN refused('not-found');
    ELSIF e.assigned_to <> claimant THEN
        RETURN refused('wrong-assignee');
    ELSIF is_claimed_by_other(e, asserted) THEN
        RETURN refused('claimed-by-other');
    END IF;
    PERFORM record_change(ARRAY[e.id], 'released_by', to_jsonb(coalesce(actor_arg(p), claimant)), p);
    RETURN succeeded(clear_claims(ARRAY[e.id], 'released') -> 0);
END $$;

-- A claim expires at its deadline without any write, so there is nothing to release.
CREATE OR REPLACE FUNCTION public.hmsh_release_expired(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
BEGIN
    PERFORM text_arg(p, 'namespace');
    RETURN '0';
END $$;

CREATE OR REPLACE FUNCTION reassign(ids uuid[], p jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    new_role text := text_arg(p, 'targetRole', true);
    targets uuid[] := lock_pending(ids, text_arg(p, 'namespace'), text_arg(p, 'assertClaim'));
BEGIN
    IF new_role !~ '\S' THEN
        PERFORM bad_input('"targetRole" is blank, so no inbox would show the row');
    END IF;
    PERFORM record_change(targets, 'reassigned_to', to_jsonb(new_role), p);
    RETURN clear_claims(targets, 'reassigned', new_role);
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_escalate_to_role(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
BEGIN
    RETURN coalesce(reassign(ARRAY[id_arg(p)], p) -> 0, 'null');
END $$;

CREATE OR REPLACE FUNCTION public.hmsh_escalate_many_to_role(p jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = hmsh_internal AS $$
BEGIN
    RETURN to_jsonb(jsonb_array_length(reassign(ids_arg(p), p)));
END $$;
