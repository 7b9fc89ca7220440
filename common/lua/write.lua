-- Runs one command even when Redis is full, as it would refuse to outside a script.
-- KEYS: its key
-- ARGV: its name, and what follows the key
-- Returns its reply.

return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
