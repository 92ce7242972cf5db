VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
DB ?= postgres
FUZZTIME ?= 5s

# All is compiled as it is shipped, so that tests and benchmarks see what users get, and each library is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath $(shell go env GOFLAGS 2>/dev/null)
BUILD = go build -ldflags "-X main.stamp=$(VERSION)"
SHA256 := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

# Most tests wait on a server, so more of them run at once than there are cores. `make lint` does the vetting.
TEST := go test -vet=off -count=1 -parallel 8 -timeout 14m
# PostgreSQL:MySQL, so that four rounds cover every supported version.
MATRIX := 15:8.0 16:8.4 17:9 18:8.4
LINTER_VERSION := 2.12.2
LINTER_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cdc-tools/golangci-lint-$(LINTER_VERSION)
LINTER := $(LINTER_HOME)/bin/golangci-lint
# One for each checkout: a cached finding names its file by the full path, where the linter then looks for a nolint comment.
export GOLANGCI_LINT_CACHE := $(LINTER_HOME)/cache$(CURDIR)

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST := dist

.PHONY: build dist demo homework test lint matrix fuzz soak bench help need-go need-micromamba

build: need-go ## build bin/cdc, a static binary
	$(BUILD) -o bin/cdc ./cmd/cdc

dist: need-go ## build an archive for each platform, and their checksums, in dist/
	@set -e; mkdir -p "$(DIST)"; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BUILD) -o "$$work/cdc" ./cmd/cdc; \
	for platform in $(PLATFORMS); do \
		name="cdc-$(VERSION)-$${platform%/*}-$${platform#*/}"; echo "$(DIST)/$$name.tar.gz"; \
		mkdir -p "$$work/$$name/completions" "$$work/$$name/deploy"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o "$$work/$$name/cdc" ./cmd/cdc; \
		for shell in bash zsh fish; do "$$work/cdc" completion $$shell >"$$work/$$name/completions/cdc.$$shell"; done; \
		cp -R LICENSE README.md CHANGELOG.md docs "$$work/$$name"; \
		cp -R deploy/systemd deploy/kubernetes deploy/monitoring "$$work/$$name/deploy"; \
		tar -C "$$work" -czf "$(DIST)/$$name.tar.gz" "$$name"; \
	done; \
	cd "$(DIST)"; $(SHA256) cdc-$(VERSION)-*.tar.gz >SHA256SUMS

demo: need-go need-micromamba ## publish a few orders from a throwaway database; DB=mysql for MySQL, KEEP=1 to stay up
	@echo "Building the demo; the first run downloads and compiles for a few minutes..."
	@go build -o bin/demo ./examples/demo
	@bin/demo -db "$(DB)" -keep="$(or $(KEEP),0)"

homework: need-go need-micromamba ## run three small services on the Go libraries, and trace an event through them
	@go run ./examples/homework

test: need-go need-micromamba ## run every test, on real databases and brokers
	$(TEST) $$(go list ./... | grep -v /internal/faults)
	$(TEST) ./internal/faults # alone: its writers keep their pace, and outrun a machine that is busy

lint: need-go $(LINTER) ## run go vet and golangci-lint
	go vet -tags soak ./...
	"$(LINTER)" run ./...

matrix: need-go need-micromamba ## run the database suites on every supported version
	@set -e; for pair in $(MATRIX); do \
		echo "PostgreSQL $${pair%:*}, MySQL $${pair#*:}"; \
		CDC_TEST_POSTGRES=$${pair%:*} CDC_TEST_MYSQL=$${pair#*:} $(TEST) ./internal/e2e ./source/...; \
	done

fuzz: need-go need-micromamba ## run each fuzz target for FUZZTIME
	@set -e; grep -rEo --include='*_test.go' '^func Fuzz\w+' . | while IFS=': ' read -r file _ target; do \
		echo "$$target in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$${file%/*}"; \
	done

soak: need-go need-micromamba ## run the long test under faults, and the bounds on memory at full size
	go test -tags soak -run TestSoak -v -count=1 -timeout 60m ./internal/faults
	$(TEST) -v -run TestMemoryIsBounded ./internal/e2e -full-size

bench: need-go need-micromamba ## run the benchmark, with ARGS as its arguments
	go run ./bench $(or $(ARGS),-chart docs/performance.svg)

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(LINTER): | need-micromamba
	micromamba create --yes --quiet --prefix "$(LINTER_HOME)" --override-channels --channel conda-forge golangci-lint=$(LINTER_VERSION)

need-go:
	@command -v go >/dev/null || { echo "go is not on PATH: install Go 1.26 or later from https://go.dev/dl" >&2; exit 1; }

need-micromamba:
	@command -v micromamba >/dev/null || { echo "micromamba, which installs the servers and tools, is not on PATH:" \
		"install it with 'brew install micromamba', or as https://mamba.readthedocs.io describes" >&2; exit 1; }
