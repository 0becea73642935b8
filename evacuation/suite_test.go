package evacuation

import (
	"testing"

	"github.com/onsi/ginkgo/v2" // not dot-imported: it has a Report too
	. "github.com/onsi/gomega"
)

func TestEvacuation(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Evacuation")
}
