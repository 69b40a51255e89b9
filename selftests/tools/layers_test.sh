#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# scripts/check-layers, on small trees that each break one rule.

check=$(dirname "$(realpath "$0")")/../../scripts/check-layers
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
count=0

# put FILE LINE...
put() {
	mkdir -p "ctl/${1%/*}"
	printf '%s\n' "${@:2}" >> "ctl/$1"
}

# includes FILE HEADER
includes() {
	put "$1" "#include \"ctl/$2\""
}

# expect NAME FINDING...: checks the files in $only, and starts a new tree.
expect() {
	local wanted seen

	count=$((count + 1))
	wanted=$(printf '%s\n' "${@:2}" "status $(($# > 1))")
	seen=$("$check" ${only:+"$only"} 2>&1; echo "status $?")
	if [[ $wanted == "$seen" ]]; then
		echo "ok $count $1"
	else
		printf 'wanted: %s\nseen: %s\n' "$wanted" "$seen" | sed 's/^/# /'
		echo "not ok $count $1"
	fi
	rm -r ctl
}

echo 1..9

includes daemon/a.c record/recorder.h
includes commands/a.c record/options/table.h
includes record/a.c record/source/source.h
includes record/source/waits/a.c record/source/bpf/buffer.h
includes record/source/waits/a.c record/source/source.h
put commands/print/a.c 'printf("x");'
put analysis/a.c 'snprintf(a, 9, "puts(stdout)"); /* printf(),' 'FILE */'
expect a_good_tree

includes trace/a.c binary/elf/a.h
expect a_later_layer 'ctl/trace/a.c:1: ctl/binary/elf/a.h is of a later layer than trace'

includes other/a.c util/a.h
expect an_unknown_layer 'ctl/other/a.c:1: it is in no layer: see scripts/check-layers'

put trace/a.c '#include "../binary/a.h"'
expect a_relative_name 'ctl/trace/a.c:1: ../binary/a.h must be named from the top folder'

includes binary/a.c binary/elf/a.h
includes binary/a.c util/a.h
includes binary/dwarf/a.c binary/a.h
includes binary/elf/a.c binary/dwarf/a.h
expect a_cycle_of_subfolders \
	'ctl/binary/a.c:1: ctl/binary/elf/a.h makes a cycle: ctl/binary/elf depends on ctl/binary' \
	'ctl/binary/dwarf/a.c:1: ctl/binary/a.h makes a cycle: ctl/binary depends on ctl/binary/dwarf' \
	'ctl/binary/elf/a.c:1: ctl/binary/dwarf/a.h makes a cycle: ctl/binary/dwarf depends on ctl/binary/elf'

put analysis/views/a.c '/* a */ fprintf(out, "x");' 'int quiet;' 'pr_warn("x");'
put analysis/views/a.h 'void show(FILE *out);'
expect printing 'ctl/analysis/views/a.c:1: analysis must not print' \
	'ctl/analysis/views/a.c:3: analysis must not print' \
	'ctl/analysis/views/a.h:1: analysis must not print'

includes daemon/a.c record/attachment.h
expect a_private_header 'ctl/daemon/a.c:1: ctl/record/attachment.h is private to ctl/record'

includes record/source/list.c record/source/sleds/a.h
expect a_header_of_a_source \
	'ctl/record/source/list.c:1: ctl/record/source/sleds/a.h is private to the sources'

includes util/a.c trace/a.h
includes util/b.c trace/a.h
only=ctl/util/b.c expect only_the_named_files \
	'ctl/util/b.c:1: ctl/trace/a.h is of a later layer than util'
