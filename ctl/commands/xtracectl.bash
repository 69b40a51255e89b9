# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Bash completion for xtracectl. Commands, options and their values all come
# from --help, so this file lists none of them.

# Prints "OPTION VALUE" for each spelling of each option in the help on stdin.
_xtracectl_options() {
	local line pattern='^ {2,8}((-[[:alnum:]]), )?(--[-[:alnum:]]+)( ([^ ]+))?'

	while IFS= read -r line; do
		[[ $line =~ $pattern ]] || continue
		echo "${BASH_REMATCH[3]} ${BASH_REMATCH[5]}"
		[[ ! ${BASH_REMATCH[2]} ]] ||
			echo "${BASH_REMATCH[2]} ${BASH_REMATCH[5]}"
	done
	echo "--help"
}

# Offers the lines of stdin. Names from a trace must never be expanded, as
# compgen -W would do.
_xtracectl_offer() {
	local word

	while IFS= read -r word; do
		[[ $word != "$current"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done
}

_xtracectl_files() {
	compopt -o filenames 2> /dev/null
	mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$current")
}

# The functions of the default trace, if it can be read quickly.
_xtracectl_functions() {
	timeout 2 "$program" report --json 2> /dev/null |
		grep -oE '"name": ?"[[:alnum:]_:.]+["(]' | sed 's/.*"\(.*\).$/\1/' |
		sort -u
}

# _xtracectl_value WORD completes what the help calls WORD.
_xtracectl_value() {
	local choices=${1//|/$'\n'}

	case $1 in
	[a-z]*'|'*)
		_xtracectl_offer <<< "$choices"
		;;
	*FUNCTION* | GLOB)
		_xtracectl_offer < <(_xtracectl_functions)
		;;
	*COMMAND* | *COMPILER*)
		mapfile -t COMPREPLY < <(compgen -c -- "$current")
		;;
	FORMAT)
		_xtracectl_offer < <(sed -n 's/^  \([a-z]\+\)  .*/\1/p' <<< "$help")
		;;
	*PID*)
		_xtracectl_offer < <(cd /proc && printf '%s\n' [0-9]* &&
			cat [0-9]*/comm 2> /dev/null | sort -u)
		;;&
	*FILE* | *ELF* | OUT | DIR)
		_xtracectl_files
		;;
	esac
}

# Prints what the usage line calls operand number $1, counting from 0.
_xtracectl_operand() {
	local operands last

	read -ra operands < <(sed -E '1!d; s/^Usage: xtracectl [a-z]+//
		s/\[OPTION...\]|\[--[-a-z]+\]|--?[a-z][-a-z]* [A-Z]+|--//g' <<< "$help")
	last=${operands[*]: -1}
	[[ $last == *... ]] || last=
	echo "${operands[$1]-$last}"
}

_xtracectl() {
	local program=${1/#\~\//$HOME/} current=$2 help name value word
	local -i nr_operands=0
	local -A values=()

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		_xtracectl_offer < <("$program" --help |
			sed -n 's/^  \([a-z]\+\) .*/\1/p'
			((COMP_CWORD > 1)) || printf '%s\n' help --help --version)
		return
	fi

	help=$("$program" help "${COMP_WORDS[1]}" 2> /dev/null) || return
	while read -r name value; do
		values[$name]=$value
	done < <(_xtracectl_options <<< "$help")

	# Bash makes three words of --option=value.
	value=
	for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
		if [[ $value ]]; then
			[[ $word == = ]] || value=
		elif [[ $word == -?* ]]; then
			value=${values[$word]-}
		elif [[ $(_xtracectl_operand $nr_operands) == *COMMAND* ]]; then
			_xtracectl_files
			return
		else
			nr_operands+=1
		fi
	done

	if [[ $value ]]; then
		[[ $current != = ]] || current=
		_xtracectl_value "$value"
	elif [[ $current == -* ]]; then
		_xtracectl_offer < <(printf '%s\n' "${!values[@]}" | grep -e ^-- | sort)
	else
		_xtracectl_value "$(_xtracectl_operand $nr_operands)"
	fi
}

complete -F _xtracectl xtracectl
