-- Applies these settings to every public function, which it finds by their search path.
--
--     timezone         the times in a result must not depend on the caller's session
--     plan_cache_mode  an operation with optional filters is planned at each call. The others find
--                      rows by a key, and reuse their plans: planning would take most of their time
--     enable_seqscan   a reused plan may have been made while its table was small
--     jit              compiling takes longer than any of these queries
--     standard_conforming_strings
--                      a function's text is parsed again in each session that calls it
--     lock_timeout     a statement must stop waiting before the gateway's 8 s timeout. A SET on
--                      the connection would affect the other clients of a connection pooler.

DO $$
DECLARE
    operation regprocedure;
    by_key CONSTANT text := '^public.hmsh_(create|get|release|cancel|on_behalf|gateway_apply|'
                            'gateway_wakes|(claim|resolve)(_many|_by_metadata|_all_or_none)?)\(';
BEGIN
    FOR operation IN SELECT oid FROM pg_proc WHERE 'search_path=hmsh_internal' = ANY (proconfig)
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET timezone = ''UTC'' '
                       'SET plan_cache_mode = force_custom_plan SET jit = off '
                       'SET standard_conforming_strings = on', operation);
        IF operation::text ~ by_key THEN
            EXECUTE format('ALTER FUNCTION %s SET plan_cache_mode = force_generic_plan '
                           'SET enable_seqscan = off', operation);
        END IF;
        IF operation::text LIKE 'public.hmsh_gateway%' THEN
            EXECUTE format('ALTER FUNCTION %s SET lock_timeout = ''7s''', operation);
        END IF;
    END LOOP;
END $$;
