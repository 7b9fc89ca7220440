-- Takes a log's lease, from whoever has it. A commit trims all that it consumed, so the new holder
-- reads from the start.
-- KEYS: the lease; the log
-- ARGV: a new token; the holder's guid
-- Returns 1, or 0 if the log's key holds something else.

local kind = redis.call('TYPE', KEYS[2]).ok
if kind == 'none' then
    redis.call('XADD', KEYS[2], 'MAXLEN', '0', '*', '', '')
elseif kind ~= 'stream' then
    return 0
end
redis.call('HSET', KEYS[1], 'token', ARGV[1], 'cursor', '0-0', 'holder', ARGV[2])
return 1
