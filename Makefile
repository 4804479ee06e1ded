# Each target installs what it is missing. docs/development.md describes them.

export TURNOUT_CACHE ?= $(HOME)/.cache/turnout
TARGET := $(or $(CARGO_TARGET_DIR),target)
PROGRAMS := -p turnout -p turnout-tests --bins
SCRIPTS := .ci/run $(wildcard tools/* tests/*/*.sh envoy/*.sh)
WEB_LINTERS := $(abspath $(TURNOUT_CACHE))/web/node_modules/.bin
PYTHON := $(wildcard tests/*/*.py)

.PHONY: build demo bench bench-calls bench-catalog bench-dispatch bench-ledger bench-replay test test-clients test-model lint
.PHONY: bench-binaries test-binaries wasm-target envoy browser grpcurl prometheus stores linters web-linters clients model
.PHONY: dist test-dist packaging container-tools node
.PHONY: bench-latency bench-streams bench-soak bench-interfaces bench-peers peers fuzz cargo-fuzz
.NOTPARALLEL:

build: wasm-target
	cargo build --locked --release -p turnout

dist: wasm-target packaging
	rm -f dist/turnout-*
	$(TURNOUT_CACHE)/packaging/bin/maturin build --release --out dist
	cp $(TARGET)/release/turnout-filter.wasm dist

demo: wasm-target envoy
	cargo build --locked $(PROGRAMS)
	@$(TARGET)/debug/demo $(ARGS)

bench: bench-calls bench-latency bench-streams bench-interfaces bench-catalog bench-dispatch bench-ledger bench-replay

bench-calls bench-latency bench-streams bench-soak bench-interfaces: bench-binaries envoy
	$(TARGET)/release/bench $(@:bench-%=%) $(ARGS)

bench-interfaces: browser grpcurl

bench-peers: bench-binaries envoy peers
	tests/peers/bench.sh $(TARGET)/release/bench $(ARGS)

bench-dispatch: bench-binaries envoy
	$(TARGET)/release/bench-dispatch

bench-catalog: bench-binaries
	$(TARGET)/release/examples/rank

bench-ledger: bench-binaries
	$(TARGET)/release/examples/bench $(if $(ROWS),--rows $(ROWS))

bench-replay: bench-binaries
	$(TARGET)/release/examples/replay $(if $(CALLS),--calls $(CALLS))

bench-binaries: wasm-target
	cargo build --locked --release $(PROGRAMS) -p turnout-catalog -p turnout-ledger -p turnout-replay --examples

test: node browser grpcurl container-tools prometheus stores lint test-binaries
	cargo test --locked --workspace --no-fail-fast
	tools/test-wasm

test-dist: dist test-binaries
	tools/test-dist

test-clients: node test-binaries clients
	cargo test --locked --workspace --test clients -- $(ARGS)

test-model: test-binaries model
	cargo test --locked --workspace --test model -- $(ARGS)

fuzz: cargo-fuzz fuzz/Cargo.lock
	for target in $(or $(TARGETS),json sse translate editor); do tools/fuzz $$target $(ARGS) || exit; done

# The fuzz targets get the very versions that the product has.
fuzz/Cargo.lock: Cargo.lock
	cp $< $@

lint: wasm-target node linters web-linters fuzz/Cargo.lock
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test clients --test model -- -D warnings
	cargo clippy --locked -p turnout-plugin --target wasm32-wasip1 -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir $(TARGET) --no-default-features -- -D warnings
	shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)
	$(TURNOUT_CACHE)/linters/bin/ruff check --no-cache $(PYTHON)
	$(TURNOUT_CACHE)/linters/bin/ruff format --no-cache --check --line-length 120 $(PYTHON)
	$(TURNOUT_CACHE)/linters/bin/mypy --strict --ignore-missing-imports --cache-dir $(TARGET)/mypy $(PYTHON)
	cd control-plane/dashboard && $(WEB_LINTERS)/biome ci --error-on-warnings && $(WEB_LINTERS)/tsc

# With the features that `cargo test --workspace` picks, so that no dependency is compiled a second time.
test-binaries: wasm-target envoy
	cargo build --locked --workspace --all-targets

wasm-target:
	@tools/add-wasm-target

envoy browser grpcurl prometheus stores linters web-linters clients model packaging container-tools node cargo-fuzz peers:
	@tools/install $@
