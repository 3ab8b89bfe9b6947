package gateway

import "context"

// EraseSpool returns when no file of the spool holds a post that came before the call.
func (g *Gateway) EraseSpool(ctx context.Context) error {
	g.backlog.spool.StartFile()
	return g.CatchUp(ctx)
}
