# The commands for working on kserve. `make help` lists them, and CONTRIBUTING.md explains them.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

# Everything but the race detector is built as kserve is, so that all targets share their compiled packages.
export CGO_ENABLED = 0

GOLANGCI_LINT ?= golangci-lint
ACTIONLINT ?= actionlint
SEEDS ?= 5000

console := internal/web/console
# These packages test with real processes, or put whole clusters through many faults.
slow := cmd/kserve|internal/sim|internal/node/fleet|internal/state/repair
# This test has a limit in real time, so it runs after the others and not beside them.
timed := ^TestInterruptEndsAWholeClusterInTime$$

.PHONY: build help test-short test race compat sim mutants lint lint-go gofmt vet golangci-lint lint-console lint-workflow generate release

build: ## build ./kserve
	go build ./cmd/kserve

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

test-short: ## run the quick tests, while you edit
	go test -short -vet=off $$(go list ./... | grep -Ev '/($(slow))$$')

test: ## run all tests that need only Go
	go test -skip '$(timed)' work
	go test -count=1 -run '$(timed)' ./compat_test/cluster

# Each package gets one CPU, because Go 1.26's race detector can crash when two threads fire timers of one synctest bubble at once.
# The detector finds races by the order of accesses, so it does not need two threads to collide.
race: ## run the broker's tests under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -vet=off -race -short -cpu 1 ./...

compat: ## run the tests that need Java, Python, Node.js, kcat, Chromium, Docker or root
	.ci/ecosystem-tests
	go run ./compat_test/suites -client franz-go -small

sim: ## run the simulator for SEEDS seeds
	go test ./internal/sim -run TestSimulator -seeds $(SEEDS) -timeout 0

mutants: ## check that the simulator finds each deliberate bug
	go run ./internal/sim/mutants

lint: lint-go lint-console lint-workflow ## run every linter

lint-go: gofmt vet golangci-lint ## run gofmt, go vet and golangci-lint

gofmt:
	@unformatted=$$(git ls-files -z --cached --others --exclude-standard '*.go' | xargs -0 gofmt -l); \
	if [[ -n $$unformatted ]]; then printf 'run gofmt -w on:\n%s\n' "$$unformatted" >&2; exit 1; fi

vet:
	go vet -tags ecosystem work
	go vet -C examples/testcontainers .

golangci-lint:
	$(GOLANGCI_LINT) run --allow-parallel-runners --tests ./... ./compat_test/...
	cd examples/testcontainers && $(GOLANGCI_LINT) run --allow-parallel-runners --tests .

lint-console: ## check the types and style of the console's JavaScript; needs Node.js
	npm --prefix $(console) ci --ignore-scripts --no-audit --no-fund
	npm --prefix $(console) run check

lint-workflow: ## check the hosted workflow; needs actionlint
	$(ACTIONLINT) .github/workflows/*.yml

generate: ## write the generated code and the generated parts of the manual
	go generate work

release: ## write the archives for every system to dist/, as in: make release VERSION=1.2.3
	go run ./packaging/release -version $(or $(VERSION),$(error name the version, as in: make release VERSION=1.2.3)) -out $(or $(OUT),dist)
