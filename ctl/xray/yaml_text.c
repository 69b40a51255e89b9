// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>

#include "ctl/util/text.h"
#include "ctl/xray/xray.h"

/* Controls, what YAML takes for line breaks, and what it forbids. */
static bool needs_escape(u32 character)
{
	return character < ' ' || (character >= 0x7f && character < 0xa0) ||
	       character == 0x2028 || character == 0x2029 ||
	       character == 0xfeff || character == 0xfffe ||
	       character == 0xffff;
}

void yaml_print_quoted(FILE *out, const char *raw)
{
	char *text __free = text_to_utf8(raw);

	fputc('"', out);
	for (const char *at = text; *at;) {
		const char *start = at;
		u32 character;

		at += decode_utf8((const u8 *)at, &character);

		if (character == '"' || character == '\\')
			fprintf(out, "\\%c", character);
		else if (needs_escape(character))
			fprintf(out, "\\u%04X", character);
		else
			fwrite(start, 1, at - start, out);
	}
	fputc('"', out);
}

static bool reads_as_other_type(const char *text)
{
	static const char *const words[] = {
		"",	"null",	 "Null",  "NULL",  "true", "True",
		"TRUE", "false", "False", "FALSE", ".nan", ".inf",
	};
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcmp(text, words[i]))
			return true;
	if (isalpha((u8)text[0]))
		return false;
	(void)strtod(text, &end);
	return !*end;
}

void yaml_print_scalar(FILE *out, const char *raw)
{
	bool plain = !reads_as_other_type(raw) && !strchr("-, ", raw[0]) &&
		     raw[strlen(raw) - 1] != ' ';

	for (const char *at = raw; *at; at++) {
		if (*at < ' ' || *at > '~') {
			yaml_print_quoted(out, raw);
			return;
		}
		/* LLVM leaves commas bare, which would end the scalar. */
		plain &= isalnum((u8)*at) || strchr("_-^. ", *at);
	}
	if (plain) {
		fputs(raw, out);
		return;
	}
	fputc('\'', out);
	for (const char *at = raw; *at; at++) {
		if (*at == '\'')
			fputc('\'', out);
		fputc(*at, out);
	}
	fputc('\'', out);
}
