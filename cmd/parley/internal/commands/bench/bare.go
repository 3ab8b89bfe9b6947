package bench

import (
	"context"
	"fmt"

	"github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
)

// The bare client is what a program in any language would be: NATS, a JSON library, and the fields
// of the protocol that it needs. So it shares no type with the Go client.
type (
	bareBatch struct {
		Requests []bareRequest `json:"requests"`
	}
	bareRequest struct {
		Commit bareCommit `json:"commit"`
	}
	bareCommit struct {
		Tx    string   `json:"tx"`
		Ops   []bareOp `json:"ops"`
		Next  struct{} `json:"next"`
		Quiet bool     `json:"quiet"`
	}
	bareOp struct {
		Op     string          `json:"op"`
		Value  int             `json:"value,omitempty"`
		Handle string          `json:"handle,omitempty"`
		Body   json.RawMessage `json:"body,omitempty"`
	}
	bareReceive struct {
		Groups int    `json:"groups"`
		Wait   string `json:"wait"`
	}
	bareReply struct {
		Error      json.RawMessage `json:"error"`
		Deliveries []bareDelivery  `json:"deliveries"`
		Replies    []bareReply     `json:"replies"`
	}
	bareDelivery struct {
		Tx       string `json:"tx"`
		State    int    `json:"state"`
		Messages []struct {
			Handle string          `json:"handle"`
			Body   json.RawMessage `json:"body"`
		} `json:"messages"`
	}
)

func (c *benchCommand) bareTurns(ctx context.Context, conn *nats.Conn, m *meter) error {
	if err := c.beginDialogs(ctx, conn); err != nil {
		return err
	}
	return m.each(ctx, func() func(context.Context) (int, error) {
		var held []bareDelivery
		return func(ctx context.Context) (finished int, err error) {
			finished = len(held)
			if finished == 0 {
				held, err = askBare(ctx, conn, "receive", bareReceive{Groups: c.Batch, Wait: "1s"})
			} else {
				held, err = askBare(ctx, conn, "batch", bounceBare(held))
			}
			return finished, err
		}
	})
}

func bounceBare(held []bareDelivery) bareBatch {
	requests := make([]bareRequest, len(held))
	for i, delivery := range held {
		ball := delivery.Messages[0]
		requests[i].Commit = bareCommit{Tx: delivery.Tx, Quiet: true, Ops: []bareOp{
			{Op: "set_state", Value: delivery.State + 1},
			{Op: "send", Handle: ball.Handle, Body: ball.Body},
		}}
	}
	return bareBatch{requests}
}

// askBare returns all the deliveries in the reply to a request.
func askBare[Request bareReceive | bareBatch](
	ctx context.Context, conn *nats.Conn, verb string, request Request,
) ([]bareDelivery, error) {
	payload, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	answer, err := conn.RequestWithContext(ctx, "parley.main.api."+verb+"."+benchService, payload)
	if err != nil {
		return nil, err
	}
	var whole bareReply
	if err := json.Unmarshal(answer.Data, &whole); err != nil {
		return nil, err
	}
	deliveries := make([]bareDelivery, 0, len(whole.Replies))
	for _, reply := range append(whole.Replies, whole) {
		if reply.Error != nil {
			return nil, fmt.Errorf("%s was refused: %s", verb, reply.Error)
		}
		deliveries = append(deliveries, reply.Deliveries...)
	}
	return deliveries, nil
}
