#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Every test of the module trusts selftests/vm/run to tell the truth.

run=$(dirname "$(realpath "$0")")/../vm/run
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
count=0

guest() {
	O=$XTRACE_BUILD "$run" --no-module "$@" > out 2> all-err
	status=$?
	grep -v '^  PREPARE ' all-err > err
}

# expect NAME WANTED SEEN
expect() {
	count=$((count + 1))
	if [[ $2 == "$3" ]]; then
		echo "ok $count $1"
	else
		printf 'wanted: %s\nseen: %s\n' "$2" "$3" | cat - err | sed 's/^/# /'
		echo "not ok $count $1"
	fi
}

echo 1..7

awkward=$'it\'s "$HOME" \\ *\n&'
# shellcheck disable=SC2016 # For the guest's shell.
guest --share . -- sh -c 'printf "%s|" "$@"; echo oops > /dev/stderr
	nproc > cpus; sleep 1000 & exit 3' sh "$awkward" ""
expect arguments "$awkward||" "$(< out)"
expect stderr oops "$(< err)"
expect status 3 $status
expect share 2 "$(< cpus)"

guest -- sh -c 'echo "<4>something is off" > /dev/kmsg'
expect kernel_warning "125 1" "$status $(grep -c 'something is off' err)"

guest -- busybox reboot -f
expect no_result "125 1" "$status $(grep -c 'without a result' err)"

guest --timeout 1 -- sleep 1000
expect hang "125 1" "$status $(grep -c 'no result after 1 s' err)"
