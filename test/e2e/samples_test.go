package e2e

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
)

// foreignGroups are those of the samples that no API server in the lab can judge.
var foreignGroups = []string{"kustomize.config.k8s.io", "monitoring.coreos.com", "piraeus.io"}

var (
	yamlBlock = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```")
	hereDoc   = regexp.MustCompile(`(?ms)(?:-f|--filename) - +<<'?EOF'?\n(.*?)^ *EOF$`)
)

// sample is a Kubernetes object that users are shown.
type sample struct {
	File   string
	Object *unstructured.Unstructured
}

// findSamples returns those in README.md, docs and config.
func findSamples() []sample {
	GinkgoHelper()
	var samples []sample
	for _, root := range []string{"README.md", "docs", "config"} {
		Expect(fs.WalkDir(os.DirFS(checkout), root, func(file string, _ fs.DirEntry, err error) error {
			switch filepath.Ext(file) {
			case ".yaml":
				samples = append(samples, parseSamples(file, readFromCheckout(file))...)
			case ".md":
				page := readFromCheckout(file)
				for _, match := range append(yamlBlock.FindAllStringSubmatch(page, -1), hereDoc.FindAllStringSubmatch(page, -1)...) {
					samples = append(samples, parseSamples(file, match[1])...)
				}
			}
			return err
		})).To(Succeed())
	}
	return samples
}

func readFromCheckout(file string) string {
	GinkgoHelper()
	content, err := os.ReadFile(filepath.Join(checkout, file))
	Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// parseSamples takes a lone spec for part of an EvacuationPolicy, and passes over other YAML that has no kind.
func parseSamples(file, text string) []sample {
	GinkgoHelper()
	var samples []sample
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return samples
		}
		Expect(err).NotTo(HaveOccurred(), file)
		var parsed any
		Expect(yaml.UnmarshalStrict(document, &parsed)).To(Succeed(), "%s:\n%s", file, document)

		fields, _ := parsed.(map[string]any)
		object := &unstructured.Unstructured{Object: fields}
		if spec, isMap := fields["spec"].(map[string]any); isMap && len(fields) == 1 {
			object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("EvacuationPolicy"))
			object.SetName("part")
			if spec["clusterSelector"] == nil {
				spec["clusterSelector"] = map[string]any{}
			}
		}
		if object.GetKind() != "" && !slices.Contains(foreignGroups, object.GroupVersionKind().Group) {
			samples = append(samples, sample{File: file, Object: object})
		}
	}
}
