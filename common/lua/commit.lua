-- The last part of a log's commit: the fence, the operations, and the consumption of the batch.
-- KEYS: the lease; the log; keys that must not exist; the operations' keys
-- ARGV: the lease's token; the cursor; the next cursor; the id after that; how many keys must not
--       exist; the operations
-- Returns 0 if nothing was written, else 1, or the text of an operation's error.

local lease = redis.call('HMGET', KEYS[1], 'token', 'cursor')
if lease[1] ~= ARGV[1] or lease[2] ~= ARGV[2] then
    return 0
end

local absent = tonumber(ARGV[5])
for k = 3, 2 + absent do
    if redis.call('EXISTS', KEYS[k]) == 1 then
        return 0
    end
end

redis.call('HSET', KEYS[1], 'cursor', ARGV[3])
apply(3 + absent, 6, #ARGV)
check(pcall_('XTRIM', KEYS[2], 'MINID', ARGV[4]))
return trouble or 1
