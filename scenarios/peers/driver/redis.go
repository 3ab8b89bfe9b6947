package main

import (
	"strconv"

	"github.com/redis/rueidis"
)

func redis() rueidis.Client {
	c := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{*address}, DisableCache: true}))
	check(c.Do(ctx, c.B().Flushall().Build()).Error())
	return c
}

// One call commits the held group, if any, and locks the next ready one.
var commitAndNext = rueidis.NewLuaScript(`
local held, peer, token = ARGV[1], ARGV[2], ARGV[5]
if held ~= '' then
  if redis.call('HGET', 'locks', held) ~= token then return redis.error_reply('lock lost') end
  redis.call('LPOP', 'q'..held)
  redis.call('SET', 's'..held, ARGV[3])
  redis.call('HDEL', 'locks', held)
  redis.call('ZREM', 'leases', held)
  if redis.call('LLEN', 'q'..held) > 0 then redis.call('RPUSH', 'ready', held) end
  if redis.call('RPUSH', 'q'..peer, ARGV[4]) == 1 then redis.call('RPUSH', 'ready', peer) end
end
local g = redis.call('LPOP', 'ready')
if not g then return {} end
redis.call('HSET', 'locks', g, token)
redis.call('ZADD', 'leases', redis.call('TIME')[1] + 30, g)
return {g, redis.call('GET', 's'..g) or '0', redis.call('LINDEX', 'q'..g, 0)}`)

func redisTurns() {
	c := redis()
	for i := range *dialogs {
		g := strconv.Itoa(2 * i)
		body := string(newBody())
		enqueue := c.B().Rpush().Key("q" + g).Element(body).Build()
		markReady := c.B().Rpush().Key("ready").Element(g).Build()
		for _, result := range c.DoMulti(ctx, enqueue, markReady) {
			check(result.Error())
		}
	}
	held := make([][]string, *callers)
	each(func(i int) int {
		args, finished := []string{"", "", "", "", strconv.Itoa(i)}, 0
		if h := held[i]; len(h) > 0 {
			args[0], args[1] = h[0], strconv.Itoa(must(strconv.Atoi(h[0]))^1)
			args[2], args[3], finished = strconv.Itoa(must(strconv.Atoi(h[1]))+1), h[2], 1
		}
		held[i] = must(commitAndNext.Exec(ctx, c, nil, args).AsStrSlice())
		return finished
	})
}

func redisState() {
	c := redis()
	eachWrites(func(key string, value []byte) {
		check(c.Do(ctx, c.B().Set().Key(key).Value(rueidis.BinaryString(value)).ExSeconds(3600).Build()).Error())
	})
}
