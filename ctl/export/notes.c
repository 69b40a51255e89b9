// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/signature.h"
#include "ctl/export/job.h"
#include "ctl/trace/captured.h"
#include "ctl/util/text.h"

void notes_add(struct notes *notes, const char *key, char *value)
{
	vec_push(&notes->list,
		 (struct note){ text_to_utf8(key), text_to_utf8(value) });
	free(value);
}

static void add_registers(struct notes *notes, const struct event_data *data)
{
	for (size_t i = 0; i < data->size / sizeof(u64); i++) {
		char key[32];

		snprintf(key, sizeof(key), "arg%zu", i);
		notes_add(notes, key,
			  format("0x%" PRIx64, ((const u64 *)data->bytes)[i]));
	}
}

void notes_add_arguments(struct notes *notes,
			 const struct catalog_function *function,
			 const struct event_data *data)
{
	json_t *arguments, *argument;
	size_t i;

	if (!data)
		return;
	arguments = signature_arguments_json(function->signature, data);
	if (!arguments)
		add_registers(notes, data);
	json_array_foreach(arguments, i, argument) {
		const char *name = json_get_text(argument, "name");
		const char *text = json_get_text(argument, "text");
		char key[32];

		snprintf(key, sizeof(key), "arg%zu", i);
		notes_add(notes, name && *name ? name : key,
			  xstrdup(text ?: ""));
	}
	json_decref(arguments);
}

void notes_add_result(struct notes *notes, const struct catalog *catalog,
		      u32 function, const struct event_data *data)
{
	char *text = signature_result_text(
		catalog->machine, catalog->functions.items[function].signature,
		data);

	if (text)
		notes_add(notes, "return", text);
}

void notes_add_captured(struct notes *notes, const struct catalog *catalog,
			const struct event_data *list)
{
	for_each_captured(value, list)
		notes_add(notes, captured_name(catalog, value),
			  captured_plain_text(value));
}

/* As text, in which \xNN stands for any other byte and for a backslash. */
static char *spell_payload(const u8 *bytes, size_t size)
{
	char *raw __free = xmalloc(size * 4 + 1), *out = raw;

	for (size_t i = 0; i < size; i++) {
		if (bytes[i] && bytes[i] != '\\')
			*out++ = (char)bytes[i];
		else
			out += sprintf(out, "\\x%02x", bytes[i]);
	}
	*out = '\0';
	return text_escape(raw);
}

void notes_add_payload(struct notes *notes, const struct event *event,
		       const struct event_data *data)
{
	size_t skip = 0;

	if (!data)
		return;
	if (event->kind == EVENT_PAYLOAD) {
		notes_add(notes, "payload",
			  captured_plain_text(payload_text(data)));
		return;
	}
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
