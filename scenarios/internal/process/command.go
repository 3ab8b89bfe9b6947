package process

import (
	"os"
	"os/exec"
)

// Command returns a parley command for this server, which the end of the test kills. It has none of the developer's
// own settings.
func (s *Server) Command(arguments ...string) *exec.Cmd {
	command := exec.CommandContext(s.tb.Context(), s.config.Binary, arguments...)
	command.Env = []string{"NATS_URL=" + s.URL(), "XDG_CONFIG_HOME=" + s.dir, "PATH=" + os.Getenv("PATH")}
	return command
}
