package linstorsim

import (
	"slices"
	"strings"
)

// index holds objects by name, in any letter case, and lists them in order.
type index[T comparable] struct {
	byKey  map[string]T
	keys   []string
	sorted []T
}

func (x *index[T]) get(name string) T { return x.byKey[strings.ToLower(name)] }

// all returns a slice that later changes leave alone, so a caller may add and remove while it loops.
func (x *index[T]) all() []T {
	if x.sorted == nil {
		x.sorted = mapped(x.keys, func(key string) T { return x.byKey[key] })
	}
	return x.sorted
}

// named returns the objects with these names, in order, or all if there are no names.
func (x *index[T]) named(names []string) []T {
	if len(names) == 0 {
		return x.all()
	}
	keys := mapped(names, strings.ToLower)
	slices.Sort(keys)
	var found []T
	for _, key := range slices.Compact(keys) {
		if item, ok := x.byKey[key]; ok {
			found = append(found, item)
		}
	}
	return found
}

func (x *index[T]) put(name string, item T) {
	if x.byKey == nil {
		x.byKey = map[string]T{}
	}
	key := strings.ToLower(name)
	if i, found := slices.BinarySearch(x.keys, key); !found {
		x.keys = slices.Insert(x.keys, i, key)
	}
	x.byKey[key], x.sorted = item, nil
}

func (x *index[T]) remove(name string) {
	key := strings.ToLower(name)
	if i, found := slices.BinarySearch(x.keys, key); found {
		x.keys = slices.Delete(x.keys, i, i+1)
	}
	delete(x.byKey, key)
	x.sorted = nil
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func filtered[T any](items []T, keep func(T) bool) []T {
	var out []T
	for _, item := range items {
		if keep(item) {
			out = append(out, item)
		}
	}
	return out
}

func first[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// without returns a new slice, so a loop over the old one is not disturbed.
func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(other T) bool { return other == item })
}

func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// allows reports whether a name passes a filter, which everything does if the filter is empty.
func allows(filter []string, name string) bool {
	return len(filter) == 0 || containsName(filter, name)
}

func compareNames(a, b string) int {
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}
