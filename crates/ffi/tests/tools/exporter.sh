#!/bin/sh
# Prometheus's linter accepts what metrics-exporter-prometheus makes of `Metrics::record`, and
# `record_verbatim` gives the series of the text.
. scripts/common.sh
scripts/need.sh cargo promtool
make_scratch

target=$(target_dir)
for page in text record record_verbatim; do
    # shellcheck disable=SC2086 # CARGO may hold arguments
    $CARGO run --quiet --locked --manifest-path crates/ffi/tests/tools/exporter/Cargo.toml \
        --target-dir "$target" -- "$page" >"$scratch/$page"
done
cd "$scratch"
promtool check metrics <text
promtool check metrics <record

labels='name="x",shard="1",zone="say \"hi\"} 1\nC:\\new año"'
for line in \
    "weir_queue_wait_items_total{$labels} " \
    "weir_stream_wait_p99_seconds{$labels} " \
    "weir_pool_run_duration_bucket_total{$labels,bound=\"+Inf\"} " \
    "weir_publisher_published_total{$labels} 1"; do
    grep -qF "$line" record || die "The exporter's page lacks: $line"
done

# series PAGE lists the series that have a finite value.
series() {
    sed -n '/^weir_.*[0-9]$/s/ [^ ]*$//p' "$1" | sort -u
}

series text >expected
series record_verbatim | diff expected -
[ "$(series record | wc -l)" -eq "$(wc -l <expected)" ] || die 'record merged or lost some series.'
