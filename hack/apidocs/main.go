// Command apidocs writes the API reference, in Markdown, from the CRD files that it is given.
package main

import (
	"errors"
	"fmt"
	"os"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "apidocs:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) < 2 {
		return errors.New("usage: apidocs PAGE CRD [CRD...]")
	}
	var crds []apiextensionsv1.CustomResourceDefinition
	for _, path := range arguments[1:] {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.UnmarshalStrict(content, &crd); err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		crds = append(crds, crd)
	}
	return os.WriteFile(arguments[0], []byte(render(crds)), 0o644)
}
