package health

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/text"
)

const (
	maxObjects = 500
	// pageSize bounds the memory, since one object may have a megabyte.
	pageSize = 25
	// maxCost is for one object, and is what Kubernetes allows one validation rule.
	maxCost = 1_000_000
)

type objectCheck struct {
	*v1alpha1.ObjectCheck
	kind     schema.GroupVersionKind
	selector labels.Selector
	program  cel.Program
}

func compileObjects(spec *v1alpha1.ObjectCheck) (check, error) {
	version, err := schema.ParseGroupVersion(strings.TrimSpace(spec.APIVersion))
	if err != nil {
		return nil, fmt.Errorf("objects.apiVersion: %w", err)
	}
	c := objectCheck{ObjectCheck: spec, kind: version.WithKind(strings.TrimSpace(spec.Kind))}
	if c.kind.Group == "" && strings.HasPrefix(strings.ToLower(c.kind.Kind), "secret") {
		return nil, errors.New("objects.kind: a gate reads no Secrets")
	}
	if c.selector, err = labels.Parse(spec.Selector); err != nil {
		return nil, fmt.Errorf("objects.selector: %w", err)
	}
	if c.program, err = compileExpression(spec.Expression); err != nil {
		return nil, fmt.Errorf("objects.expression: %w", err)
	}
	return c.run, nil
}

func compileExpression(expression string) (cel.Program, error) {
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if found := issues.Errors(); len(found) > 0 {
		cause := strings.Replace(found[0].Message, " (in container '')", "; a field of the object begins with self, as in self.status", 1)
		return nil, fmt.Errorf("line %d, column %d: %s", found[0].Location.Line(), found[0].Location.Column()+1, text.Line(cause, 200))
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it must be true or false, and is of type %s", result)
	}
	return env.Program(checked, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
}

// run takes no objects for an error, since a mistyped name would otherwise pass for good.
func (c objectCheck) run(ctx context.Context, cluster Cluster) (string, error) {
	var failing []string
	chosen := 0
	for next, more := "", true; more; more = next != "" {
		page, err := c.list(ctx, cluster.Kube, next)
		if err != nil {
			return "", err
		}
		if chosen, next = chosen+len(page.Items), page.GetContinue(); chosen > maxObjects {
			return "", fmt.Errorf("it chooses more than %d objects", maxObjects)
		}
		for i := range page.Items {
			name := strings.TrimPrefix(client.ObjectKeyFromObject(&page.Items[i]).String(), "/")
			switch value, _, err := c.program.ContextEval(ctx, map[string]any{"self": page.Items[i].Object}); {
			case err != nil:
				return "", fmt.Errorf("for %s %s, %s", c.kind.Kind, name, c.explain(err))
			case value == types.False:
				failing = append(failing, name)
			case value != types.True:
				return "", fmt.Errorf("for %s %s, the expression is neither true nor false", c.kind.Kind, name)
			}
		}
	}
	switch {
	case chosen == 0:
		return "", fmt.Errorf("it chooses no %s by its namespace, name and selector", c.kind.Kind)
	case len(failing) > 0:
		return fmt.Sprintf("its expression is false for %s %s", c.kind.Kind, text.List(failing)), nil
	}
	return "", nil
}

func (c objectCheck) list(ctx context.Context, kube client.Reader, next string) (*unstructured.UnstructuredList, error) {
	page := &unstructured.UnstructuredList{}
	page.SetGroupVersionKind(c.kind.GroupVersion().WithKind(c.kind.Kind + "List"))
	options := []client.ListOption{client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: c.selector}, client.Limit(pageSize), client.Continue(next)}
	if name := strings.TrimSpace(c.Name); name != "" {
		options = append(options, client.MatchingFields{"metadata.name": name})
	}
	switch err := kube.List(ctx, page, options...); {
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("the cluster has no kind %q in %q; write both as in a manifest, such as StatefulSet and apps/v1", c.kind.Kind, c.kind.GroupVersion())
	case err != nil:
		return nil, fmt.Errorf("listing the objects: %s", text.Line(err.Error(), 300))
	}
	return page, nil
}

// explain passes on no value from the object, which CEL's own errors can quote.
func (c objectCheck) explain(err error) string {
	switch key, missing := strings.CutPrefix(err.Error(), "no such key: "); {
	case missing && strings.Contains(c.Expression, "."+key):
		return "the field " + key + " is not set"
	case strings.Contains(err.Error(), "cost limit exceeded"):
		return "the expression takes too many steps"
	}
	return "the expression has failed; check its fields and their types"
}
