#!/bin/sh
# Prometheus's own parser and linter accept the text, and read an awkward name and label back.
. scripts/common.sh
scripts/need.sh promtool
make_scratch

# shellcheck disable=SC2086 # these variables hold several words
$CC -std=gnu11 $WARNINGS -pthread -Iinclude crates/ffi/tests/c/metrics.c -o "$scratch/metrics" \
    -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lweir
cd "$scratch"
./metrics print >page
promtool check metrics <page

# promtool shows what it parsed only through a database, whose importer wants timestamps.
{
    sed '/^#/d; s/$/ 1/' page
    echo '# EOF'
} >stamped
promtool tsdb create-blocks-from openmetrics stamped database >/dev/null
mkdir -p database/wal
promtool tsdb dump database >parsed

[ "$(wc -l <parsed)" -eq "$(grep -cv '^#' page)" ] || die 'Some series were merged or split.'
grep -qF '{__name__="weir_queue_queued", name="say \"hi\"} 1\nC:\\new año \\xff\\xc3"} 1 ' parsed ||
    die "The name was not read back: $(grep -F weir_queue_queued parsed)"
grep -qF '{__name__="weir_queue_queued", name="x", shard="1", zone="say \"hi\"} 1\nC:\\new año \\xff\\xc3"} 1 ' parsed ||
    die "The label was not read back: $(grep -F weir_queue_queued parsed)"
