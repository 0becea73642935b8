package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/decant-project/decant/test/lab/filelock"
)

// Files in a lab's folder.
const (
	infoFile    = "lab.json"
	lockFile    = "lab.lock"
	controlFile = "lab.control"
)

// Info is the content of lab.json, which exists from when the world is ready until the lab stops.
type Info struct {
	ManagementKubeconfig string `json:"managementKubeconfig"`
	WorkloadKubeconfig   string `json:"workloadKubeconfig"`
	LinstorURL           string `json:"linstorURL"`
	// Kubectl is a path.
	Kubectl string `json:"kubectl"`
	// ManagerCommand runs decant under its shipped RBAC. Several can run at once; one leads.
	ManagerCommand []string `json:"managerCommand"`
}

// claimDir keeps other labs out of the folder, and removes what a lab that was killed has published there.
func (l *Lab) claimDir() error {
	if err := os.MkdirAll(l.Dir, 0o755); err != nil {
		return fmt.Errorf("making the lab's folder: %w", err)
	}
	lock, err := filelock.TryLock(filepath.Join(l.Dir, lockFile))
	if errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("another lab is running in %s; stop it, or choose another DIR", l.Dir)
	}
	if err != nil {
		return err
	}
	l.onStop(lock.Close)
	return l.unpublish()
}

// publish opens the lab to commands, and says that it is ready.
func (l *Lab) publish() error {
	l.onStop(l.unpublish)
	controlURL, err := l.serveCommands()
	if err != nil {
		return err
	}
	if err := writeWhole(filepath.Join(l.Dir, controlFile), []byte(controlURL)); err != nil {
		return err
	}
	info, err := json.MarshalIndent(l.Info, "", "  ")
	if err != nil {
		return err
	}
	return writeWhole(filepath.Join(l.Dir, infoFile), append(info, '\n'))
}

func (l *Lab) unpublish() error {
	for _, name := range []string{infoFile, controlFile} {
		if err := os.Remove(filepath.Join(l.Dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// writeWhole writes a file that is never seen half written.
func writeWhole(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// findControlURL returns where the lab that runs in dir takes commands.
func findControlURL(dir string) (string, error) {
	notRunning := fmt.Errorf("no lab is running in %s; start one with `make lab DIR=%s`", dir, dir)
	path := filepath.Join(dir, lockFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", notRunning
	}
	// Only the lock tells a running lab from what a killed one has left, whose port may be somebody else's by now.
	lock, err := filelock.TryLock(path)
	if err == nil {
		return "", errors.Join(notRunning, lock.Close())
	}
	if !errors.Is(err, filelock.ErrHeld) {
		return "", err
	}
	url, err := os.ReadFile(filepath.Join(dir, controlFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the lab in %s is starting or stopping; it takes commands while %s exists", dir, infoFile)
	}
	return string(url), err
}
