#!/bin/sh
# Usage: need.sh TOOL...
# Fails, saying what to install, unless every tool is there.
. scripts/common.sh

for tool; do
    case $tool in
    cargo) program=$CARGO remedy="Install Rust $(oldest_rust) or later (https://rustup.rs), or set CARGO." ;;
    cc) program=$CC remedy='Install a C compiler (Debian: gcc), or set CC.' ;;
    c++) program=$CXX remedy='Install a C++ compiler (Debian: g++), or set CXX.' ;;
    *) program=$tool remedy="Install it with your system's package manager." ;;
    esac
    # A compiler's name may be followed by flags.
    command -v "${program%% *}" >/dev/null || die "This needs $program, which was not found. $remedy"
done
