#!/bin/sh
# The HTTP example against curl, on loopback: every request gets exactly one answer, and the answers
# agree with the server's own counts, under overload and through a drain. One tenant's flood
# gets no other refused.
. scripts/common.sh
scripts/need.sh curl
scripts/need.sh promtool
program=$BUILD/examples/http_server
[ -x "$program" ] || die 'This needs libmicrohttpd (Debian: libmicrohttpd-dev).'

make_scratch
cd "$scratch"
: >log
"$program" 0 >log &
server=$!
trap '[ -z "$server" ] || kill -KILL "$server"; rm -rf "$scratch"' EXIT

# await COMMAND... repeats the command until it succeeds, for a minute at most.
await() {
    end=$(($(date +%s) + 60))
    until "$@"; do
        [ "$(date +%s)" -lt "$end" ] || die "This never held: $*"
        sleep 0.02
    done
}

same() { [ "$2" = "$3" ] || die "$1: got '$2', not '$3'"; }

await grep -q '^listening on' log
port=$(sed -n 's|^listening on http://127.0.0.1:||p' log)

# become_client PATH [OPTION...] replaces the shell with a curl that talks to that server alone,
# whatever curl's own settings say. In the background, $! is thus curl itself.
become_client() {
    path=$1
    shift
    exec curl --disable --noproxy '*' --no-progress-meter --max-time 60 "$@" "http://127.0.0.1:$port$path"
}

fetch() { (become_client "$@"); }
status() { fetch "$@" --output /dev/null --write-out '%{http_code}'; }

# flood COUNT MS [TENANT] prints a line for each answer: the status, Retry-After, and which request it was.
flood() {
    fetch "/jobs?ms=$2${3:+&tenant=$3}&n=[1-$1]" --parallel --parallel-immediate --parallel-max 100 \
        --output /dev/null --write-out '%{http_code} %header{retry-after} %{url}\n'
}

# metric PATTERN adds up the pool's series that match.
metric() { fetch /metrics | awk "/^weir_pool_$1/"' { sum += $NF } END { print sum + 0 }'; }
reached() { [ "$(metric "$1")" -ge "$2" ]; }

listeners=$(awk -v port="$(printf ':%04X$' "$port")" '$4 == "0A" && $2 ~ port { print $2 }' /proc/net/tcp)
case $listeners in 0100007F:???? | 7F000001:????) ;; *) die "It listens on $listeners." ;; esac

same 'a job' "$(fetch /jobs)" 'done'
head -c 300000 /dev/zero >body
same 'a job with a body' "$(fetch '/jobs?ms=0' --data-binary @body)" 'done'
for ms in '' -1 5001 1x 99999999999999999999; do
    same "ms=$ms" "$(status "/jobs?ms=$ms")" 400
done
same 'an empty tenant' "$(fetch '/jobs?tenant=')" 'tenant is empty'
same 'a tenant without a value' "$(status '/jobs?tenant')" 400
same 'another path' "$(status /other)" 404
same 'another method' "$(status /jobs --request DELETE)" 405
if "$program" "$port" 2>/dev/null; then die 'A port that is taken went unnoticed.'; fi
if "$program" 65536 2>/dev/null; then die 'A port that is too high went unnoticed.'; fi

flood 400 200 >answers
ran=$(grep -c '^200  http' answers) || die 'No job ran.'
refused=$(grep -c '^503 1 http' answers) || die 'No job was refused.'
same 'answers' "$(wc -l <answers) $((ran + refused))" '400 400'
same 'requests answered' "$(awk '{ print $NF }' answers | sort -u | wc -l)" 400
await reached completed_total $((ran + 2))
same 'jobs completed' "$(metric completed_total)" $((ran + 2))
same 'jobs refused or dropped' "$(metric '(rejected|dropped)_total')" "$refused"
fetch /metrics | promtool check metrics

# The flood goes on for as long as the quiet tenant, whose name is not even UTF-8, sends its jobs.
rejected=$(metric rejected_total)
: >flooding
while [ -e flooding ]; do flood 200 20 noisy; done >flooded &
flooder=$!
for _ in $(seq 20); do
    await reached rejected_total $((rejected + 1))
    rejected=$(metric rejected_total)
    same 'the quiet tenant' "$(status '/jobs?ms=1&tenant=quiet%20%FF%00')" 200
done
rm flooding
wait "$flooder"
grep -q '^503 1 http' flooded || die 'The noisy tenant was never refused.'
served=$(grep -c '^200  http' flooded) || die 'The noisy tenant was never served.'
served=$((served + 20))

# A client that hangs up costs nothing but its job.
accepted=$(metric accepted_total) dropped=$(metric dropped_total)
become_client '/jobs?ms=5000' &
client=$!
await reached accepted_total $((accepted + 1))
kill "$client" || :
if wait "$client" 2>/dev/null; then die 'A job took less time than it should.'; fi

# The server drains with slow jobs running and queued. Those that outstay max_wait get 503.
offered=$(metric '(accepted|rejected)_total')
flood 3 4000 >drained &
running=$!
await reached '(accepted|rejected)_total' $((offered + 3))
flood 5 10 >queued &
queued=$!
await reached '(accepted|rejected)_total' $((offered + 8))
accepted=$(metric accepted_total)
kill -TERM "$server"
wait "$running"
wait "$queued"
cat queued >>drained
wait "$server" || { server='' && die 'The server did not stop cleanly.'; }
server=
last=$(grep -c '^200  http' drained) || die 'No job was finished by the drain.'
same 'answers in the drain' $((last + $(grep -c '^503 1 http' drained))) 8
completed=$((ran + 2 + served + 1 + last))
same 'the final counts' "$(tail -n 1 log)" \
    "$accepted accepted, $completed completed, $((accepted - completed)) dropped"
echo "$ran ran and $refused did not; in the drain $last ran and $((accepted - completed - dropped)) expired"
