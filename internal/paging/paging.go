// Package paging reads long lists from an API server.
package paging

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// Each lists a page at a time, so that memory goes only to the objects that visit keeps. The pages are one consistent snapshot.
func Each[T client.Object](ctx context.Context, kube client.Reader, kind client.ObjectList, visit func(T), options ...client.ListOption) error {
	for next := ""; ; {
		page, _ := kind.DeepCopyObject().(client.ObjectList)
		if err := kube.List(ctx, page, append(options, client.Limit(pageSize), client.Continue(next))...); err != nil {
			return err
		}
		// Each item is copied out of its page, which one kept item would otherwise keep whole.
		err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, ok := item.(T)
			if !ok {
				return fmt.Errorf("a %T holds a %T", page, item)
			}
			object.SetManagedFields(nil)
			visit(object)
			return nil
		})
		if next = page.GetContinue(); err != nil || next == "" {
			return err
		}
	}
}
