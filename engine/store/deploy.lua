-- Stores a version, which is known by the hash of its source, and points its label at it.
-- KEYS: the apps; the epoch; the app's labels, versions, sources and symbols
-- ARGV: the app; the label; the source; the ids of its activities
-- Returns the hash, the hash that the label named before, and the active version's hash.

local app, label, source = ARGV[1], ARGV[2], ARGV[3]
local hash = string.sub(redis.sha1hex(source), 1, 16)
local before = redis.call('HGET', KEYS[3], label)

local symbols = redis.call('HLEN', KEYS[6])
for i = 4, #ARGV do
    symbols = symbols + redis.call('HSETNX', KEYS[6], ARGV[i], string.format('%d', symbols))
end

redis.call('HSETNX', KEYS[5], hash, source)
if before ~= hash then
    local time = redis.call('TIME')
    local now = string.format('%d', time[1] * 1000000 + time[2])
    redis.call('HSET', KEYS[4], hash, now .. ' ' .. label)
    redis.call('HSET', KEYS[3], label, hash)
    redis.call('HSETNX', KEYS[1], app, '')
    redis.call('INCR', KEYS[2])
end
return { hash, before, redis.call('HGET', KEYS[1], app) }
