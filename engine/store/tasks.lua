-- The engine's own operations, between apply.lua and commit.lua. They keep, in the job, the stream
-- id of each task, which exists only once the task is added.

local task_ids, tasks = {}, 0

-- TASK queue: MESSAGE
function ops.TASK(k, first)
    local queue, message = KEYS[k], ARGV[first]
    local id = pcall_('XADD', queue, 'NOMKSTREAM', '*', 'message', message)
    if not id then -- a task added before its group would never be delivered
        pcall_('XGROUP', 'CREATE', queue, 'WORKER', '0', 'MKSTREAM')
        id = pcall_('XADD', queue, '*', 'message', message)
    end
    if type(id) ~= 'string' then
        check(id)
        check(pcall_('XADD', KEYS[2], '*', 'refused:' .. queue:match('^[^:]+:([^:]+)'), message))
        id = '0-0'
    end
    tasks = tasks + 1
    task_ids[tasks] = id
    return k + 1
end

-- SAVE job: FIELD VALUE..., where the first values stand for the ids of the tasks just added.
function ops.SAVE(k, first, last)
    for i = 1, tasks do
        ARGV[first + 2 * i - 1] = task_ids[i]
    end
    tasks = 0
    check(pcall_('HSET', KEYS[k], unpack(ARGV, first, last)))
    return k + 1
end

-- WITHDRAW job queue: FIELD
function ops.WITHDRAW(k, first)
    local id = pcall_('HGET', KEYS[k], ARGV[first])
    if type(id) == 'string' then
        pcall_('XACK', KEYS[k + 1], 'WORKER', id)
        pcall_('XDEL', KEYS[k + 1], id)
    end
    return k + 2
end
