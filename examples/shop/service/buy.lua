-- Takes one voucher for one buyer, and queues the order.
-- KEYS     stock, buyers, orders
-- ARGV     order id, voucher, user
-- Replies  { ordered, order id } | { already, the earlier order's id } | { sold-out }
local stock, buyers, orders = KEYS[1], KEYS[2], KEYS[3]
local order, voucher, user = ARGV[1], ARGV[2], ARGV[3]

local earlier = redis.call("HGET", buyers, user)
if earlier then return { "already", earlier } end
if tonumber(redis.call("GET", stock) or 0) <= 0 then return { "sold-out" } end
redis.call("DECR", stock)
redis.call("HSET", buyers, user, order)
redis.call("XADD", orders, "*", "id", order, "voucher", voucher, "user", user)
return { "ordered", order }
