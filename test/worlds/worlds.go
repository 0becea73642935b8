// Package worlds holds the world files that ship with the project.
package worlds

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/decant-project/decant/test/world"
)

//go:embed *.yaml
var files embed.FS

// Names lists the worlds, sorted.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml") // Only a malformed pattern fails.
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// Load returns a fresh copy of the named world, such as "demo".
func Load(name string) (*world.World, error) {
	data, err := files.ReadFile(name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("no world named %q; there are %s", name, strings.Join(Names(), ", "))
	}
	return world.Parse(data)
}
