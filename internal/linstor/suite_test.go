package linstor_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestLinstor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Linstor")
}
