#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The ptrace backend, on a kernel that lets only a ptracer write code through /proc.

run=$(dirname "$(realpath "$0")")/../vm/run

# Attach, change, detach and the guard, for sleds and for detours.
cases=(
	control:set_adds_and_removes_functions
	death:what_a_killed_tracer_recorded_opens
	detours_control:set_adds_removes_and_switches_arguments
	detours_tracer:the_guard_restores_the_code
)

echo "1..$((${#cases[@]} + 1))"
# shellcheck disable=SC2016 # For the guest's shell.
O=$XTRACE_BUILD "$run" --no-module --append proc_mem.force_override=ptrace -- \
	env XTRACE_BUILD="$XTRACE_BUILD" XTRACE_TEST_BACKEND=ptrace bash -c '
	text=$((16#$(grep -m 1 r-xp /proc/$$/maps | cut -d - -f 1)))
	dd if=/proc/$$/mem of=/proc/$$/mem bs=1 count=1 skip=$text seek=$text \
		conv=notrunc 2>&1 | grep -q "error writing.*Input/output" || printf "not "
	echo "ok 1 others_cannot_write"
	count=1
	for case; do
		output=$("$XTRACE_BUILD/selftests/behaviour/${case%:*}_test" -t "${case#*:}" 2>&1)
		if ! grep -q "^ok 1 " <<< "$output"; then
			sed "s/^/# /" <<< "$output"
			printf "not "
		fi
		echo "ok $((++count)) $case"
	done' bash "${cases[@]}"
