# SPDX-License-Identifier: GPL-2.0-only
#
# The body of check-layers, which states the rules.

function report(file, line, text) {
	if (chosen == "" || index(" " chosen " ", " " file " ")) {
		print file ":" line ": " text
		failed = 1
	}
}

function folder_of(path) {
	sub(/\/[^\/]*$/, "", path)
	return path
}

function layer_of(path,    parts) {
	split(path, parts, "/")
	return parts[2]
}

function is_in_a_source(path) {
	return path ~ /^ctl\/record\/source\/[^\/]+\//
}

# The line without its comments and literals.
function code_of(line,    code, token) {
	while (line != "") {
		if (in_comment) {
			if (!match(line, /\*\//))
				return code
			in_comment = 0
		} else if (match(line, /\/\*|\/\/.*|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/)) {
			token = substr(line, RSTART, RLENGTH)
			code = code substr(line, 1, RSTART - 1) " "
			in_comment = token == "/*"
		} else {
			return code line
		}
		line = substr(line, RSTART + RLENGTH)
	}
	return code
}

function check_include(header,    from, to) {
	from = layer_of(FILENAME)
	to = layer_of(header)
	if (from in rank && to in rank && rank[to] > rank[from])
		report(FILENAME, FNR, header " is of a later layer than " from)
	else if (to == "record" && from != "record" && header !~ public)
		report(FILENAME, FNR, header " is private to ctl/record")
	else if (is_in_a_source(header) && !is_in_a_source(FILENAME))
		report(FILENAME, FNR, header " is private to the sources")

	from = folder_of(FILENAME)
	to = folder_of(header)
	if (from == to)
		return
	folders[from]
	folders[to]
	reaches[from, to]
	includes++
	include_file[includes] = FILENAME
	include_line[includes] = FNR
	include_header[includes] = header
}

# An include is part of a cycle if the header's folder reaches the file's.
function check_cycles(    via, from, to, i) {
	for (via in folders)
		for (from in folders)
			if ((from, via) in reaches)
				for (to in folders)
					if ((via, to) in reaches)
						reaches[from, to]

	for (i = 1; i <= includes; i++) {
		from = folder_of(include_file[i])
		to = folder_of(include_header[i])
		if ((to, from) in reaches)
			report(include_file[i], include_line[i], include_header[i] \
			       " makes a cycle: " to " depends on " from)
	}
}

BEGIN {
	for (i = split(layers, names); i; i--)
		rank[names[i]] = i

	public = public_headers
	gsub(/\./, "[.]", public)
	gsub(/\*/, "[^/]*", public)
	gsub(/[ \t]+/, "|", public)
	public = "^ctl/record/(" public ")$"

	calls = "v?[fd]?printf|f?puts|f?putc|putchar|fwrite|perror|json_dumpf"
	calls = calls "|pr_warn|pr_info|log_message|error_(print|report|warn)"
	edge = "[^A-Za-z0-9_]"
	printing = edge "((" calls ")(_unlocked)?[(]|(FILE|stdout|stderr)" edge ")"
}

FNR == 1 {
	in_comment = 0
	if (!(layer_of(FILENAME) in rank))
		report(FILENAME, 1, "it is in no layer: see scripts/check-layers")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ {
	split($0, parts, /["<>]/)
	if (parts[2] ~ /\.\.\//)
		report(FILENAME, FNR, parts[2] " must be named from the top folder")
	else if (parts[2] ~ /^ctl\//)
		check_include(parts[2])
}

FILENAME ~ /^ctl\/analysis\// && (" " code_of($0) " ") ~ printing {
	report(FILENAME, FNR, "analysis must not print")
}

END {
	check_cycles()
	exit failed
}
