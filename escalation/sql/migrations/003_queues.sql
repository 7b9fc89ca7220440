-- Adds ordered indexes for the console's inbox and for facets, and the tables of adopted.sql.

CREATE INDEX hmsh_escalations_queue ON public.hmsh_escalations
    (priority, created_at, id) WHERE status = 'pending';
CREATE INDEX hmsh_escalations_role_queue ON public.hmsh_escalations
    (role, priority, created_at, id) WHERE status = 'pending';
CREATE INDEX hmsh_escalations_role_pending_page ON public.hmsh_escalations
    (role, priority, created_at DESC, id) WHERE status = 'pending';
CREATE INDEX hmsh_escalations_assignee_queue ON public.hmsh_escalations
    (assigned_to, priority, created_at, id) WHERE status = 'pending' AND assigned_to IS NOT NULL;
CREATE INDEX hmsh_escalations_settled ON public.hmsh_escalations
    (status, updated_at DESC, id) WHERE status <> 'pending';
CREATE INDEX hmsh_escalations_role_settled ON public.hmsh_escalations
    (role, status, updated_at DESC, id) WHERE status <> 'pending';
CREATE INDEX hmsh_escalations_types ON public.hmsh_escalations
    (type, namespace, coalesce(role, ''), (role IS NULL)) WHERE type IS NOT NULL;

-- The facets of the pending rows, in the order of each role's queue. A GIN index has no order, so
-- with it alone a claim would read every row that shares the facet. An entry only names a
-- candidate: the reader checks the row itself.
CREATE TABLE hmsh_internal.facets (
    hash          bigint,
    namespace     text,
    role          text, -- '' for none
    priority      integer,
    created_at    timestamptz,
    escalation_id uuid,
    PRIMARY KEY (hash, namespace, role, priority, created_at, escalation_id)
);

-- A hash for each key with its scalar value, or with each scalar directly inside its value. If one
-- object contains another, it has all of the other's hashes.
CREATE FUNCTION hmsh_internal.facet_hashes(metadata jsonb) RETURNS SETOF bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT jsonb_hash_extended(jsonb_build_array(key, leaf), 0)
      FROM jsonb_each(CASE jsonb_typeof(metadata) WHEN 'object' THEN metadata END),
           jsonb_path_query(value, 'strict $.**{0 to 1}') leaf
     WHERE jsonb_typeof(leaf) NOT IN ('object', 'array')
$$;

-- It runs with its owner's rights, because HotMesh for Node may write to the table too.
CREATE FUNCTION hmsh_internal.index_facets() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = hmsh_internal, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    stale bigint[];
    fresh bigint[];
BEGIN
    IF old.status = 'pending' THEN
        stale := ARRAY(SELECT * FROM facet_hashes(old.metadata));
    END IF;
    IF new.status = 'pending' THEN
        fresh := ARRAY(SELECT * FROM facet_hashes(new.metadata));
    END IF;
    IF (old.namespace, coalesce(old.role, ''), old.priority, old.created_at, old.id)
     = (new.namespace, coalesce(new.role, ''), new.priority, new.created_at, new.id) THEN
        SELECT ARRAY(SELECT unnest(stale) EXCEPT SELECT unnest(fresh)),
               ARRAY(SELECT unnest(fresh) EXCEPT SELECT unnest(stale)) INTO stale, fresh;
    END IF;
    IF stale <> '{}' THEN
        DELETE FROM facets
         WHERE hash = ANY (stale) AND (namespace, role, priority, created_at, escalation_id)
             = (old.namespace, coalesce(old.role, ''), old.priority, old.created_at, old.id);
    END IF;
    IF fresh <> '{}' THEN
        INSERT INTO facets
        SELECT unnest(fresh), new.namespace, coalesce(new.role, ''), new.priority, new.created_at,
               new.id
            ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER hmsh_facets_insert AFTER INSERT ON public.hmsh_escalations FOR EACH ROW
    WHEN (new.status = 'pending' AND new.metadata IS NOT NULL)
    EXECUTE FUNCTION hmsh_internal.index_facets();
CREATE TRIGGER hmsh_facets_update AFTER UPDATE ON public.hmsh_escalations FOR EACH ROW
    WHEN ((old.status, old.metadata, old.namespace, old.role, old.priority, old.created_at, old.id)
          IS DISTINCT FROM
          (new.status, new.metadata, new.namespace, new.role, new.priority, new.created_at, new.id))
    EXECUTE FUNCTION hmsh_internal.index_facets();
CREATE TRIGGER hmsh_facets_delete AFTER DELETE ON public.hmsh_escalations FOR EACH ROW
    WHEN (old.status = 'pending') EXECUTE FUNCTION hmsh_internal.index_facets();

INSERT INTO hmsh_internal.facets
SELECT hash, namespace, coalesce(role, ''), priority, created_at, id
  FROM public.hmsh_escalations, hmsh_internal.facet_hashes(metadata) hash WHERE status = 'pending'
    ON CONFLICT DO NOTHING;

-- A gateway does not read the unsent wakes of another store.
DROP INDEX hmsh_internal.wakes_namespace_id_idx;
CREATE INDEX wakes_unsent ON hmsh_internal.wakes
    (namespace, coalesce(store, ''), id) WHERE sent_at IS NULL;

-- The first migration says whether it found the table. If that ran in an earlier release, an
-- adopted table is known by the order of its columns.
ALTER TABLE hmsh_internal.installed ADD adopted boolean NOT NULL DEFAULT false;
UPDATE hmsh_internal.installed
   SET adopted = current_setting('hmsh.table_existed', true) IS NOT DISTINCT FROM 'true'
    OR ARRAY(SELECT attname::text FROM pg_attribute
              WHERE attrelid = 'public.hmsh_escalations'::regclass AND attnum BETWEEN 4 AND 8
              ORDER BY attnum) <> '{status, priority, created_at, updated_at, type}';

-- The rows of an adopted table that got their signal key from our create, migrate or update.
CREATE TABLE hmsh_internal.own_keys (escalation_id uuid PRIMARY KEY);

-- For grant_new_tables.sql.
SET LOCAL hmsh.new_tables = 'hmsh_internal.facets, hmsh_internal.own_keys';

DROP FUNCTION IF EXISTS hmsh_internal.item_refused(public.hmsh_escalations, text, jsonb),
                        hmsh_internal.lock_pending(uuid[], text),
                        hmsh_internal.member_refusal(public.hmsh_escalations);

-- These functions have been renamed.
DROP FUNCTION IF EXISTS answer_fault, as_units, choice_fault, collection, combined_fault, granted,
    holds, in_space, is_held, is_set, is_wanted, key_is_taken, leave_wake, number_fault, passes,
    plain_fault, room_in, settle, signature, size_fault, stamp, value_fault, wake_again, whole_arg;
