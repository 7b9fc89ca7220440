-- Follows a migration that adds tables, and lists them in the setting hmsh.new_tables.
-- Each role gets the rights on those tables that it has on the outbox.

DO $$
DECLARE
    given record;
BEGIN
    FOR given IN SELECT privilege_type, grantee
                   FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
                  WHERE oid = 'hmsh_internal.wakes'::regclass
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', given.privilege_type,
                       current_setting('hmsh.new_tables'),
                       CASE given.grantee WHEN 0 THEN 'PUBLIC'
                                          ELSE given.grantee::regrole::text END);
    END LOOP;
END $$;
