package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// These are as in scenarios/capacity.
const (
	smallBacklog  = 10_000
	sampleSpan    = 3 * time.Second
	postsAtOnce   = 500
	mostGroups    = 100_000
	postBodyBytes = 256
)

// postgresBacklog fills and drains a small backlog for a while, and then one of -n posts, whose drain
// stops after -t seconds. It prints a row of Markdown for each.
func postgresBacklog() {
	db := postgres()
	must(db.Exec(ctx, fmt.Sprintf(`drop table if exists grp, msg;
		create table grp(id int primary key, state bigint not null) with (fillfactor=50);
		create table msg(id bigserial primary key, grp int not null, body bytea not null);
		insert into grp select g, 0 from generate_series(0, %d) g; analyze`, mostGroups-1)))
	fmt.Println("| Posts | Fill, per second | Drain, per second | Drained | Tables, MiB | With the log, MiB |")
	fmt.Println("|--:|--:|--:|--:|--:|--:|")

	var filling, draining time.Duration
	count := 0
	for began := time.Now(); time.Since(began) < sampleSpan; count += smallBacklog {
		filling += fillPosts(db, smallBacklog)
		_, took := drainPosts(db, smallBacklog, time.Hour)
		draining += took
	}
	fmt.Printf("| %d | %.0f | %.0f | | | |\n", smallBacklog, rate(count, filling), rate(count, draining))

	must(db.Exec(ctx, "truncate msg"))
	filling = fillPosts(db, *dialogs)
	var tableMiB, logMiB int
	check(db.QueryRow(ctx, `select (pg_total_relation_size('msg') + pg_total_relation_size('grp')) >> 20,
		(select sum(size)::bigint >> 20 from pg_ls_waldir())`).Scan(&tableMiB, &logMiB))
	count, draining = drainPosts(db, *dialogs, time.Duration(*seconds*float64(time.Second)))
	fmt.Printf("| %d | %.0f | %.0f | %d | %d | %d |\n",
		*dialogs, rate(*dialogs, filling), rate(count, draining), count, tableMiB, tableMiB+logMiB)
}

func rate(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }

// untilDone runs step on every caller until it returns false there, and returns how long that took.
func untilDone(step func() bool) time.Duration {
	began := time.Now()
	var running sync.WaitGroup
	for range *callers {
		running.Go(func() {
			for goOn := true; goOn; {
				goOn = step()
			}
		})
	}
	running.Wait()
	return time.Since(began)
}

func fillPosts(db *pgxpool.Pool, posts int) time.Duration {
	groupCount := min(mostGroups, posts/10)
	var next atomic.Int64
	return untilDone(func() bool {
		first := int(next.Add(postsAtOnce)) - postsAtOnce
		if first >= posts {
			return false
		}
		count := min(postsAtOnce, posts-first)
		random := make([]byte, count*postBodyBytes)
		must(rand.Read(random))
		groups := make([]int32, count)
		bodies := make([][]byte, count)
		for i := range count {
			groups[i] = int32((first + i) % groupCount)
			bodies[i] = random[i*postBodyBytes:][:postBodyBytes]
		}
		must(db.Exec(ctx, "insert into msg(grp, body) select * from unnest($1::int[], $2::bytea[])", groups, bodies))
		return true
	})
}

// drainPosts returns how many posts it consumed within the limit, and checks that the rest are there.
func drainPosts(db *pgxpool.Pool, posts int, limit time.Duration) (count int, took time.Duration) {
	var drained atomic.Int64
	deadline := time.Now().Add(limit)
	took = untilDone(func() bool {
		return int(drained.Add(consumePosts(db))) < posts && time.Now().Before(deadline)
	})
	count = int(drained.Load())
	var left int
	check(db.QueryRow(ctx, "select count(*) from msg").Scan(&left))
	if count+left != posts {
		log.Fatalf("of %d posts, %d were drained and %d are left", posts, count, left)
	}
	return count, took
}

// consumePosts reads and deletes the oldest posts, under their groups' locks.
func consumePosts(db *pgxpool.Pool) int64 {
	conn := must(db.Acquire(ctx))
	defer conn.Release()
	taken := takeMessages(conn)
	finish := &pgx.Batch{}
	finish.Queue("delete from msg where id = any($1)", taken.ids)
	finish.Queue("commit")
	check(conn.SendBatch(ctx, finish).Close())
	return int64(len(taken.ids))
}
