package acceptance

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const shellTimeout = 3 * time.Minute

// shell runs lines on the nodes.
type shell struct {
	// command is NODE_SHELL.
	command string
	// dir is a folder on each node that outlasts a reset. Whatever runs in the background there ends when it goes.
	dir string
}

// run runs script on a node, with the values as $1, $2 and so on. It ends at the first command that fails.
func (s shell) run(ctx context.Context, node, script string, values ...string) (string, error) {
	var line strings.Builder
	line.WriteString("sh -ec " + quote("PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; dir="+quote(s.dir)+"\n"+script) + " sh")
	for _, value := range values {
		line.WriteString(" " + quote(value))
	}
	output, err := runCommand(ctx, s.command+` "$@"`, node, line.String())
	if err != nil {
		return output, fmt.Errorf("on %s: %w", node, err)
	}
	return output, nil
}

// runBeside is run with the functions in_net and in_satellite, which run a command in the satellite's network, and
// among its files too. Under Piraeus those are a container's, and elsewhere the host's own.
func (s shell) runBeside(ctx context.Context, node, script string, values ...string) (string, error) {
	// The brackets keep the pattern from matching this very line.
	const functions = `satellite=$(pgrep -of 'linstor[.]core[.]Satellite') || { echo 'no LINSTOR satellite runs here' >&2; exit 1; }
in_net() { nsenter -t "$satellite" -n "$@"; }
in_satellite() { nsenter -t "$satellite" -n -m "$@"; }
`
	return s.run(ctx, node, functions+script, values...)
}

// runCommand runs a user's command here, and returns its output.
func runCommand(ctx context.Context, command string, arguments ...string) (string, error) {
	ctx, cancel := within(ctx, shellTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", command, "sh"}, arguments...)...)
	// A second Ctrl-C must not reach the commands that clean up after the first.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// ssh may leave a shared connection behind that keeps the pipes open.
	cmd.WaitDelay = time.Second
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	default:
		return stdout.String(), fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
}

func quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
