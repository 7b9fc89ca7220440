-- Gives every public function, known by its search path, the settings that it runs under.
--
--   timezone         the times in a result do not depend on the caller's session
--   plan_cache_mode  filters are optional and tables grow, so a plan that is kept is a wrong plan
--   jit              compiling takes longer than any of these queries

DO $$
DECLARE
    operation regprocedure;
BEGIN
    FOR operation IN SELECT oid FROM pg_proc WHERE 'search_path=hmsh_internal' = ANY (proconfig)
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET timezone = ''UTC'' '
                       'SET plan_cache_mode = force_custom_plan SET jit = off', operation);
    END LOOP;
END $$;
