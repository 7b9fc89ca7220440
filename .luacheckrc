-- Every Lua file is a script that Redis runs.
std = "lua51"
read_globals = { "redis", "cjson", "KEYS", "ARGV" }
max_line_length = 100
