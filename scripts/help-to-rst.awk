# SPDX-License-Identifier: GPL-2.0-only
#
# usage: awk -f help-to-rst.awk XTRACECTL COMMAND
#
# Prints the source of a command's manual page. Its --help has usage lines, a
# blank line, and then paragraphs, indented examples and options in any order.

function escape(text) {
	gsub(/[\\*`_|]/, "\\\\&", text)
	return text
}

function heading(text, character,    rule) {
	rule = text
	gsub(/./, character, rule)
	printf "\n%s\n%s\n", text, rule
}

function section(name) {
	if (name != current)
		heading(name, "~")
	current = name
}

# Separates blocks of different kinds, and says whether this line begins one.
function begins(kind) {
	if (kind == block)
		return 0
	block = kind
	print ""
	return 1
}

function option(line,    names, value, text) {
	sub(/^ +/, "", line)
	match(line, /^(-[A-Za-z0-9], )?-[-a-zA-Z0-9]+/)
	names = substr(line, 1, RLENGTH)
	text = substr(line, RLENGTH + 1)
	if (match(text, /^[ =][^ ]+/)) {
		value = " *" escape(substr(text, 2, RLENGTH - 1)) "*"
		text = substr(text, RLENGTH + 1)
	}
	section("OPTIONS")
	block = "option"
	printf "\n**%s**%s\n", names, value
	if (sub(/^ +/, "", text))
		print "\t" escape(text)
}

function convert(line) {
	if (line == "") {
		block = ""
	} else if (block == "usage") {
		sub(/^(Usage:)? +/, "", line)
		print "| " escape(line)
	} else if (line ~ /^ +--?[A-Za-z0-9]/ && line !~ /^          /) {
		option(line)
	} else if (block == "option" && sub(/^ +/, "", line)) {
		print "\t" escape(line)
	} else if (line ~ /^ /) {
		if (begins("literal"))
			print "::\n"
		print line
	} else {
		if (current == "SYNOPSIS")
			section("DESCRIPTION")
		begins("paragraph")
		print escape(line)
	}
}

BEGIN {
	program = "'" ARGV[1] "' "
	command = ARGV[2]
	while (((program "--help") | getline) > 0)
		if ($1 == command && sub(/^  [a-z]+ +/, ""))
			summary = tolower(substr($0, 1, 1)) substr($0, 2)
	if (summary == "")
		exit 1

	heading("xtracectl-" command, "=")
	heading(escape(summary), "-")
	print "\n:Manual section: 1\n:Manual group: xtrace"
	section("SYNOPSIS")
	begins("usage")
	while (((program command " --help") | getline) > 0)
		convert($0)
	section("SEE ALSO")
	print "\n**xtracectl**\\ (1)"
}
