package acceptance

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestAcceptance(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Acceptance harness")
}

// localShell is a NODE_SHELL for which every node is this machine.
const localShell = `here() { sh -c "$2"; }; here`

// readConfig reads a set of variables that is right, but for the changes, which are pairs of a name and a value.
func readConfig(changes ...string) (Config, error) {
	variables := map[string]string{"LINSTOR_URL": "http://linstor.invalid:3370/", "NODE_SHELL": "false", "NODES": "n1 n2, n3,n4"}
	for i := 0; i < len(changes); i += 2 {
		variables[changes[i]] = changes[i+1]
	}
	return ReadConfig(func(name string) string { return variables[name] })
}
