-- Reads an operation's parameters, `p`. A function named *_arg returns NULL for a parameter that is
-- absent or null, and raises HM400 for a malformed one. Operations read all their parameters first.

CREATE OR REPLACE FUNCTION bad_input(message text) RETURNS void
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'HM400', MESSAGE = message;
END $$;

-- `kind` is a result of jsonb_typeof, or NULL for any.
CREATE OR REPLACE FUNCTION arg(p jsonb, name text, kind text, required boolean = false)
RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    given jsonb := nullif(p -> name, 'null');
BEGIN
    IF jsonb_typeof(p) IS DISTINCT FROM 'object' THEN
        PERFORM bad_input('the parameters must be a JSON object');
    ELSIF given IS NULL AND required THEN
        PERFORM bad_input(format('"%s" is required', name));
    ELSIF jsonb_typeof(given) <> kind THEN
        PERFORM bad_input(format('"%s" must be a JSON %s, not %s', name, kind,
                                 left(given::text, 60)));
    END IF;
    RETURN given;
END $$;

CREATE OR REPLACE FUNCTION text_arg(p jsonb, name text, required boolean = false) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT arg(p, name, 'string', required) #>> '{}'
$$;

CREATE OR REPLACE FUNCTION flag_arg(p jsonb, name text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT arg(p, name, 'boolean')::boolean
$$;

CREATE OR REPLACE FUNCTION integer_arg(p jsonb, name text, lowest numeric = NULL,
                                       highest numeric = NULL, required boolean = false)
RETURNS numeric LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    given numeric := arg(p, name, 'number', required);
BEGIN
    IF given <> trunc(given) THEN
        PERFORM bad_input(format('"%s" must be a whole number, not %s', name, given));
    ELSIF given < lowest THEN
        PERFORM bad_input(format('"%s" must be at least %s, not %s', name, lowest, given));
    ELSIF given > highest THEN
        PERFORM bad_input(format('"%s" must be at most %s, not %s', name, highest, given));
    END IF;
    RETURN trunc(given);
END $$;

CREATE OR REPLACE FUNCTION priority_arg(p jsonb, required boolean = false) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$
    SELECT integer_arg(p, 'priority', -2147483648, 2147483647, required)::integer
$$;

-- A limit or an offset.
CREATE OR REPLACE FUNCTION paging_arg(p jsonb, name text, fallback bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT least(coalesce(integer_arg(p, name, 0), fallback), 1e18)::bigint
$$;

-- An array whose items are all of one kind.
CREATE OR REPLACE FUNCTION list_arg(p jsonb, name text, kind text, required boolean = false)
RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    given jsonb := arg(p, name, 'array', required);
BEGIN
    IF jsonb_path_exists(given, 'strict $[*] ? (@.type() != $kind)',
                         jsonb_build_object('kind', kind)) THEN
        PERFORM bad_input(format('each item of "%s" must be a JSON %s', name, kind));
    END IF;
    RETURN given;
END $$;

CREATE OR REPLACE FUNCTION texts_arg(p jsonb, name text, required boolean = false) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    given jsonb := list_arg(p, name, 'string', required);
BEGIN
    IF given IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN ARRAY(SELECT jsonb_array_elements_text(given));
END $$;

CREATE OR REPLACE FUNCTION as_uuid(given text) RETURNS uuid
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF translate(given, '123456789abcdefABCDEF', repeat('0', 21))
       <> '00000000-0000-0000-0000-000000000000' THEN
        PERFORM bad_input(format('the id "%s" is not a UUID; give an escalation''s id, not a job''s: '
                                 '"hotmeshctl inbox" lists both', left(given, 60)));
    END IF;
    RETURN given::uuid;
END $$;

CREATE OR REPLACE FUNCTION id_arg(p jsonb) RETURNS uuid
LANGUAGE sql IMMUTABLE AS $$
    SELECT as_uuid(text_arg(p, 'id', true))
$$;

CREATE OR REPLACE FUNCTION ids_arg(p jsonb, required boolean = true) RETURNS uuid[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    given text[] := texts_arg(p, 'ids', required);
BEGIN
    IF given IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN ARRAY(SELECT as_uuid(unnest(given)));
END $$;

-- Postgres alone would also take "tomorrow" and "infinity", and years that RFC 3339 cannot write.
CREATE OR REPLACE FUNCTION time_arg(p jsonb, name text) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
DECLARE
    given text := text_arg(p, name);
BEGIN
    IF given !~* ('^(\d{4}-\d\d-\d\d|([a-z]{3}, )?\d\d? [a-z]{3} \d{4})'
                  || '([t ]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(z|utc|gmt|[+-]\d\d(:?\d\d){0,2}))?)?$')
       OR given::timestamptz NOT BETWEEN '0001-01-01Z' AND '9999-12-31 23:59:59.999999Z' THEN
        RAISE invalid_datetime_format;
    END IF;
    RETURN given::timestamptz;
EXCEPTION WHEN data_exception THEN
    PERFORM bad_input(format('"%s" must be a time such as 2026-03-02T09:14:07Z, not "%s"', name,
                             left(given, 60)));
END $$;

-- Reads an interval, and returns the time that long ago.
CREATE OR REPLACE FUNCTION ago_arg(p jsonb, name text) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    given text := text_arg(p, name, true);
BEGIN
    BEGIN
        IF given::interval < '0' THEN
            PERFORM bad_input(format('"%s" must not be negative', name));
        END IF;
        RETURN clock_timestamp() - given::interval;
    EXCEPTION WHEN data_exception THEN
        PERFORM bad_input(format('"%s" must be an interval such as "90 days", not "%s"', name,
                                 left(given, 60)));
    END;
END $$;

CREATE OR REPLACE FUNCTION duration_arg(p jsonb, fallback interval = '1 minute') RETURNS interval
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    minutes numeric := arg(p, 'durationMinutes', 'number');
BEGIN
    IF minutes NOT BETWEEN 0 AND 4e9 THEN
        PERFORM bad_input(format('"durationMinutes" must be from 0 to %s, not %s', 4e9, minutes));
    END IF;
    RETURN coalesce(round(minutes, 9) * interval '1 minute', fallback);
END $$;

-- The keys of metadata and envelope in which batches, accumulators and forms are kept.
CREATE OR REPLACE FUNCTION accumulator_keys() RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY['accumulate_keys', 'accumulate_count', 'accumulate_max', 'accumulate_items',
                 'accumulate_config']
$$;

CREATE OR REPLACE FUNCTION reserved_keys() RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY['batch_keys', 'batch_pending', 'batch_count', 'batch_items', 'batch_filled_at',
                 'batch_partial_on_timeout', 'answer_schema'] || accumulator_keys()
$$;

CREATE OR REPLACE FUNCTION forbid_keys(p jsonb, name text, keys text[]) RETURNS void
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF arg(p, name, 'object') ?| keys THEN
        PERFORM bad_input(format('"%s" must not hold the reserved key "%s"', name, key))
           FROM unnest(keys) key WHERE p -> name ? key;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION patch_arg(p jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    SELECT arg(p, 'metadata', 'object') - reserved_keys()
$$;

CREATE OR REPLACE FUNCTION as_item_key(given text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF char_length(given) NOT BETWEEN 1 AND 128 THEN
        PERFORM bad_input(format('an item key must have 1 to 128 characters, not %s',
                                 char_length(given)));
    END IF;
    RETURN given;
END $$;

-- Reads resolvedBy, and returns the members that the waiting job receives in $resolution.
CREATE OR REPLACE FUNCTION resolver_arg(p jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    given jsonb := arg(p, 'resolvedBy', 'object');
BEGIN
    IF given IS NULL THEN
        RETURN NULL;
    ELSIF jsonb_typeof(given -> 'id') IS DISTINCT FROM 'string' THEN
        PERFORM bad_input('"resolvedBy" needs an "id" that is a JSON string');
    END IF;
    RETURN jsonb_strip_nulls(jsonb_build_object('resolvedBy', given -> 'id',
                                                'resolvedByEmail', text_arg(given, 'email')));
END $$;
