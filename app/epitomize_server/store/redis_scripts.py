"""The Lua scripts that make the Redis store's operations atomic.

KEYS are the record's hash, its log, its shard's index of names, and that shard's expiry times.
Redis does not undo a script that fails halfway, and checks its memory limit only at a script's first write.
So each script checks first, and a script that adds data does so with its first write.
"""

_PRELUDE = """
local record, log, index, expiries = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local function milliseconds()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function leased_to_other(writer)
    local lease = redis.call('HMGET', record, 'lessee', 'leased_until')
    return lease[1] and lease[1] ~= writer and tonumber(lease[2]) > milliseconds()
end
"""

# What SWAP returns, besides 0 for a lost race.
WRITTEN, UNKNOWN = 1, -1

# `recent` holds the last 64 tokens, each before a comma, so that a repeated call recognizes its own write.
SWAP = (
    _PRELUDE
    + """
local name, writer, expected, token, info, ttl, has_body, body, entry = unpack(ARGV)
local head = redis.call('HMGET', record, 'token', 'recent')
local recent = head[2] or ',,'
if string.find(recent, token, 1, true) then return 1 end
if (head[1] or '') ~= expected then
    return (not head[1] or string.find(recent, ',' .. expected .. ',', 1, true)) and 0 or -1
end
if leased_to_other(writer) then return 0 end
redis.call('LLEN', log) -- Fails now, not halfway, on a key of another type.

redis.call('HSET', record, 'token', token, 'info', info, 'leased_until', 0,
    'recent', string.sub(recent .. token .. ',', -64 * 17 - 1))
if has_body == '1' or expected == '' then
    redis.call('HSET', record, 'base', token, 'body', body)
    redis.call('DEL', log)
end
if entry ~= '' then redis.call('RPUSH', log, entry) end
if expected == '' then redis.call('ZADD', index, 0, name) end
if ttl ~= '' then
    local expiry = milliseconds() + ttl
    redis.call('PEXPIREAT', record, expiry)
    redis.call('PEXPIREAT', log, expiry)
    redis.call('ZADD', expiries, expiry, name)
    for _, expired in ipairs(redis.call('ZRANGEBYSCORE', expiries, 0, expiry - ttl - 1, 'LIMIT', 0, 100)) do
        redis.call('ZREM', index, expired)
        redis.call('ZREM', expiries, expired)
    end
elseif redis.call('ZREM', expiries, name) == 1 then
    redis.call('PERSIST', record)
    redis.call('PERSIST', log)
end
return 1
"""
)

READ = """
local head = redis.call('HMGET', KEYS[1], 'token', 'info', 'base')
if not head[1] then return {} end
local known = head[3] == ARGV[1]
local body = not known and redis.call('HGET', KEYS[1], 'body') or ''
return {head[1], head[2] or '', head[3] or '', body, redis.call('LRANGE', KEYS[2], known and ARGV[2] or 0, -1)}
"""

DELETE = (
    _PRELUDE
    + """
local found = redis.call('DEL', record, log)
redis.call('ZREM', index, ARGV[1])
redis.call('ZREM', expiries, ARGV[1])
return found
"""
)

LEASE = (
    _PRELUDE
    + """
if leased_to_other(ARGV[1]) then return 0 end
if redis.call('EXISTS', record) == 1 then
    redis.call('HSET', record, 'lessee', ARGV[1], 'leased_until', milliseconds() + ARGV[2])
end
return 1
"""
)
