-- Predicates on a row's state, and builders of results. A row that was not found is all NULLs. The
-- planner inlines functions in plain SQL, so conditions in them can use indexes.

CREATE OR REPLACE FUNCTION in_roles(e public.hmsh_escalations, roles text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT roles IS NULL OR e.role = ANY (roles)
$$;

-- The 'roles' or the 'apps' to which the user is confined (as_user.sql), or NULL for all.
CREATE OR REPLACE FUNCTION user_scope(kind text) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT nullif(current_setting('hmsh.' || kind, true), '')::text[]
$$;

-- Whether a row is in the namespace and in the user's roles and apps. Every operation checks this.
-- The planner assumes that IS NOT NULL is nearly always true, so those checks change no plan.
CREATE OR REPLACE FUNCTION is_visible(e public.hmsh_escalations, space text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT (space IS NULL OR e.namespace = space)
       AND nullif(in_roles(e, user_scope('roles')), false) IS NOT NULL
       AND nullif(coalesce(e.app_id = ANY (user_scope('apps')), true), false) IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION is_claimed(e public.hmsh_escalations, moment timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT e.assigned_to IS NOT NULL AND e.assigned_until IS NOT NULL AND e.assigned_until > moment
$$;

CREATE OR REPLACE FUNCTION is_available(e public.hmsh_escalations, moment timestamptz)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT e.status = 'pending' AND (e.assigned_to IS NULL OR (e.assigned_until <= moment) IS TRUE)
$$;

CREATE OR REPLACE FUNCTION may_claim(e public.hmsh_escalations, claimant text, moment timestamptz)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT e.status = 'pending' AND (NOT is_claimed(e, moment) OR e.assigned_to = claimant)
$$;

-- `asserted` is the parameter assertClaim: the user whom the caller acts for. False if it is NULL.
CREATE OR REPLACE FUNCTION is_claimed_by_other(e public.hmsh_escalations, asserted text)
RETURNS boolean LANGUAGE sql AS $$
    SELECT (e.status = 'pending' AND e.assigned_to <> asserted AND is_claimed(e, clock_timestamp()))
           IS TRUE
$$;

-- A function named *_refusal returns the reason to refuse an operation, or NULL.
CREATE OR REPLACE FUNCTION status_refusal(e public.hmsh_escalations) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN e.id IS NULL THEN 'not-found'
                WHEN e.status <> 'pending' THEN 'already-' || e.status END
$$;

CREATE OR REPLACE FUNCTION claim_refusal(e public.hmsh_escalations, asserted text) RETURNS text
LANGUAGE sql AS $$
    SELECT CASE WHEN e.assigned_to = asserted AND e.assigned_until <= clock_timestamp()
                THEN 'claim-expired'
                WHEN is_claimed_by_other(e, asserted) THEN 'claimed-by-other' END
$$;

-- The next two are not plain SQL, which cannot be inlined if it uses a costly argument twice, and is
-- then planned again in each transaction.
CREATE OR REPLACE FUNCTION patched(object jsonb, patch jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN coalesce(object || patch, object, patch);
END $$;

-- {name: value}, or {} if the value is NULL.
CREATE OR REPLACE FUNCTION optional(name text, value anyelement) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN value IS NULL THEN '{}' ELSE jsonb_build_object(name, value) END;
END $$;

CREATE OR REPLACE FUNCTION row_or_null(e public.hmsh_escalations) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN e.id IS NULL THEN 'null' ELSE to_jsonb(e) END
$$;

CREATE OR REPLACE FUNCTION succeeded(entry jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('ok', true, 'entry', entry)
$$;

CREATE OR REPLACE FUNCTION refused(why text, name text = 'reason') RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('ok', false, name, why)
$$;

-- Formats a time for JSON. The width is fixed, so these times also sort as text.
CREATE OR REPLACE FUNCTION iso_time(moment timestamptz) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
$$;
