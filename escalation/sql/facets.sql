-- Finds rows by a facet, which is one key and value of their metadata, without reading every row
-- that has the facet. locks.sql describes selectors.

CREATE OR REPLACE FUNCTION has_facet(e public.hmsh_escalations, selector jsonb, space text)
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT e.metadata @> (selector -> 'facet') AND is_visible(e, space)
       AND in_roles(e, texts_arg(selector, 'roles'))
$$;

-- Finds matches in the table `facets`. It visits each queue (a namespace and a role) that has the
-- hash, and reads the first entries of each. A scalar's hash identifies it, so only another value
-- has to be compared with the row.
CREATE OR REPLACE FUNCTION indexed_matches(wanted bigint, selector jsonb, space text, most integer,
                                           any_will_do boolean)
RETURNS uuid[] LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    roles text[] := texts_arg(selector, 'roles');
    user_roles text[] := user_scope('roles');
    user_apps text[] := user_scope('apps');
    claimant text := selector ->> 'claimant';
    is_scalar boolean := NOT selector @? 'strict $.facet.* ? (@.type() == "object"
                                                              || @.type() == "array")';
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN ARRAY(
    WITH RECURSIVE queues AS (
        (SELECT namespace, role FROM facets WHERE hash = wanted ORDER BY namespace, role LIMIT 1)
        UNION ALL
        SELECT following.* FROM queues q, LATERAL (
            SELECT namespace, role FROM facets
             WHERE hash = wanted AND (namespace, role) > (q.namespace, q.role)
             ORDER BY namespace, role LIMIT 1) following
    )
    SELECT escalation_id FROM (SELECT front.* FROM queues q, LATERAL (
        SELECT priority, created_at, escalation_id FROM facets f
         WHERE (f.hash, f.namespace, f.role) = (wanted, q.namespace, q.role)
           AND (f.assigned_until > moment AND f.assigned_to <> claimant) IS NOT TRUE
           AND (f.has_role OR roles IS NULL AND user_roles IS NULL)
           AND (user_apps IS NULL OR f.app_id = ANY (user_apps))
           AND (is_scalar OR (SELECT e.metadata @> (selector -> 'facet')
                                FROM public.hmsh_escalations e WHERE e.id = f.escalation_id))
         ORDER BY f.priority, f.created_at, f.escalation_id LIMIT most) front
     WHERE (space IS NULL OR q.namespace = space) AND (roles IS NULL OR q.role = ANY (roles))
       AND (user_roles IS NULL OR q.role = ANY (user_roles))
     LIMIT CASE WHEN any_will_do THEN most END) fronts
     ORDER BY priority, created_at, escalation_id LIMIT most);
END $$;

CREATE OR REPLACE FUNCTION scanned_matches(selector jsonb, space text, most integer) RETURNS uuid[]
LANGUAGE plpgsql SET enable_seqscan = on SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    claimant text := selector ->> 'claimant';
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN ARRAY(SELECT e.id FROM public.hmsh_escalations e
                  WHERE e.status = 'pending' AND has_facet(e, selector, space)
                    AND (claimant IS NULL OR may_claim(e, claimant, moment))
                  ORDER BY e.priority, e.created_at, e.id LIMIT most);
END $$;

-- Up to `most` rows that the selector may pick: the most urgent, and then the oldest.
CREATE OR REPLACE FUNCTION first_matches(selector jsonb, space text, most integer,
                                         any_will_do boolean = false)
RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    hashes bigint[] := ARRAY(SELECT * FROM facet_hashes(selector -> 'facet'));
BEGIN
    IF cardinality(hashes) = 1 THEN
        RETURN indexed_matches(hashes[1], selector, space, most, any_will_do);
    END IF;
    RETURN scanned_matches(selector, space, most);
END $$;

-- The order keeps the planner from reading the table from its oldest row.
CREATE OR REPLACE FUNCTION count_settled(selector jsonb, space text, most integer) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = on SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN count(*) FROM (SELECT FROM public.hmsh_escalations e
                           WHERE e.status <> 'pending' AND has_facet(e, selector, space)
                           ORDER BY e.status, e.updated_at DESC LIMIT most) settled;
END $$;

-- How many rows in any status match, up to `most`.
CREATE OR REPLACE FUNCTION count_matches(selector jsonb, space text, most integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    pending integer := cardinality(first_matches(selector, space, most, any_will_do => true));
BEGIN
    IF pending = most THEN
        RETURN most;
    END IF;
    RETURN pending + count_settled(selector, space, most - pending);
END $$;
