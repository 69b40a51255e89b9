/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names and paths from a target are arbitrary bytes. These keep them text. */
#ifndef XTRACE_UTIL_TEXT_H
#define XTRACE_UTIL_TEXT_H

#include <jansson.h>
#include <stdio.h>

/* A copy with control characters and invalid UTF-8 spelled as \xNN. */
char *text_escape(const char *raw);
/* A copy with only invalid UTF-8 so spelled, for formats that quote. */
char *text_to_utf8(const char *raw);
void text_print(FILE *out, const char *raw);

/* A JSON string for any bytes, or JSON's null for NULL. */
json_t *json_text(const char *raw);
/* Print @value on one line, in ASCII, and release it. */
void json_print(FILE *out, json_t *value);

#endif
