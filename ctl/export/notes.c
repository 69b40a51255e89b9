// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/export/notes.h"
#include "ctl/util/text.h"

void notes_add(struct notes *notes, const char *key, char *value)
{
	vec_push(&notes->list,
		 (struct note){ text_to_utf8(key), text_to_utf8(value) });
	free(value);
}

static void add_registers(struct notes *notes, const char *prefix,
			  const struct event_data *data)
{
	for (size_t i = 0; data && i < data->size / sizeof(u64); i++) {
		char key[32];

		snprintf(key, sizeof(key), "%s%zu", prefix, i);
		notes_add(notes, key,
			  format("0x%" PRIx64, ((const u64 *)data->bytes)[i]));
	}
}

void notes_add_arguments(struct notes *notes,
			 const struct catalog_function *function,
			 const struct event_data *data)
{
	add_registers(notes, "arg", data);
}

void notes_add_result(struct notes *notes,
		      const struct catalog_function *function,
		      const struct event_data *data)
{
	add_registers(notes, "ret", data);
}

/* As text, in which \xNN stands for any other byte and for a backslash. */
static char *spell_payload(const u8 *bytes, size_t size)
{
	char *raw = xmalloc(size * 4 + 1), *out = raw, *text;

	for (size_t i = 0; i < size; i++) {
		if (bytes[i] && bytes[i] != '\\')
			*out++ = (char)bytes[i];
		else
			out += sprintf(out, "\\x%02x", bytes[i]);
	}
	*out = '\0';
	text = text_escape(raw);
	free(raw);
	return text;
}

void notes_add_payload(struct notes *notes, const struct event *event,
		       const struct event_data *data)
{
	size_t skip = 0;

	if (!data)
		return;
	if (event->kind == EVENT_TYPED && data->size >= sizeof(u64)) {
		notes_add(notes, "type",
			  format("%" PRIu64, *(const u64 *)data->bytes));
		skip = sizeof(u64);
	}
	notes_add(notes, "payload",
		  spell_payload(data->bytes + skip, data->size - skip));
	if (event->flags & EVENT_TRUNCATED)
		notes_add(notes, "truncated", xstrdup("true"));
}

void notes_release(struct notes *notes)
{
	vec_for_each(note, &notes->list) {
		free(note->key);
		free(note->value);
	}
	vec_free(&notes->list);
}
