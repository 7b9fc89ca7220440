-- Makes sure that queues exist, and that the reclaimer knows of them.
-- KEYS: the set of queues, then each queue
-- ARGV: each queue's name in that set
-- Returns nothing.

for i, name in ipairs(ARGV) do
    local made = redis.pcall('XGROUP', 'CREATE', KEYS[i + 1], 'WORKER', '0', 'MKSTREAM')
    if made.err and not made.err:find('^BUSYGROUP') then
        return made
    end
    redis.call('SADD', KEYS[1], name)
end
