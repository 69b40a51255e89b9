# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Sourced by the scripts that fill $XTRACE_CACHE from Debian's archive. None of
# this needs root or touches the machine's own apt state.

set -euo pipefail

srctree=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
XTRACE_CACHE=$(realpath -m "${XTRACE_CACHE:-$srctree/build/cache}")

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Third-party builds must not inherit the options of a make that called us.
foreign_make() {
	env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u O -u ARCH -u CFLAGS \
		-u LDFLAGS -u DESTDIR make -j"$(nproc)" "$@"
}

# cached NAME COMMAND...
#
# Runs COMMAND in the empty folder $XTRACE_CACHE/NAME, unless that has been done
# before. Concurrent callers wait for the first. Output shows only on failure.
cached() {
	local name=$1 dir=$XTRACE_CACHE/$1 lock status
	shift

	[[ ! -e $dir/.done ]] || return 0
	mkdir -p "${dir%/*}"
	exec {lock}> "$dir.lock"
	flock "$lock"
	if [[ ! -e $dir/.done ]]; then
		printf '  %-7s %s\n' PREPARE "$name" >&2
		rm -rf "$dir"
		mkdir "$dir"
		# Testing the status directly would turn "set -e" off inside.
		set +e
		(set -e; cd "$dir"; "$@") < /dev/null &> "$dir.log"
		status=$?
		set -e
		if ((status)); then
			tail -n 20 "$dir.log" >&2
			die "cannot prepare $name; the whole log is $dir.log"
		fi
		touch "$dir/.done"
	fi
	exec {lock}>&-
}

# mirror SUFFIX: where this machine gets its release ("") or its "-security".
mirror() {
	local codename
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

	# shellcheck disable=SC2016 # The fields are apt's.
	apt-get indextargets --no-release-info \
		--format '$(RELEASE) $(REPO_URI)' |
		awk -v release="^($codename|(old)*stable)$1\$" \
			'$1 ~ release && !found++ { print $2 }
			 END { exit !found }' ||
		die "apt's sources name no Debian mirror for $codename$1"
}

# apt_in SUITE PROGRAM ARGUMENT...: apt-get or apt-cache, on a private state.
apt_in() {
	local state=$XTRACE_CACHE/apt/$1 program=$2
	shift 2

	"$program" -q -o Dir::Etc::SourceList="$state/sources.list" \
		-o Dir::Etc::SourceParts=/dev/null \
		-o Dir::Etc::PreferencesParts="$state/empty" \
		-o Dir::State::Lists="$state/lists" \
		-o Dir::State::status=/dev/null -o Dir::Cache="$state" \
		-o Dir::Cache::pkgcache=pkgcache.bin \
		-o Acquire::Languages=none -o Acquire::Retries=3 \
		-o Acquire::GzipIndexes=false \
		-o APT::Sandbox::User="$(id -un)" "$@"
}

create_apt_state() {
	local suite=$1 type main security
	local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	main=$(mirror "")
	[[ $suite != bookworm ]] || security=$(mirror -security)
	for type in deb deb-src; do
		echo "$type $key $main $suite main"
		[[ $suite == bookworm ]] || break
		echo "$type $key $security $suite-security main"
	done > sources.list
	mkdir -p lists/partial empty
	apt_in "$suite" apt-get update --error-on=any
}

# use_suite SUITE: makes apt_in ready. The archive drops old versions, so lists
# from another day are fetched again.
use_suite() {
	local state=$XTRACE_CACHE/apt/$1

	find "$state/.done" -mtime +0 -delete 2> /dev/null || true
	cached "apt/$1" create_apt_state "$1"
}

# depends SUITE PACKAGE PATTERN: those of its dependencies that match.
depends() {
	apt_in "$1" apt-cache depends "$2" |
		sed -n 's/^ *Depends: //p' | grep -E "$3"
}

# unpack SUITE PACKAGE...: their files, into the current folder.
unpack() {
	local deb

	apt_in "$1" apt-get download "${@:2}"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" .
		rm "$deb"
	done
}

fetch_linux_source() {
	use_suite bookworm
	unpack bookworm linux-source-6.12
	mv usr/src/linux-source-6.12.tar.xz linux.tar.xz
	rm -r usr
}

# untar_linux [MEMBER...]: Linux 6.12's source, into the current folder.
untar_linux() {
	cached linux-source fetch_linux_source
	tar -x -I 'xz -T0' -f "$XTRACE_CACHE/linux-source/linux.tar.xz" \
		--strip-components=1 "${@/#/linux-source-6.12/}"
}
