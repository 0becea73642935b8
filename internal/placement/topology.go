package placement

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/linstor"
)

func (r *Request) checkTopology(node *linstor.Node, maxPerValue map[string]int) string {
	for _, rule := range r.Group.OnSame {
		if why := r.checkSame(node, rule); why != "" {
			return why
		}
	}
	for _, rule := range r.Group.OnDifferent {
		key, banned, hasBan := strings.Cut(rule, "=")
		value, ok := node.Props[key]
		if ok && (r.peersByValue(key)[value] > 0 || hasBan && value == banned) {
			return fmt.Sprintf("replicas_on_different excludes %s=%s", key, value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(maxPerValue)) {
		if why := r.checkSpread(node, key, maxPerValue[key]); why != "" {
			return why
		}
	}
	return ""
}

func (r *Request) checkSame(node *linstor.Node, rule string) string {
	key, required, fixed := strings.Cut(rule, "=")
	if !fixed {
		values := slices.Sorted(maps.Keys(r.peersByValue(key)))
		if len(values) > 1 {
			return fmt.Sprintf("replicas_on_same cannot be met, as the other replicas differ in %s", key)
		}
		if fixed = len(values) == 1; fixed {
			required = values[0]
		}
	}
	switch value, ok := node.Props[key]; {
	case fixed && (!ok || value != required):
		return fmt.Sprintf("replicas_on_same needs %s=%s", key, required)
	case !ok:
		return "replicas_on_same needs the property " + key
	}
	return ""
}

// checkSpread allows limit replicas for each value, and wants a started value filled before another is begun.
func (r *Request) checkSpread(node *linstor.Node, key string, limit int) string {
	value, ok := node.Props[key]
	if !ok {
		return ""
	}
	peers := r.peersByValue(key)
	if peers[value] >= limit {
		return fmt.Sprintf("x_replicas_on_different allows %d with %s=%s", limit, key, value)
	}
	if peers[value] > 0 {
		return ""
	}
	for _, other := range slices.Sorted(maps.Keys(peers)) {
		if peers[other] < limit {
			return fmt.Sprintf("x_replicas_on_different needs %s=%s filled first", key, other)
		}
	}
	return ""
}

func (r *Request) peersByValue(key string) map[string]int {
	counts := map[string]int{}
	for _, peer := range r.Peers {
		if value, ok := peer.Node.Props[key]; ok {
			counts[value]++
		}
	}
	return counts
}

// NearSource reports whether a node agrees with the source on the keys of replicas_on_same. The rule no longer
// binds a volume whose only replica leaves, but its pod is likely to be tied to that zone.
func (r *Request) NearSource(node *linstor.Node) bool {
	return r.Source.Node == nil || !slices.ContainsFunc(r.Group.OnSame, func(key string) bool {
		return node.Props[key] != r.Source.Node.Props[key]
	})
}

// Shunned returns which of these resources a group must not be placed with.
func Shunned(group *linstor.Group, resources []string) ([]string, error) {
	shunned := slices.Clone(group.NotWith)
	if group.NotWithRegex == "" {
		return shunned, nil
	}
	pattern, err := regexp.Compile("(?i)" + group.NotWithRegex)
	if err != nil {
		return nil, fmt.Errorf("not_place_with_rsc_regex of resource group %s: %w", group.Name, err)
	}
	for _, resource := range resources {
		if pattern.MatchString(resource) {
			shunned = append(shunned, resource)
		}
	}
	return shunned, nil
}
