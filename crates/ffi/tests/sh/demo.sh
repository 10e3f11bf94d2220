#!/bin/sh
# A brief run of the demo: each row's counts add up, and only its own policy shows in them.
set -eu

"$BUILD/examples/demo" 200 | awk '
    function check(holds) { if (!holds) { print "wrong: " $0; failed = 1 } }
    /^(unbounded|100,|target) / {
        rows++
        produced = $(NF - 7); consumed = $(NF - 6); dropped = $(NF - 5)
        refused = $(NF - 4); queued = $(NF - 3)
        check(produced == consumed + dropped + refused + queued)
        check(/drop/ || dropped == 0)
        check(/fail/ || refused == 0)
        check(!/^100/ || queued <= 100)
    }
    /^(not )?fair / {
        rows++
        sent = $(NF - 4); served = $(NF - 3); refused = $(NF - 2)
        check(sent == 10 && sent == served + refused)
        check(/not/ || served > 0)
    }
    END { exit failed || rows != 8 }
'
for bad in 0 -1 1x 60001; do
    if "$BUILD/examples/demo" "$bad" 2>/dev/null; then echo "$bad was taken"; exit 1; fi
done
