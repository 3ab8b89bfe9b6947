package main

import (
	"context"
	"fmt"

	"github.com/parley/parley/messages"
)

type postCommand struct {
	Service  string            `arg:"" help:"The service that gets the message."`
	Message  messageFlags      `embed:""`
	As       callerName        `default:"cli" placeholder:"NAME" help:"The sender's name (default: cli)."`
	Group    string            `placeholder:"GROUP" help:"The service's group that the message joins (default: a new one)."`
	Contract string            `placeholder:"CONTRACT" help:"Default: the service's first."`
	Delay    messages.Duration `placeholder:"DURATION" help:"Hold the message back this long."`
	Request  idFlag            `embed:""`
}

func (*postCommand) Help() string {
	return `Example:

  parley post orders '{"sku":"a"}' --group customer-7
  parley post orders - --id order-1042 < order.json`
}

func (c *postCommand) Run(ctx context.Context, g *globals) error {
	post, err := c.Message.fill(ctx, messages.Op{Kind: messages.OpPost, To: c.Service, ToGroup: c.Group, Contract: c.Contract, Delay: c.Delay})
	if err != nil {
		return err
	}
	reply, err := c.Request.commit(ctx, g, c.As, post)
	if err != nil {
		return err
	}
	return show(g, reply, fmt.Sprintf("Posted to %s as dialog %s at position %d.", c.Service, reply.Results[0].Dialog, reply.Position))
}
