-- Moves a dead letter back into a log.
-- KEYS: the dead letters; the log
-- ARGV: the letter's id; the event's label; its text
-- Returns 1, or 0 if the letter is no longer there.

if redis.call('XDEL', KEYS[1], ARGV[1]) == 0 then
    return 0
end
redis.call('XADD', KEYS[2], '*', ARGV[2], ARGV[3])
return 1
