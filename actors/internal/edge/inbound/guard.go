package inbound

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"

	"github.com/parley/parley/messages"
)

// Guard runs what handles a user's bytes outside the core, and turns a panic into a refusal, so
// that one message cannot end the process.
func Guard(logger *slog.Logger, handle func() *messages.Error) (refusal *messages.Error) {
	defer func() {
		reason := recover()
		if reason == nil {
			return
		}
		// Any other value than the runtime's own error could quote a body.
		cause := fmt.Sprintf("a panic of type %T", reason)
		if fault, ok := reason.(runtime.Error); ok {
			cause = fault.Error()
		}
		cmp.Or(logger, slog.Default()).Error("a message could not be handled",
			"error", cause, "stack", string(debug.Stack()))
		refusal = messages.Internal.Errorf("the broker failed on this message; its log has the cause")
	}()
	return handle()
}
