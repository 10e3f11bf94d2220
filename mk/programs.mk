# The examples that are whole programs. Each is a workspace of its own, so `make test` builds
# neither axum nor a Redis client.

.PHONY: test-service test-broker lint-programs

OWN_WORKSPACE := --target-dir "$${CARGO_TARGET_DIR:-target}" --locked

test-service: need-cargo ## Test the axum service in examples/service
	$(CARGO) test --manifest-path examples/service/Cargo.toml $(OWN_WORKSPACE)

test-broker: need-cargo need-redis-server ## Test the Redis consumer in examples/broker
	@scripts/test.sh broker

lint: lint-programs

lint-programs: need-cargo ## Run only rustfmt and clippy on those two
	for manifest in examples/*/Cargo.toml; do \
		$(CARGO) fmt --manifest-path $$manifest --check && \
		$(CARGO) clippy --manifest-path $$manifest $(OWN_WORKSPACE) --all-targets -- -D warnings || exit; \
	done
