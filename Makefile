CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/splitkey
BIN := $(CACHE)/bin
# Everything but the AWS SDKs, which take longer to compile than all the rest.
LEAN := --no-default-features --features kubernetes
AGENT := --no-default-features --features agent
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
IMAGE ?= splitkey:$(shell sed -n 's/^appVersion: //p' charts/splitkey/Chart.yaml)
CONTAINER_TOOL ?= docker
# Most of a test's time is spent waiting for a server, so more run at once than a small machine has cores.
TEST_THREADS ?= 4
# An operator written with Kopf, which the benchmark compares with if the file exists.
KOPF_PEER ?= ../shared/peers/kopf_records.py
SEEDS ?= 1 2 3 4 5 6 7 8
FAULTS ?= 125
FUZZ_SECONDS ?= 60
CHAOS = CHAOS_SEED=$$seed CHAOS_FAULTS=$(FAULTS) CHAOS_SABOTAGE=$(SABOTAGE) cargo test --locked $(LEAN) --test stack
GENERATED := crds charts/splitkey/files/crds manifests/install.yaml manifests/finalizer-policy*.yaml src/drift/types.tsv

.DEFAULT_GOAL := help
.PHONY: agent-deb bench chaos chaos-fleet chaos-records fuzz image picture check-api check-image check-install
.PHONY: help run run-rollout run-replication run-fleet run-drift tools test lint lint-rust lint-scripts lint-chart generate check-generated

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

run: ## Start a real API server, NATS, the operator and a worker on loopback, until Ctrl-C
	@python3 hack/run.py

run-drift: ## The observer, against an AWS emulator, sees port 22 opened out of band (a long first build)
	@python3 hack/run_drift.py

run-rollout: ## Roll a good and a bad change out to 36 agents in 12 shops, one of them closed
	@python3 hack/run_rollout.py

run-replication: ## Start two clusters that replicate a ConfigMap and a Secret over NATS, until Ctrl-C
	@python3 hack/run_replication.py

run-fleet: run-replication

tools: ## Install the pinned servers, clients and linters into the cache folder
	@python3 hack/tools.py

test: tools ## Run every test, against real servers on loopback
	cargo test --locked -- --test-threads $(TEST_THREADS)

chaos: chaos-fleet chaos-records ## Inflict FAULTS faults for each of SEEDS, and check the histories

chaos-fleet: ## The same on a signed Fleet of agents. With SABOTAGE=answers, rollback, pings or secrets it must fail
	@python3 hack/tools.py run
	for seed in $(SEEDS); do $(CHAOS) a_fleet_keeps_its_promises -- --nocapture || exit; done

chaos-records: ## The same on plain Records, upgrading from the last release. With SABOTAGE=pins it must fail
	@python3 hack/tools.py run
	release=$$(python3 hack/release_binary.py) && for seed in $(SEEDS); do \
		CHAOS_RELEASE=$$release CHAOS_AGREE_WITHIN=30 $(CHAOS) nothing_is_lost -- --nocapture || exit; \
	done

fuzz: ## Fuzz each parser, or those that ONLY names a part of, under libFuzzer for FUZZ_SECONDS
	@python3 hack/fuzz.py $(FUZZ_SECONDS) $(ONLY)

# A fleet's workers need three file descriptors each.
bench: ## Measure the operator beside its peers (ARGS=--help lists the scenarios)
	@python3 hack/tools.py $(if $(wildcard $(KOPF_PEER)),kopf,run)
	ulimit -n "$$(ulimit -Hn)"; KOPF_PEER='$(KOPF_PEER)' \
		cargo bench --locked $(LEAN) --bench operator -- $(ARGS)

lint: lint-scripts lint-chart lint-rust ## Check formatting, lints and API docs

lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --locked $(LEAN) -- --deny warnings
	cargo clippy --locked $(AGENT) -- --deny warnings
	cargo clippy --locked --no-default-features --lib -- --deny warnings
	RUSTDOCFLAGS='--deny warnings' cargo doc --locked --no-deps --lib

lint-scripts: tools
	$(BIN)/actionlint -shellcheck $(BIN)/shellcheck .github/workflows/*.yaml
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy --strict $$(git ls-files '*.py')
	$(BIN)/shellcheck .ci/run $$(git ls-files '*.sh' packaging/debian)

lint-chart: tools
	$(BIN)/helm lint --strict charts/splitkey --values tests/stack/install/everything.yaml

generate: tools ## Rewrite the CRDs, the chart's copy of them, the Helm-free manifests and the table of AWS's types
	cargo run --locked $(LEAN) -- crds --out-dir crds
	python3 hack/generate.py
	$(BIN)/python-cfn-lint hack/drift_types.py > src/drift/types.tsv

picture: ## Record the README's picture from the demo of a rollout
	@python3 hack/record_rollout.py

check-generated: generate ## Fail if that changes or adds a file
	git diff --exit-code -- $(GENERATED)
	! git ls-files --others -- $(GENERATED) | grep .

check-api: ## Fail if the library's API breaks a program written for the last release
	@python3 hack/check_api.py

image: ## Build the container image, as IMAGE, with CONTAINER_TOOL
	$(CONTAINER_TOOL) build --tag $(IMAGE) .

agent-deb: ## Build the agent's Debian package, in the target folder
	cargo build --locked $(AGENT) --profile agent --bin splitkey-agent
	packaging/deb.sh $(TARGET_DIR)/agent/splitkey-agent $(TARGET_DIR)

check-image: ## Build the image's final stage with buildah, and do the main job from inside it
	@python3 hack/check_package.py image

check-install: ## Do the main job with what `cargo install` makes of the repository and of the package
	@python3 hack/check_package.py install
