package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

const heading = `# API reference

<!-- Written by "make generate" from config/crd/bases. To change it, edit the comments in api/. -->

These kinds live in the management cluster, in the namespace of their Cluster. ` + "`kubectl explain`" + ` shows the same text.
`

func render(crds []apiextensionsv1.CustomResourceDefinition) string {
	var page strings.Builder
	page.WriteString(heading)
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			root, kind := version.Schema.OpenAPIV3Schema, crd.Spec.Names.Kind
			fmt.Fprintf(&page, "\n## %s\n\n`apiVersion: %s/%s`\n\n%s\n", kind, crd.Spec.Group, version.Name, root.Description)
			for _, part := range []string{"spec", "status"} {
				writeObject(&page, kind, part, root.Properties[part])
			}
		}
	}
	return page.String()
}

// writeObject writes a table of an object's fields, and then one for each object within it.
func writeObject(page *strings.Builder, kind, path string, object schema) {
	if len(object.Properties) == 0 || standardType(object) != "" {
		return
	}
	fmt.Fprintf(page, "\n### %s `%s`\n\n| Field | Type | Default | Description |\n|---|---|---|---|\n", kind, path)
	names := slices.Sorted(maps.Keys(object.Properties))
	for _, name := range names {
		field, fallback := object.Properties[name], ""
		switch {
		case field.Default != nil:
			fallback = code(*field.Default)
		case slices.Contains(object.Required, name):
			fallback = "required"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", name, typeOf(field), fallback, describe(field))
	}
	for _, name := range names {
		if field := object.Properties[name]; field.Items != nil {
			writeObject(page, kind, path+"."+name+"[]", *field.Items.Schema)
		} else {
			writeObject(page, kind, path+"."+name, field)
		}
	}
}

// standardType names the Kubernetes types that need no table here. A CRD keeps only their fields.
func standardType(object schema) string {
	if _, found := object.Properties["matchExpressions"]; found {
		return "LabelSelector"
	}
	if _, found := object.Properties["lastTransitionTime"]; found {
		return "Condition"
	}
	return ""
}

func typeOf(field schema) string {
	switch standard := standardType(field); {
	case standard != "":
		return standard
	case field.XIntOrString:
		return "integer or string"
	case field.Items != nil:
		return "list of " + typeOf(*field.Items.Schema)
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(*field.AdditionalProperties.Schema)
	case field.Format == "date-time":
		return "time"
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, code(value))
		}
		return strings.Join(values, ", ")
	default:
		return field.Type
	}
}

// describe returns a field's comment and its limits, fit for one cell of a table.
func describe(field schema) string {
	words := strings.Fields(field.Description)
	if field.Minimum != nil {
		words = append(words, fmt.Sprintf("At least %.0f.", *field.Minimum))
	}
	if field.Maximum != nil {
		words = append(words, fmt.Sprintf("At most %.0f.", *field.Maximum))
	}
	if field.MaxLength != nil {
		words = append(words, fmt.Sprintf("At most %d characters.", *field.MaxLength))
	}
	for _, rule := range field.XValidations {
		if rule.Message != "" {
			words = append(words, "Rule: "+rule.Message+".")
		}
	}
	return strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(strings.Join(words, " "))
}

func code(value apiextensionsv1.JSON) string {
	return "`" + strings.Trim(string(value.Raw), `"`) + "`"
}
