// Package kube is an in-memory Kubernetes API server for the rig.
//
// It keeps typed objects and never serialises them, which makes it far faster than
// controller-runtime's fake client. It has the behaviour that controllers depend on: resource versions, UIDs,
// finalizers, graceful pod deletion, preconditions, status and eviction. It validates only annotations and
// conditions, and has no defaulting, garbage collection or field ownership.
package kube

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Store holds the objects of one API server. It is not safe for concurrent use.
//
// A stored object is never changed, only replaced, and so is the list that holds it. That is why All, Lookup,
// observers and snapshots can share objects without copying them. Their callers must not change what they get.
type Store struct {
	name      string
	scheme    *runtime.Scheme
	clock     clock.PassiveClock
	tables    map[schema.GroupVersionKind]*table
	kinds     map[reflect.Type]schema.GroupVersionKind
	revision  int64
	created   int
	generated map[string]int
	observers []Observer
	reading   *Inputs

	withheld        map[string]bool
	evictionWebhook func(*corev1.Pod) error
}

// Observer is told of each change as it happens. Before is nil for a creation, and after is nil for a removal.
type Observer func(before, after client.Object)

// table holds the objects of one kind, sorted by namespace and name.
type table struct {
	objects  []client.Object
	revision int64
}

// NewStore returns an empty store. Its name goes into UIDs, so that two stores never issue the same one.
// Kinds that the scheme lacks are kept as unstructured objects.
func NewStore(name string, scheme *runtime.Scheme, clock clock.PassiveClock) *Store {
	return &Store{
		name:      name,
		scheme:    scheme,
		clock:     clock,
		tables:    map[schema.GroupVersionKind]*table{},
		kinds:     map[reflect.Type]schema.GroupVersionKind{},
		generated: map[string]int{},
		withheld:  map[string]bool{},
	}
}

// Observe registers an observer. It must not write to the store.
func (s *Store) Observe(observer Observer) {
	s.observers = append(s.observers, observer)
}

// Serve says whether an API group's CRDs are installed. Without them, clients find no match for its kinds.
func (s *Store) Serve(group string, served bool) {
	s.withheld[group] = !served
}

func (s *Store) checkServed(kind schema.GroupVersionKind) error {
	if s.withheld[kind.Group] {
		return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	return nil
}

// Revision counts the changes so far.
func (s *Store) Revision() int64 {
	return s.revision
}

// Snapshot returns a reader that goes on showing the store as it is now, like a cache that has stopped following.
func (s *Store) Snapshot() client.Reader {
	frozen := make(map[schema.GroupVersionKind][]client.Object, len(s.tables))
	for kind, table := range s.tables {
		frozen[kind] = table.objects
	}
	return reader{store: s, list: func(kind schema.GroupVersionKind) []client.Object { return frozen[kind] }}
}

// Objects returns every stored object, ordered by kind, namespace and name.
func (s *Store) Objects() []client.Object {
	kinds := slices.SortedFunc(maps.Keys(s.tables), func(a, b schema.GroupVersionKind) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group))
	})
	var objects []client.Object
	for _, kind := range kinds {
		objects = append(objects, s.tables[kind].objects...)
	}
	return objects
}

// Kind returns the kind of an object or list. Using a type that the scheme lacks is a bug, so it panics.
func (s *Store) Kind(obj runtime.Object) schema.GroupVersionKind {
	if isGeneric(obj) {
		return obj.GetObjectKind().GroupVersionKind()
	}
	goType := reflect.TypeOf(obj)
	kind, known := s.kinds[goType]
	if !known {
		var err error
		if kind, err = apiutil.GVKForObject(reflect.New(goType.Elem()).Interface().(runtime.Object), s.scheme); err != nil {
			panic(fmt.Sprintf("store %s: %v", s.name, err))
		}
		s.kinds[goType] = kind
	}
	return kind
}

// All returns the stored objects of type T, ordered by namespace and name.
func All[T client.Object](s *Store) []T {
	var none T
	table := s.list(s.Kind(none))
	objects := make([]T, len(table))
	for i, obj := range table {
		objects[i] = obj.(T)
	}
	return objects
}

// Lookup returns the stored object of type T with that name, or nil.
func Lookup[T client.Object](s *Store, namespace, name string) T {
	var none T
	if obj := s.Find(s.Kind(none), namespace, name); obj != nil {
		return obj.(T)
	}
	return none
}

// Find returns the stored object of that kind and name, or nil.
func (s *Store) Find(kind schema.GroupVersionKind, namespace, name string) client.Object {
	return find(s.list(kind), namespace, name)
}

// FindAnyVersion is Find for a reference that gives no version.
func (s *Store) FindAnyVersion(groupKind schema.GroupKind, namespace, name string) client.Object {
	for kind := range s.tables {
		if kind.GroupKind() == groupKind {
			return s.Find(kind, namespace, name)
		}
	}
	return nil
}

// Edit changes the current version of an object, status included, and returns the result. It returns nil if the
// object is gone. It is the shortcut for models, which never race and so need no optimistic lock.
func Edit[T client.Object](s *Store, obj T, change func(T)) T {
	var none T
	kind := s.Kind(obj)
	stored := s.Find(kind, obj.GetNamespace(), obj.GetName())
	if stored == nil {
		return none
	}
	edited := stored.DeepCopyObject().(T)
	change(edited)
	return s.replace(kind, stored, edited).(T)
}

// list is the only place where a table is read.
func (s *Store) list(kind schema.GroupVersionKind) []client.Object {
	t := s.tables[kind]
	if t == nil {
		t = &table{}
		s.tables[kind] = t
	}
	s.reading.add(t)
	return t.objects
}

func find(table []client.Object, namespace, name string) client.Object {
	if i, found := search(table, namespace, name); found {
		return table[i]
	}
	return nil
}

func search(table []client.Object, namespace, name string) (int, bool) {
	return slices.BinarySearchFunc(table, name, func(obj client.Object, name string) int {
		return cmp.Or(strings.Compare(obj.GetNamespace(), namespace), strings.Compare(obj.GetName(), name))
	})
}

// commit is the only place where a table changes.
func (s *Store) commit(kind schema.GroupVersionKind, before, after client.Object) {
	s.revision++
	subject := after
	if after == nil {
		subject = before
	}
	table := s.list(kind)
	i, _ := search(table, subject.GetNamespace(), subject.GetName())
	switch {
	case before == nil:
		table = slices.Concat(table[:i], []client.Object{after}, table[i:])
	case after == nil:
		table = slices.Concat(table[:i], table[i+1:])
	default:
		table = slices.Clone(table)
		table[i] = after
	}
	s.tables[kind].objects, s.tables[kind].revision = table, s.revision
	for _, observe := range s.observers {
		observe(before, after)
	}
}
