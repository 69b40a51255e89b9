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
		-u LDFLAGS -u DESTDIR -u CROSS_COMPILE make -j"$(nproc)" "$@"
}

# use_arch NAME: sets $arch to our name for an architecture, $debian_arch to
# Debian's and $triple to the compiler's. Fails if there is no such port.
# shellcheck disable=SC2034 # For the caller.
use_arch() {
	case $1 in
	x86_64 | amd64) set -- x86_64 amd64 x86_64-linux-gnu ;;
	arm64 | aarch64) set -- arm64 arm64 aarch64-linux-gnu ;;
	arm | armhf | armv[78]*) set -- arm armhf arm-linux-gnueabihf ;;
	*) return 1 ;;
	esac
	arch=$1 debian_arch=$2 triple=$3
}

is_foreign() {
	[[ $debian_arch != "$(dpkg --print-architecture)" ]]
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
# SUITE.ARCH, such as bookworm.armhf, has another architecture's packages.
apt_in() {
	local state=$XTRACE_CACHE/apt/$1 program=$2 port=()

	[[ $1 != *.* ]] ||
		port=(-o APT::Architecture="${1#*.}" -o APT::Architectures="${1#*.}")
	shift 2

	"$program" -q "${port[@]}" \
		-o Dir::Etc::SourceList="$state/sources.list" \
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
	local suite=${1%.*} type main security
	local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	main=$(mirror "")
	[[ $suite != bookworm ]] || security=$(mirror -security)
	for type in deb deb-src; do
		echo "$type $key $main $suite main"
		[[ $suite == bookworm ]] || break
		echo "$type $key $security $suite-security main"
		[[ $1 != *.* ]] || break
	done > sources.list
	mkdir -p lists/partial empty
	apt_in "$1" apt-get update --error-on=any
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

# newest_headers SUITE: the latest amd64 package of each series of Linux.
newest_headers() {
	apt_in "$1" apt-cache pkgnames linux-headers- |
		grep -E '^linux-headers-[0-9][^-]*(-[0-9]+)?-amd64$' | sort -rV |
		awk -F '[-.+]' '!seen[$3 "." $4]++'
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

# unpack_root SUITE PACKAGE...: those and all that they need, into the current
# folder. What its list of packages has is there already.
unpack_root() {
	local dir deb link

	for dir in bin lib sbin; do
		mkdir -p "usr/$dir"
		ln -sfn "usr/$dir" "$dir"
	done
	touch packages
	apt_in "$1" apt-get install -s --no-install-recommends "${@:2}" |
		awk '$1 == "Inst" { print $2 }' > wanted
	grep -vxFf packages wanted > missing || true
	# shellcheck disable=SC2046 # One word for each package.
	[[ ! -s missing ]] || apt_in "$1" apt-get download $(< missing)
	for deb in ./*.deb; do
		[[ -e $deb ]] || continue
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink \
			--exclude=./usr/share/{doc,info,locale,man} --exclude=gconv
	done
	mv wanted packages
	rm -f ./*.deb missing
	# An absolute link would lead to this machine's own files.
	find usr -type l -lname '/*' | while read -r link; do
		ln -sfnr "$PWD$(readlink "$link")" "$link"
	done
}

# digest: a short name for what is on stdin.
digest() {
	md5sum | cut -c 1-8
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
