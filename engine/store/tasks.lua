-- The engine's own operations, after apply.lua. They keep, in the job, the stream id of each task,
-- which exists only once the task is added.

-- The queue has been deleted, or its key holds something else.
local function add_task_again(queue, message)
    -- A task that was added before its group would never be delivered.
    pcall_('XGROUP', 'CREATE', queue, 'WORKER', '0', 'MKSTREAM')
    local id = check(pcall_('XADD', queue, '*', 'message', message))
    if type(id) == 'string' then
        return id
    end
    check(pcall_('XADD', inbox, '*', 'refused:' .. queue:match('^[^:]+:([^:]+)'), message))
    return '0-0'
end

-- TASKS job queue...: COUNT FIELD VALUE... The first COUNT values are tasks, one for each queue,
-- and their ids are stored in their place.
function ops.TASKS(k, first, last)
    local count = ARGV[first] + 0
    for i = 1, count do
        local at = first + 2 * i
        local id = pcall_('XADD', KEYS[k + i], 'NOMKSTREAM', '*', 'message', ARGV[at])
        ARGV[at] = type(id) == 'string' and id or add_task_again(KEYS[k + i], ARGV[at])
    end
    check(pcall_('HSET', KEYS[k], unpack(ARGV, first + 1, last)))
    return k + 1 + count
end

-- WITHDRAW job queue: FIELD [LABEL TEXT]. The event goes to the job if no worker took the task.
function ops.WITHDRAW(k, first, last)
    local id, taken = pcall_('HGET', KEYS[k], ARGV[first]), false
    if type(id) == 'string' then
        local held = pcall_('XACK', KEYS[k + 1], 'WORKER', id) == 1
        taken = pcall_('XDEL', KEYS[k + 1], id) == 0 or held
    end
    if last > first and not taken then
        check(pcall_('XADD', inbox, '*', ARGV[first + 1], ARGV[last]))
    end
    return k + 2
end
