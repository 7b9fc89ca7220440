-- Writes something that is gone at once. WAIT covers only what its own connection wrote, so this
-- makes it cover all that the server has.
-- KEYS: a key of no other use

redis.call('SET', KEYS[1], '', 'PX', 1000)
