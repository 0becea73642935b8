// Package seq has the operations on slices that the standard library lacks.
package seq

import (
	"slices"
	"time"
)

// Filter returns the items that match, in a new slice.
func Filter[T any](items []T, match func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if match(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Find returns the first item that matches, or the zero value.
func Find[T any](items []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		found = items[i]
	}
	return found
}

// Map converts each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	var converted []U
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// TrueFirst is a comparison for sorting.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Latest returns the latest of one or more times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
