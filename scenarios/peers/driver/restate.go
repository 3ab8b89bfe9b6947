package main

import (
	"io"
	"log"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"
)

func post(url, text string) {
	r, err := http.Post(url, "application/json", strings.NewReader(text))
	check(err)
	said := must(io.ReadAll(r.Body))
	check(r.Body.Close())
	if r.StatusCode > 299 {
		log.Fatalf("%s: %s", url, said)
	}
}

func restateTurns() {
	turn := func(c restate.ObjectContext, m map[string]string) (restate.Void, error) {
		state, err := restate.Get[int](c, "n")
		if err != nil {
			return restate.Void{}, err
		}
		restate.Set(c, "n", state+1)
		restate.ObjectSend(c, "Group", strconv.Itoa(must(strconv.Atoi(restate.Key(c)))^1), "turn").Send(m)
		done.Add(1)
		return restate.Void{}, nil
	}
	s := server.NewRestate().WithLogger(slog.DiscardHandler, true).
		Bind(restate.NewObject("Group").Handler("turn", restate.NewObjectHandler(turn)))
	go func() { check(s.Start(ctx, *listen)) }()
	time.Sleep(500 * time.Millisecond)
	post("http://"+*admin+"/deployments", `{"uri":"http://`+*listen+`","force":true}`)
	time.Sleep(time.Second)
	var serves sync.WaitGroup
	for i := range *dialogs {
		serves.Go(func() { post("http://"+*address+"/Group/"+strconv.Itoa(2*i)+"/turn/send", string(newBody())) })
	}
	serves.Wait()
	// Restate takes longer than the others to reach its pace.
	time.Sleep(3 * time.Second)
}
