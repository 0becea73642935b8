package ledger

import (
	"crypto/sha256"
	"fmt"
)

// LeaseName names the Lease of a manager with these flags. Managers that split a fleet get one each.
// It must not change between releases, or the old and the new manager would both lead during an upgrade.
func LeaseName(namespace, watchFilter string) string {
	const name = "decant-manager"
	if namespace == "" && watchFilter == "" {
		return name
	}
	sum := sha256.Sum256([]byte(namespace + "/" + watchFilter))
	return fmt.Sprintf("%s-%x", name, sum[:4])
}
