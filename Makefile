CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/splitkey
BIN := $(CACHE)/bin
# Everything but the AWS SDKs, which take longer to compile than all the rest.
LEAN := --no-default-features --features kubernetes

.DEFAULT_GOAL := help
.PHONY: help tools test lint lint-rust lint-scripts generate check-generated

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

tools: ## Install the pinned servers, clients and linters into the cache folder
	@python3 hack/tools.py

test: tools ## Run every test, against real servers on loopback
	cargo test --locked

lint: lint-scripts lint-rust ## Check formatting, lints and API docs

lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --locked $(LEAN) -- --deny warnings
	cargo clippy --locked --no-default-features --lib -- --deny warnings
	RUSTDOCFLAGS='--deny warnings' cargo doc --locked --no-deps --lib

lint-scripts: tools
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy --strict $$(git ls-files '*.py')
	$(BIN)/shellcheck .ci/run $$(git ls-files '*.sh')

generate: tools ## Rewrite the generated files
	cargo run --locked $(LEAN) -- crds --out-dir crds

check-generated: generate ## Fail if a generated file was out of date
	git diff --exit-code -- crds
