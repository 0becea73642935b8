package linstorsim

import "strings"

// RoutePatterns lists every route as its method and its path, with * for an open segment.
func RoutePatterns() []string {
	return mapped(routes, route.pattern)
}

// RoutePatternOf returns the pattern of the route that serves a request, or nothing.
func RoutePatternOf(req Request) string {
	if r, _, _ := match(req); r != nil {
		return r.pattern()
	}
	return ""
}

func (r route) pattern() string { return r.method + " " + strings.Join(r.segments, "/") }
