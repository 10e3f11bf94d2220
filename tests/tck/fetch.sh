#!/bin/sh
# Puts the Reactive Streams TCK and the jars that it needs in DIR.
#
# Usage: fetch.sh DIR
# It asks Maven, and failing that builds the TCK from Debian's source package. TCK_FROM=maven or
# TCK_FROM=debian tries only that one. Both use the repositories that this machine is set up with.
set -eu

VERSION=1.0.3
dir=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

from_maven() {
    command -v mvn >/dev/null || return
    for artifact in "org.reactivestreams:reactive-streams:$VERSION" \
        "org.reactivestreams:reactive-streams-tck:$VERSION" \
        "org.reactivestreams:reactive-streams-examples:$VERSION" \
        org.testng:testng:6.9.10 com.beust:jcommander:1.48; do
        (cd "$work" && mvn --batch-mode --quiet dependency:copy \
            -Dartifact="$artifact" -DoutputDirectory="$work/jars") || return
    done
}

# Runs apt-get on a list of sources and a state of its own, so it needs no root and changes nothing.
private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

from_debian() {
    command -v apt-get >/dev/null || return
    for jar in reactive-streams testng jcommander; do
        cp "/usr/share/java/$jar.jar" "$work/jars" || return
    done
    mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/source" "$work/classes"
    # shellcheck disable=SC2016 # the $(...) are apt's own fields
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
        awk -v release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
            '$2 == release { print "deb-src", $0 }' | sort -u >"$work/sources.list"
    private_apt update || return
    (cd "$work" && private_apt source --download-only reactive-streams) || return
    tar -xf "$work"/reactive-streams_*.orig.tar.* -C "$work/source" --strip-components=1 || return
    find "$work/source/tck/src/main" "$work/source/examples/src/main" -name '*.java' \
        -exec javac -nowarn -cp "$work/jars/*" -d "$work/classes" {} + || return
    jar cf "$work/jars/reactive-streams-tck.jar" -C "$work/classes" .
}

fetch() {
    case $1 in
    maven) from_maven ;;
    debian) from_debian ;;
    *) echo "TCK_FROM is '$1'; it must be maven or debian." && false ;;
    esac
}

for source in ${TCK_FROM:-maven debian}; do
    rm -rf "$work/jars"
    mkdir "$work/jars"
    echo "Fetching the TCK from $source"
    if fetch "$source" >>"$work/log" 2>&1; then
        rm -rf "$dir"
        mkdir -p "$(dirname "$dir")"
        mv "$work/jars" "$dir"
        exit
    fi
done
tail -n 20 "$work/log" >&2
echo "Could not fetch the TCK. It needs mvn, or on Debian: libreactive-streams-java testng." >&2
exit 1
