// Command kubectl-decant is the kubectl plugin: it previews, watches and steers decant's removals.
package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/cli"
	"github.com/decant-project/decant/internal/cli/app"
)

// version is set by a release, with -ldflags "-X main.version=...".
var version string

func main() {
	// The libraries would log what servers tell them straight to the terminal.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())

	args := os.Args[1:]
	// kubectl asks a program of this name for a plugin's completions.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	code := cli.Run(ctx, args, app.Env{
		Version: cmp.Or(version, builtVersion()),
		In:      os.Stdin, Out: os.Stdout, Err: os.Stderr,
		Interactive:  term.IsTerminal(int(os.Stdin.Fd())),
		TerminalSize: terminalSize,
		Getenv:       os.Getenv,
		Clock:        clock.RealClock{},
		Servers:      app.NewKubeconfigServers(),
	})
	stop()
	os.Exit(code)
}

func builtVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "unknown"
}

func terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return 0, 0
	}
	return width, height
}
