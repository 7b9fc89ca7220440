-- The engine's operations on tasks. This file follows backlog.lua. They store each task's id
-- in its job, which the engine cannot do: the id exists only once the task is added.

local backlogs, backlog_keys = {}, {}
local checked = {} -- the queues that have taken a plain task in this run, and so are known to exist

-- The queue's backlog (engine/queue/backlog.h), or false. With `create` it has one from now on.
local function backlog_of(queue, create)
    local found = backlogs[queue]
    if found == nil or (create and not found) then
        local key = backlog_keys[queue] or queue:match('^[^:]+') .. ':_:{' .. queue .. '}:backlog'
        found = (create or pcall_('EXISTS', key .. ':state') == 1) and open_backlog(queue, key)
        backlogs[queue] = found or false
    end
    return found
end

function finish()
    for _, backlog in next, backlogs do
        if backlog then
            backlog.flush()
        end
    end
end

local function app_of_queue(queue)
    return queue:match('^[^:]+:([^:]+)')
end

-- Adds a task and returns its id. If the queue was pruned or deleted, its consumer group is created
-- first, because a task added before the group would never be delivered. An `unlisted` event then
-- makes the engine list the queue again.
local function add_task(queue, message, lane, since, weight)
    if checked[queue] and not (lane or backlogs[queue]) then
        return pcall_('XADD', queue, '*', 'message', message)
    end
    local backlog = backlog_of(queue, lane)
    if backlog then
        if backlog.created then
            backlog.created = false
            answer('unlisted:' .. app_of_queue(queue), message)
        end
        return backlog.add(message, lane, since, weight)
    end
    pcall_('PUBLISH', queue, '') -- wake the workers that serve many topics
    local id = pcall_('XADD', queue, 'NOMKSTREAM', '*', 'message', message)
    if type(id) == 'string' then
        checked[queue] = true
        return id
    end
    pcall_('XGROUP', 'CREATE', queue, 'WORKER', '0', 'MKSTREAM')
    id = check(pcall_('XADD', queue, '*', 'message', message))
    if type(id) == 'string' then
        answer('unlisted:' .. app_of_queue(queue), message)
        return id
    end
    answer('refused:' .. app_of_queue(queue), message)
    return '0-0'
end

-- Deletes a task. ARGV[first] is the field of `ids` that holds its id. A label and an event may
-- follow: the event is sent afterwards, with "taken": true unless the task was still queued.
local function withdraw(ids, queue, first, last)
    local id, waiting = pcall_('HGET', ids, ARGV[first]), false
    if type(id) == 'string' and backlog_of(queue) then
        waiting = backlog_of(queue).withdraw(id)
    elseif type(id) == 'string' and not is_place(id) then
        local held = pcall_('XACK', queue, 'WORKER', id) == 1
        waiting = pcall_('XDEL', queue, id) ~= 0 and not held
    end
    if last > first then
        answer(ARGV[first + 1], waiting and ARGV[last] or ARGV[last]:sub(1, -2) .. ',"taken":true}')
    end
end

-- A task's current id. The second result says that it waits in a lane of the queue's backlog.
local function locate(queue, id)
    if backlog_of(queue) then
        return backlog_of(queue).locate(id)
    end
    return id, false
end

-- Sends an event unless a task is still queued. ARGV[first] is as for withdraw; the label and the
-- event follow. The event gets "held", the milliseconds since delivery, if a worker has the task.
local function inspect(ids, queue, first)
    local id, event = pcall_('HGET', ids, ARGV[first]), ARGV[first + 2]
    if type(id) == 'string' then
        local current, in_lane = locate(queue, id)
        local pending = pcall_('XPENDING', queue, 'WORKER', current, current, 1)[1]
        if pending then
            event = string.format('%s,"held":%d}', event:sub(1, -2), pending[3])
        elseif in_lane or pcall_('XRANGE', queue, current, current)[1] then
            return
        end
    end
    answer(ARGV[first + 1], event)
end

-- Removes a task that no worker has taken, and sends it back as an event. ARGV[first] is as for
-- withdraw, and the label follows. Returns whether it did.
local function recall(ids, queue, first)
    local id, message = pcall_('HGET', ids, ARGV[first]), nil
    if type(id) == 'string' and backlog_of(queue) then
        message = backlog_of(queue).read_queued(id)
    elseif type(id) == 'string' and not pcall_('XPENDING', queue, 'WORKER', id, id, 1)[1] then
        local entry = pcall_('XRANGE', queue, id, id)[1]
        message = entry and entry[2][2]
    end
    if message then
        withdraw(ids, queue, first, first)
        answer(ARGV[first + 1], message)
    end
    return message
end

-- TASKS job queue...: COUNT FIELD VALUE... The first COUNT values are tasks, one for each queue,
-- and their ids are stored in their place.
function ops.TASKS(k, first, last)
    local count = ARGV[first] + 0
    for i = 1, count do
        ARGV[first + 2 * i] = add_task(KEYS[k + i], ARGV[first + 2 * i])
    end
    check(pcall_('HSET', KEYS[k], unpack(ARGV, first + 1, last)))
    return k + 1 + count
end

-- TASKS_IN_LANES job queue...: COUNT, then LANE TIME WEIGHT for each task, then as for TASKS.
-- The lane of a plain task is empty.
function ops.TASKS_IN_LANES(k, first, last)
    local count = ARGV[first] + 0
    local fields = first + 3 * count
    for i = 1, count do
        local at = first + 3 * i - 2
        ARGV[fields + 2 * i] = add_task(KEYS[k + i], ARGV[fields + 2 * i],
                                        ARGV[at] ~= '' and ARGV[at], ARGV[at + 1], ARGV[at + 2])
    end
    check(pcall_('HSET', KEYS[k], unpack(ARGV, fields + 1, last)))
    return k + 1 + count
end

-- DELETE job progress: deletes a job and its tasks' progress with one command.
function ops.DELETE(k)
    check(pcall_('UNLINK', KEYS[k], KEYS[k + 1]))
    return k + 2
end

-- WITHDRAW job queue: FIELD [LABEL TEXT]
function ops.WITHDRAW(k, first, last)
    withdraw(KEYS[k], KEYS[k + 1], first, last)
    return k + 2
end

-- INSPECT job queue: FIELD LABEL TEXT
function ops.INSPECT(k, first)
    inspect(KEYS[k], KEYS[k + 1], first)
    return k + 2
end

-- RECALL job queue: FIELD LABEL ""
function ops.RECALL(k, first)
    recall(KEYS[k], KEYS[k + 1], first)
    return k + 2
end
