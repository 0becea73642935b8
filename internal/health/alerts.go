package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/internal/text"
)

const (
	maxReplyBytes = 1 << 20
	defaultPort   = 9090
	// neverCount are the alerts that always fire, and those that a node which waits at a gate would set off itself.
	neverCount = "Watchdog|InfoInhibitor|Decant.*"
)

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	spacedBar = regexp.MustCompile(`\s*\|\s*`)
	// alertName is all that is shown of a reply.
	alertName = regexp.MustCompile(`^[-a-zA-Z0-9_:.]{1,80}$`)
)

type alertCheck struct {
	service *v1alpha1.PrometheusService
	request *url.URL
}

func compileAlerts(spec *v1alpha1.AlertCheck) (check, error) {
	address, err := url.Parse(spec.URL)
	switch {
	case (spec.URL == "") == (spec.Service == nil):
		return nil, errors.New("alerts: set either url or service")
	case spec.Service != nil:
		address = &url.URL{Scheme: "http", Host: spec.Service.Name + "." + spec.Service.Namespace + ".svc"}
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https":
		// It is not quoted, since it may hold a password.
		return nil, errors.New("alerts.url must begin with http:// or https://, and have no credentials")
	}
	match, matchErr := matchers("match", "=~", spec.Match)
	ignore, ignoreErr := matchers("ignore", "!~", spec.Ignore)
	all := slices.Concat([]string{`alertstate="firing"`, "alertname!~" + strconv.Quote(neverCount)}, match, ignore)
	request := address.JoinPath("api/v1/query")
	request.RawQuery = url.Values{"query": {"count by (alertname) (ALERTS{" + strings.Join(all, ",") + "})"}}.Encode()
	return alertCheck{service: spec.Service, request: request}.run, cmp.Or(matchErr, ignoreErr)
}

// matchers writes patterns as PromQL, whose strings are quoted as Go's are.
func matchers(field, operator string, patterns map[string]string) (written []string, _ error) {
	for _, key := range slices.Sorted(maps.Keys(patterns)) {
		// A stray space or capital would make a pattern match nothing, and the gate pass.
		label, pattern := strings.TrimSpace(key), spacedBar.ReplaceAllString(strings.TrimSpace(patterns[key]), "|")
		if !labelName.MatchString(label) {
			return nil, fmt.Errorf("alerts.%s: %q is not the name of a label", field, text.Line(label, 80))
		}
		if _, err := regexp.Compile(pattern); err != nil {
			return nil, fmt.Errorf("alerts.%s.%s: %s", field, label, text.Line(err.Error(), 200))
		}
		written = append(written, label+operator+strconv.Quote("(?i)"+pattern))
	}
	return written, nil
}

func (c alertCheck) run(ctx context.Context, cluster Cluster) (string, error) {
	transport, err := c.transport(ctx, cluster)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.request.String(), nil)
	if err != nil {
		return "", err
	}
	// A transport follows no redirect.
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("asking Prometheus: %w", connect.Unreached(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("asking Prometheus for /%s, the answer was %d %s",
			strings.TrimPrefix(c.request.EscapedPath(), "/"), reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	firing, err := readFiring(reply.Body)
	if len(firing) == 0 {
		return "", err
	}
	return "Prometheus is firing " + text.List(firing), nil
}

func (c alertCheck) transport(ctx context.Context, cluster Cluster) (http.RoundTripper, error) {
	if c.service == nil {
		return http.DefaultTransport, nil
	}
	config, err := cluster.Config(ctx)
	if err != nil {
		return nil, fmt.Errorf("reaching the workload cluster: %w", err)
	}
	return connect.ToService(ctx, config, client.ObjectKey{Namespace: c.service.Namespace, Name: c.service.Name}, cmp.Or(c.service.Port, defaultPort))
}

// readFiring returns the alerts' names. Whatever else answers at that address must not pass for a Prometheus with none.
func readFiring(body io.Reader) (names []string, _ error) {
	var reply struct {
		Status   string   `json:"status"`
		Warnings []string `json:"warnings"`
		Data     struct {
			ResultType string `json:"resultType"`
			Result     []struct {
				Metric map[string]string `json:"metric"`
			} `json:"result"`
		} `json:"data"`
	}
	if err := json.NewDecoder(io.LimitReader(body, maxReplyBytes)).Decode(&reply); err != nil || reply.Status != "success" || reply.Data.ResultType != "vector" {
		return nil, fmt.Errorf("the reply is not that of a Prometheus query, or has more than %s", text.Bytes(maxReplyBytes))
	}
	for _, alert := range reply.Data.Result {
		names = append(names, cmp.Or(alertName.FindString(alert.Metric["alertname"]), "an alert"))
	}
	if len(names) == 0 && len(reply.Warnings) > 0 {
		return nil, errors.New("the reply of Prometheus has warnings, so it may be incomplete")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
