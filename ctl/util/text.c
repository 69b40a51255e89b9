// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>

#include "ctl/util/alloc.h"
#include "ctl/util/text.h"

/* Returns the length of the character at @s, or 0 if it is not UTF-8. */
static size_t decode_utf8(const u8 *s, u32 *code)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t len;

	*code = s[0];
	if (s[0] < 0x80)
		return 1;
	if (s[0] < 0xc0 || s[0] >= 0xf8)
		return 0;

	len = 2 + (s[0] >= 0xe0) + (s[0] >= 0xf0);
	*code &= 0x7f >> len;
	for (size_t i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3f);
	}
	if (*code < least[len] || *code > 0x10ffff ||
	    (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return len;
}

/* C0, C1, and the characters that break or reorder a line. */
static bool is_control(u32 code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) ||
	       (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *raw, bool controls)
{
	char *text = xmalloc(strlen(raw) * 4 + 1), *out = text;
	const u8 *in = (const u8 *)raw;

	while (*in) {
		u32 code;
		size_t len = decode_utf8(in, &code);

		if (!len || (controls && is_control(code))) {
			out += sprintf(out, "\\x%02x", *in++);
			continue;
		}
		out = mempcpy(out, in, len);
		in += len;
	}
	*out = '\0';
	return text;
}

char *text_escape(const char *raw)
{
	return escape(raw, true);
}

char *text_to_utf8(const char *raw)
{
	return escape(raw, false);
}

void text_print(FILE *out, const char *raw)
{
	char *text = text_escape(raw);

	fputs(text, out);
	free(text);
}

json_t *json_text(const char *raw)
{
	json_t *value;
	char *text;

	if (!raw)
		return json_null();
	text = text_to_utf8(raw);
	value = json_string(text);
	free(text);
	return value;
}

void json_print(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
	fputc('\n', out);
	json_decref(value);
}
