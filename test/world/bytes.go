package world

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Bytes is a size, written in a world file as a Kubernetes quantity such as 10Gi.
type Bytes int64

// Units of size.
const (
	Ki Bytes = 1 << (10 * (iota + 1))
	Mi
	Gi
	Ti
)

// Quantity returns the size as Kubernetes writes it.
func (b Bytes) Quantity() resource.Quantity {
	return *resource.NewQuantity(int64(b), resource.BinarySI)
}

func (b Bytes) String() string {
	return new(b.Quantity()).String()
}

// MarshalJSON writes the size as a quantity.
func (b Bytes) MarshalJSON() ([]byte, error) {
	return json.Marshal(b.String())
}

// UnmarshalJSON reads a quantity, with or without a space before its unit.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	words := strings.Fields(strings.Trim(string(data), `"`))
	if len(words) == 2 && strings.Trim(words[1], "KMGTPEki") == "" {
		words = []string{words[0] + words[1]}
	}
	text := strings.Join(words, " ")
	quantity, err := resource.ParseQuantity(text)
	// To Kubernetes 500m is half a byte, which nobody means.
	if err != nil || strings.HasSuffix(text, "m") {
		return fmt.Errorf("%q is not a size such as 512Mi or 10Gi", text)
	}
	if quantity.CmpInt64(math.MaxInt64>>10) > 0 {
		return fmt.Errorf("%s is too large", text)
	}
	*b = Bytes(quantity.Value())
	return nil
}
