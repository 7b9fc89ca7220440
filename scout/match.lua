-- The signal scout's operations, between apply.lua and commit.lua. They run in the order of its
-- log, so they decide every race between a wait, a signal and a timeout.
--
-- A queue is the name of one key of one rule. Waits and kept signals are members of two sorted
-- sets, in lexical order, so that the oldest of a queue is found at once however many there are:
--
--     waits   QUEUE SINCE PARTITION ADDRESS    JID GID DAD AID, between tabs, escaped as in JSON;
--                                              the JID is left out where it is the queue's key
--     early   QUEUE SEQUENCE                   a signal may be filed in several queues
--     kept    SEQUENCE -> the signal, and "+SEQUENCE" -> where it is filed

local call = redis.call
local waits, early, kept, timers
local DEAD_LETTERS = -1
local send -- (to, field, value...): to the inbox of the partition `to`, or to DEAD_LETTERS

-- KEYS waits early kept timers dead-letters inbox...: PARTITIONS
function ops.KEYS(k, first)
    waits, early, kept, timers = unpack(KEYS, k, k + 3)
    function send(to, ...)
        check(pcall_('XADD', KEYS[k + 5 + to], '*', ...))
    end
    return k + 5 + ARGV[first]
end

-- RELAYING waits early kept timers: DEAD-LETTERS INBOX... The same, but it sends parcels (relay.c).
function ops.RELAYING(k, first)
    waits, early, kept, timers = unpack(KEYS, k, k + 3)
    function send(to, ...)
        local count = tostring(select('#', ...) + 1)
        local parcel = { '1', ARGV[first + 1 + to], 'XADD', count, '*', ... }
        for i, word in ipairs(parcel) do
            parcel[i] = '$' .. #word .. '\r\n' .. word .. '\r\n'
        end
        answer('relay', table.concat(parcel))
    end
    return k + 4
end

local function oldest(set, queue)
    return call('ZRANGEBYLEX', set, '[' .. queue, '(' .. queue .. '\255', 'LIMIT', 0, 1)[1]
end

local function app_of(queue)
    return queue:match('^%S+')
end

local function key_of(queue)
    local topic_length, topic_at = queue:match('^%S+ %S+ (%d+):()')
    return queue:match('^%d+:(.*) $', topic_at + topic_length + 1)
end

local function tell(kind, queue, wait, members)
    local partition, jid, gid, dad, aid =
        wait:match('^%d+ (%d+) (.-)\t(.-)\t(.-)\t(.*)', #queue + 1)
    jid = jid == '' and cjson.encode(key_of(queue)) or '"' .. jid .. '"'
    send(partition, kind .. ':' .. app_of(queue),
        '{"metadata":{"jid":' .. jid .. ',"gid":"' .. gid .. '","dad":"' .. dad .. '","aid":"' ..
        aid .. '"}' .. members .. '}')
end

local function deliver(queue, wait, signal, pending)
    if not pending then
        call('ZREM', waits, wait)
    end
    tell('deliver', queue, wait, ',"wait":' .. cjson.encode(wait) .. ',"signal":' .. signal)
end

local function lapse_timer(sequence, filing)
    return string.format('lapse:%s {"sequence":"%s","until":%s}', app_of(filing.queues[1]),
        sequence, filing.deadline)
end

local function keep(sequence, signal, filing)
    call('HSET', kept, sequence, signal, '+' .. sequence, cjson.encode(filing))
    for _, queue in ipairs(filing.queues) do
        call('ZADD', early, 0, queue .. sequence)
    end
    call('ZADD', timers, filing.deadline, lapse_timer(sequence, filing))
end

-- Gives a kept signal and its filing, or nothing if it has been taken already.
local function take(sequence)
    local signal, filing = unpack(call('HMGET', kept, sequence, '+' .. sequence))
    if not signal or not filing then
        return
    end
    filing = cjson.decode(filing)
    call('HDEL', kept, sequence, '+' .. sequence)
    for _, queue in ipairs(filing.queues) do
        call('ZREM', early, queue .. sequence)
    end
    call('ZREM', timers, lapse_timer(sequence, filing))
    return signal, filing
end

-- Pairs a queue's kept signals with its waits. A long run of them goes on in a later commit.
local function settle(queue)
    for _ = 1, 128 do
        local member = oldest(early, queue)
        local wait = member and oldest(waits, queue)
        if not wait then
            return
        end
        local signal, filing = take(member:sub(#queue + 1))
        if signal then
            deliver(queue, wait, signal, filing.pending)
        else
            call('ZREM', early, member)
        end
    end
    call('XADD', inbox, '*', 'settle:' .. app_of(queue), cjson.encode({ queue = queue }))
end

-- OPEN: QUEUE WAIT
function ops.OPEN(k, first)
    call('ZADD', waits, 0, ARGV[first + 1])
    settle(ARGV[first])
    return k
end

-- SETTLE: QUEUE
function ops.SETTLE(k, first)
    settle(ARGV[first])
    return k
end

-- TIMEOUT: QUEUE WAIT. It is too late if a signal has closed the wait.
function ops.TIMEOUT(k, first)
    if call('ZREM', waits, ARGV[first + 1]) == 1 then
        tell('timedout', ARGV[first], ARGV[first + 1], '')
    end
    return k
end

-- SIGNAL: SEQUENCE SIGNAL PENDING DEADLINE QUEUE...
function ops.SIGNAL(k, first, last)
    local sequence, signal, pending = ARGV[first], ARGV[first + 1], ARGV[first + 2] == '1'
    local best_queue, best_wait, best_since
    for i = first + 4, last do
        local queue = ARGV[i]
        local wait = oldest(waits, queue)
        local since = wait and tonumber(wait:match('^%d+', #queue + 1))
        -- It must not overtake signals that are still being settled.
        if wait and (not best_since or since < best_since) and not oldest(early, queue) then
            best_queue, best_wait, best_since = queue, wait, since
        end
    end
    if best_wait then
        deliver(best_queue, best_wait, signal, pending)
    else
        local queues = { unpack(ARGV, first + 4, last) }
        keep(sequence, signal, { pending = pending, deadline = ARGV[first + 3], queues = queues })
    end
    return k
end

-- LAPSE: SEQUENCE REASON
function ops.LAPSE(k, first)
    local signal, filing = take(ARGV[first])
    if signal then
        send(DEAD_LETTERS, 'kind', 'signal', 'app', app_of(filing.queues[1]),
            'reason', ARGV[first + 1], 'message', signal)
    end
    return k
end
