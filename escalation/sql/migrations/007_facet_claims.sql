-- Rebuilds the table `facets` with each row's app and claim. A claim then skips the held rows, and
-- counts the matches, without reading the rows themselves.

TRUNCATE hmsh_internal.facets;
ALTER TABLE hmsh_internal.facets
    ADD has_role boolean,
    ADD app_id text,
    ADD assigned_to text,
    ADD assigned_until timestamptz,
    SET (fillfactor = 70); -- a claim changes no indexed column, so it can stay on its page

DROP FUNCTION IF EXISTS indexed_matches, may_pick, open_wait, pending_matches, pick_by_facet,
    emit_created;

-- A hash for each key with its scalar value, and another kind of hash for each scalar directly
-- inside its value. If one object contains another, it has all of the other's hashes.
CREATE OR REPLACE FUNCTION hmsh_internal.facet_hashes(metadata jsonb) RETURNS SETOF bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT jsonb_hash_extended(jsonb_build_array(key, leaf), (leaf <> value)::integer)
      FROM jsonb_each(CASE jsonb_typeof(metadata) WHEN 'object' THEN metadata END),
           jsonb_path_query(value, 'strict $.**{0 to 1}') leaf
     WHERE jsonb_typeof(leaf) NOT IN ('object', 'array')
$$;

-- It runs with its owner's rights, because HotMesh for Node may write to the table too.
CREATE OR REPLACE FUNCTION hmsh_internal.index_facets() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = hmsh_internal, pg_temp SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    stale bigint[];
    fresh bigint[];
BEGIN
    IF tg_op = 'TRUNCATE' THEN
        DELETE FROM facets;
        RETURN NULL;
    END IF;
    IF old.status = 'pending' THEN
        stale := ARRAY(SELECT * FROM facet_hashes(old.metadata));
    END IF;
    IF (old.status, old.namespace, old.app_id, old.role, old.priority, old.created_at, old.id)
       IS NOT DISTINCT FROM
       (new.status, new.namespace, new.app_id, new.role, new.priority, new.created_at, new.id) THEN
        IF (old.assigned_to, old.assigned_until)
           IS DISTINCT FROM (new.assigned_to, new.assigned_until) THEN
            UPDATE facets SET assigned_to = new.assigned_to, assigned_until = new.assigned_until
             WHERE hash = ANY (stale)
               AND (namespace, role, priority, created_at, escalation_id)
                 = (old.namespace, coalesce(old.role, ''), old.priority, old.created_at, old.id);
        END IF;
        IF old.metadata = new.metadata THEN
            RETURN NULL;
        END IF;
        fresh := ARRAY(SELECT * FROM facet_hashes(new.metadata));
        SELECT ARRAY(SELECT unnest(stale) EXCEPT SELECT unnest(fresh)),
               ARRAY(SELECT unnest(fresh) EXCEPT SELECT unnest(stale)) INTO stale, fresh;
    ELSIF new.status = 'pending' THEN
        fresh := ARRAY(SELECT * FROM facet_hashes(new.metadata));
    END IF;
    IF stale <> '{}' THEN
        DELETE FROM facets
         WHERE hash = ANY (stale)
           AND (namespace, role, priority, created_at, escalation_id)
             = (old.namespace, coalesce(old.role, ''), old.priority, old.created_at, old.id);
    END IF;
    IF fresh <> '{}' THEN
        INSERT INTO facets
        SELECT unnest(fresh), new.namespace, coalesce(new.role, ''), new.priority, new.created_at,
               new.id, new.role IS NOT NULL, new.app_id, new.assigned_to, new.assigned_until
            ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER hmsh_facets_update ON public.hmsh_escalations;
CREATE TRIGGER hmsh_facets_update AFTER UPDATE ON public.hmsh_escalations FOR EACH ROW
    WHEN ('pending' IN (old.status, new.status)
          AND coalesce(old.metadata, new.metadata) IS NOT NULL)
    EXECUTE FUNCTION hmsh_internal.index_facets();
CREATE TRIGGER hmsh_facets_truncate AFTER TRUNCATE ON public.hmsh_escalations
    EXECUTE FUNCTION hmsh_internal.index_facets();

INSERT INTO hmsh_internal.facets
SELECT hash, namespace, coalesce(role, ''), priority, created_at, id, role IS NOT NULL, app_id,
       assigned_to, assigned_until
  FROM public.hmsh_escalations, hmsh_internal.facet_hashes(metadata) hash WHERE status = 'pending'
    ON CONFLICT DO NOTHING;
