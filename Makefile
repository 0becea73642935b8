# Optional settings, given as in `make test LABEL='!lab'`.
LABEL ?=
WORLD ?= test/worlds/demo.yaml
DIR ?=

GO_TEST := go test -race -count=1 -v -timeout=30m
# Only packages with Ginkgo specs know the flag that filters by label.
SUITES = $(sort $(shell go list -f '{{range .TestImports}}{{if eq . "github.com/onsi/ginkgo/v2"}}{{$$.ImportPath}} {{end}}{{end}}{{range .XTestImports}}{{if eq . "github.com/onsi/ginkgo/v2"}}{{$$.ImportPath}} {{end}}{{end}}' ./...))
PACKAGES = $(if $(LABEL),$(SUITES),$(shell go list ./...))
FILTER = $(if $(LABEL),-ginkgo.label-filter='$(LABEL)')

.DELETE_ON_ERROR:
.PHONY: help build tools generate lint test soak demo lab lab-programs

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/manager and bin/lab.
	go build -o bin/ ./cmd/... ./test/lab/cmd/lab

tools: bin/controller-gen bin/golangci-lint bin/clusterctl bin/cluster-api-manager ## Build the pinned tools into bin/.

generate: bin/controller-gen ## Regenerate deep-copy code, CRDs and RBAC.
	bin/controller-gen object crd paths=./api/... output:crd:dir=config/crd/bases
	bin/controller-gen rbac:roleName=decant-system-manager paths=./controllers/... output:rbac:dir=config/rbac

lint: bin/golangci-lint ## Run golangci-lint and go vet on all code.
	bin/golangci-lint run --allow-serial-runners ./...
	go vet ./...

# The lab runs in real time, so its suite runs alone, after those that use every core.
test: ## Run the specs under the race detector. LABEL filters them: 'lab', '!lab'.
	@status=0; \
	$(GO_TEST) $(filter-out %/test/e2e,$(PACKAGES)) $(FILTER) || status=1; \
	$(GO_TEST) ./test/e2e -ginkgo.v -ginkgo.silence-skips $(FILTER) || status=1; \
	exit $$status

soak: ## Run 10,000 random worlds. DECANT_WORLDS sets another count, DECANT_SEED the first seed.
	DECANT_WORLDS=$${DECANT_WORLDS:-10000} go test -count=1 -v -timeout=0 ./test/faults -ginkgo.timeout=24h -ginkgo.label-filter=random

demo: lab-programs ## Roll a pool of nodes in the lab, and show every volume being moved first.
	@exec bin/lab demo --exit-with-parent --world '$(WORLD)' $(if $(DIR),--dir '$(DIR)')

lab: lab-programs ## Run the lab until it is signalled. WORLD is a world file; DIR gets lab.json and the logs.
	@exec bin/lab up --exit-with-parent --world '$(WORLD)' $(if $(DIR),--dir '$(DIR)')

lab-programs: build bin/cluster-api-manager bin/cluster-api-crds.yaml bin/cluster-api-webhooks.yaml

# Each tool is pinned in a module of its own, so that its dependencies are not ours.
tool-module = test/tools/$(1)/go.mod test/tools/$(1)/go.sum
build-tool = go build -C $(<D) -o '$(CURDIR)/$@' $(1) && touch $@

bin/controller-gen: $(call tool-module,controller-gen)
	$(call build-tool,sigs.k8s.io/controller-tools/cmd/controller-gen)

bin/golangci-lint: $(call tool-module,golangci-lint)
	$(call build-tool,github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

bin/clusterctl: $(call tool-module,cluster-api)
	$(call build-tool,sigs.k8s.io/cluster-api/cmd/clusterctl)

bin/cluster-api-manager: $(call tool-module,cluster-api)
	$(call build-tool,sigs.k8s.io/cluster-api/core)

# The manifests that belong to that manager. Each appears whole, since two labs may be starting at once.
cluster-api-manifests = config="$$(go list -C test/tools/cluster-api -f '{{.Dir}}' sigs.k8s.io/cluster-api/core)/config" && \
	cat "$$config"/$(1) >$@.$$$$ && mv $@.$$$$ $@

bin/cluster-api-crds.yaml: bin/cluster-api-manager
	@$(call cluster-api-manifests,crd/bases/*.yaml)

bin/cluster-api-webhooks.yaml: bin/cluster-api-manager
	@$(call cluster-api-manifests,webhook/manifests.yaml)
