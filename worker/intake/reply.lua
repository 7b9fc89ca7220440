-- Stores replies, and removes the tasks that they answer. It is harmless to repeat.
-- KEYS: the queue, then the inboxes
-- ARGV: the replies' label, then for each task (1,000 at most): its id, its inbox's index in KEYS,
--       and its reply
-- Returns nothing.

local call, label, ids, count = redis.call, ARGV[1], {}, 0

for at = 2, #ARGV, 3 do
    count = count + 1
    ids[count] = ARGV[at]
    call('XADD', KEYS[tonumber(ARGV[at + 1])], '*', label, ARGV[at + 2])
end
call('XACK', KEYS[1], 'WORKER', unpack(ids))
call('XDEL', KEYS[1], unpack(ids))
