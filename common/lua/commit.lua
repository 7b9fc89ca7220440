-- The last part of a log's commit: the fence, the operations, and the consumption of the batch.
-- KEYS: the lease; the log; keys that must not exist; the operations' keys; the consumer's doorbell
-- ARGV: the lease's token; the cursor; the next cursor; the id after that; how many keys must not
--       exist; the operations
-- Returns 0 if it is refused, else 1, or the text of an operation's error.

-- The consumer has sent its next blocking read already, and would sit it out before trying again.
local function refuse()
    pcall_('XADD', KEYS[#KEYS], 'MAXLEN', '~', '1000', '*', 'roster', '{}')
    pcall_('PEXPIRE', KEYS[#KEYS], '60000')
    return 0
end

local lease = redis.call('HMGET', KEYS[1], 'token', 'cursor')
if lease[1] ~= ARGV[1] or lease[2] ~= ARGV[2] then
    return refuse()
end

local absent = tonumber(ARGV[5])
for k = 3, 2 + absent do
    if redis.call('EXISTS', KEYS[k]) == 1 then
        return refuse()
    end
end

redis.call('HSET', KEYS[1], 'cursor', ARGV[3])
apply(3 + absent, 6, #ARGV)
check(pcall_('XTRIM', KEYS[2], 'MINID', ARGV[4]))
return trouble or 1
