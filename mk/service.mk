# The example of a whole service. It is a workspace of its own, so `make test` never builds axum.

.PHONY: test-service lint-service

SERVICE := --manifest-path examples/service/Cargo.toml
SERVICE_BUILD := $(SERVICE) --target-dir "$${CARGO_TARGET_DIR:-target}" --locked

test-service: need-cargo ## Test the axum service in examples/service
	$(CARGO) test $(SERVICE_BUILD)

lint: lint-service

lint-service: need-cargo ## Run only rustfmt and clippy on that service
	$(CARGO) fmt $(SERVICE) --check
	$(CARGO) clippy $(SERVICE_BUILD) --all-targets -- -D warnings
