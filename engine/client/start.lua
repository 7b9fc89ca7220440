-- The last part of the script that stores new jobs of one app.
-- KEYS: for each partition its running counts, its inbox and its tombstones, then for each job
--       the job's key and the keys of its operations, its hash of receipts if it has one, and with
--       a MODE the log for its signal; last, the hash of counters and the stream of changed jobs
-- ARGV: the hash of the version that their triggers ran on; the epoch at which the client loaded
--       the app; `retention` in ms, or '' if no job can have a tombstone; the name under which to
--       note a changed job, or '' without history; for each partition the count of its jobs,
--       then for each of them its id, its gid, its counters ('' unless it is running), how
--       many keys and words its operations have, those words, how long to keep its receipt, in ms
--       (0 for none), and '' or the arguments of start_conflict.lua
-- Returns nil if the version or the epoch is out of date. Else, for each job, 1 if it is stored,
-- now or by an earlier attempt, 0 if its id is another job's, and 2 if that job is to be replaced.
-- With a MODE it may also be a result of resolve_conflict.

local active, epoch = unpack(redis.call('HMGET', KEYS[1], 'active', 'epoch'))
if active ~= ARGV[1] or (epoch and tonumber(epoch) > tonumber(ARGV[2])) then
    return nil
end

local stored, counted, noted, lifetimes, k, i = {}, {}, {}, {}, 1, 5
local tombstones -- of the current partition, if it has any (engine/store/archive.h)

local function now_ms()
    local now = pcall_('TIME')
    return now[1] * 1000 + now[2] / 1000
end

-- A job can be replaced from the time "R" in its progress, which is the field '~'.
local function is_replaceable(job)
    local progress = pcall_('HGET', job, '~')
    local since = type(progress) == 'string' and (';' .. progress):match(';R=(%d+)')
    return since and now_ms() >= tonumber(since)
end

-- Returns whether a job that has left Redis has the id, and whether it is this start's own.
local function read_tombstones(jid, gid)
    local scores = pcall_('ZMSCORE', tombstones, 'j' .. jid, 'g' .. gid)
    local ends, retention = scores[1] and tonumber(scores[1]), tonumber(ARGV[3])
    if ends and ends < 0 then
        ends = retention > 0 and retention - ends or math.huge
    end
    return ends and ends >= now_ms(), scores[2]
end

-- Stores the next job. Returns 1 if that adds a running job, else 0.
local function store_job()
    local gid, counters, first, last = ARGV[i + 1], ARGV[i + 2], i + 5, i + 4 + ARGV[i + 4]
    local header = pcall_('HGET', KEYS[k], '$')
    local receipts = ARGV[last + 1] ~= '0' and KEYS[k + 1 + ARGV[i + 3]]
    local repeated = receipts and pcall_('HGET', receipts, gid) -- '', or the gid that it used
    local has_mode, next_key = ARGV[last + 2] ~= '', k + (receipts and 2 or 1) + ARGV[i + 3]
    local reply, used = 1, nil
    if tombstones and not header and not repeated then
        header, repeated = read_tombstones(ARGV[i], gid)
        repeated = repeated and ''
    end
    if repeated then
        reply = repeated == '' and 1 or { USED, repeated }
    elseif not header then
        apply(k + 1, first, last)
        noted[#noted + 1], noted[#noted + 2] = ARGV[4], ARGV[i]
    elseif type(header) ~= 'string' or header:sub(3, 2 + #gid) ~= gid then
        reply = is_replaceable(KEYS[k]) and 2 or
            has_mode and resolve_conflict(KEYS[k], header, last + 2) or 0
        used = type(reply) == 'table' and reply[1] == USED and reply[2]
    end
    if used or not (header or repeated) then
        if has_mode then
            carry_signal(KEYS[next_key], used or gid, last + 2)
        end
        if receipts then
            pcall_('HSET', receipts, gid, used or '')
            lifetimes[receipts] = ARGV[last + 1]
        end
    end
    stored[#stored + 1] = reply
    k, i = next_key + (has_mode and 1 or 0), last + (has_mode and 6 or 3)
    if header or repeated or counters == '' then
        return 0
    end
    counted[counters] = (counted[counters] or 0) + 1
    return 1
end

while i <= #ARGV do
    local counts, jobs, running = KEYS[k], ARGV[i], 0
    tombstones = ARGV[3] ~= '' and pcall_('EXISTS', KEYS[k + 2]) == 1 and KEYS[k + 2]
    inbox, k, i = KEYS[k + 1], k + 3, i + 1
    for _ = 1, jobs do
        running = running + store_job()
    end
    if running > 0 then
        pcall_('HINCRBY', counts, ARGV[1], running)
    end
end
finish()
for receipts, ms in pairs(lifetimes) do
    pcall_('PEXPIRE', receipts, ms)
end
for counters, jobs in pairs(counted) do
    for _, counter in ipairs(cjson.decode(counters)) do
        pcall_('HINCRBY', KEYS[k], counter, jobs)
    end
end
if ARGV[4] ~= '' and #noted > 0 then
    pcall_('XADD', KEYS[k + 1], '*', unpack(noted))
end
return stored
