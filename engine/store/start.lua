-- The last part of the script that stores new jobs of one app in one partition.
-- KEYS: the app's tally; then for each job its key, and the keys of its operations
-- ARGV: the hash of the version that their triggers ran on; then for each job its gid, whether it
--       is running, how many keys and words its operations have, and those words
-- Returns nil if that version is no longer the active one. Else, for each job, 1 if it is stored,
-- now or by an earlier try, and 0 if its id is another job's.

if redis.call('HGET', KEYS[1], 'active') ~= ARGV[1] then
    return nil
end

local stored, running = {}, 0
local k, i = 2, 2
while i <= #ARGV do
    local gid, first, last = ARGV[i], i + 4, i + 3 + ARGV[i + 3]
    local head = pcall_('HGET', KEYS[k], '$')
    if not head then
        apply(k + 1, first, last)
        running = running + ARGV[i + 1]
    end
    local ours = not head or (type(head) == 'string' and head:sub(3, 2 + #gid) == gid)
    stored[#stored + 1] = ours and 1 or 0
    k, i = k + 1 + ARGV[i + 2], last + 1
end
if running > 0 then
    pcall_('HINCRBY', KEYS[1], ARGV[1], running)
end
return stored
