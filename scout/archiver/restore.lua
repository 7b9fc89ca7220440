-- The last part of the script that puts a job from history back into Redis. Follows apply.lua.
-- KEYS: the partition's fencing token; the job; the operations' keys
-- ARGV: the token that the archiver stored before it read the job from Postgres; the operations
-- Does nothing if the job exists, or if an archiver has begun to restore jobs since.

if pcall_('GET', KEYS[1]) == ARGV[1] and pcall_('EXISTS', KEYS[2]) == 0 then
    apply(3, 2, #ARGV)
end
return first_error and redis.error_reply(first_error) or 1
