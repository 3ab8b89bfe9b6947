package main

import (
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"
)

// ingress keeps a connection for each caller. The default client keeps two.
var ingress = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}

// restateWarmUp is needed since Restate takes longer than the others to reach its pace.
const restateWarmUp = 3 * time.Second

func deploy(service restate.ServiceDefinition) {
	s := server.NewRestate().WithLogger(slog.DiscardHandler, true).Bind(service)
	go func() { check(s.Start(ctx, *listen)) }()
	time.Sleep(500 * time.Millisecond)
	post("http://"+*admin+"/deployments", `{"uri":"http://`+*listen+`","force":true}`)
	time.Sleep(time.Second)
}

func post(url, text string) {
	r, err := ingress.Post(url, "application/json", strings.NewReader(text))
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
	deploy(restate.NewObject("Group").Handler("turn", restate.NewObjectHandler(turn)))
	var serves sync.WaitGroup
	for i := range *dialogs {
		serves.Go(func() { post("http://"+*address+"/Group/"+strconv.Itoa(2*i)+"/turn/send", string(newBody())) })
	}
	serves.Wait()
	time.Sleep(restateWarmUp)
}

func restateWorkflows() {
	run := func(c restate.WorkflowContext, _ map[string]string) (total int, err error) {
		for step := range workflowSteps {
			addOne := func(restate.RunContext) (int, error) { return total + 1, nil }
			total, err = restate.Run(c, addOne, restate.WithName("step-"+strconv.Itoa(step)))
			if err != nil {
				return 0, err
			}
		}
		return total, nil
	}
	deploy(restate.NewWorkflow("Flow").Handler("run", restate.NewWorkflowHandler(run)))
	inputs := newBodies(*callers)
	each(func(caller int) int {
		name := strconv.FormatUint(rand.Uint64(), 36)
		post("http://"+*address+"/Flow/"+name+"/run", string(refill(inputs[caller])))
		return 1
	})
	time.Sleep(restateWarmUp)
}
