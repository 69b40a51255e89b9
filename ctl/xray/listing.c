// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An instrumentation map in YAML: a list with a mapping of scalars for each sled.
 * It may have millions, so it is read as a stream.
 */
#include <yaml.h>

#include "ctl/util/log.h"
#include "ctl/xray/xray.h"

struct reader {
	const char *path;
	yaml_parser_t parser;
	/* The latest. */
	yaml_event_t event;
};

struct listed_sled {
	bool has_id;
	u64 id;
	u64 function;
	char *name;
};

static int fail_here(const struct reader *reader, const char *why)
{
	return fail(-EBADMSG,
		    "%s:%zu: %s; give the map as 'llvm-xray extract' writes it",
		    reader->path, reader->event.start_mark.line + 1, why);
}

/* Returns the next event's type. */
static int advance(struct reader *reader)
{
	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return reader->event.type;
	return fail(-EBADMSG, "%s:%zu: not valid YAML: %s", reader->path,
		    reader->parser.problem_mark.line + 1,
		    reader->parser.problem ?: "out of memory");
}

static const char *scalar(const struct reader *reader)
{
	return (const char *)reader->event.data.scalar.value;
}

/* Ids that are packed may be negative. */
static int read_number(const struct reader *reader, u64 *number)
{
	const char *text = scalar(reader);
	char *end;

	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return end == text || *end ? fail_here(reader, "expected a number") : 0;
}

static int read_member(struct reader *reader, struct listed_sled *sled)
{
	char *key __free = xstrdup(scalar(reader));
	int type = advance(reader);

	if (type < 0)
		return type;
	if (type != YAML_SCALAR_EVENT)
		return fail_here(reader, "expected a number or a name");
	if (!strcmp(key, "function-name") && !sled->name)
		sled->name = xstrdup(scalar(reader));
	if (!strcmp(key, "function"))
		return read_number(reader, &sled->function);
	if (strcmp(key, "id") != 0)
		return 0;
	sled->has_id = true;
	return read_number(reader, &sled->id);
}

static void add_function(struct map *functions, const struct listed_sled *sled)
{
	size_t size = strlen(sled->name ?: "") + 1;
	struct xray_listed_function *function;

	if (map_get(functions, (u32)sled->id))
		return;
	function = xmalloc(sizeof(*function) + size);
	function->address = sled->function;
	memcpy(function->name, sled->name ?: "", size);
	map_put(functions, (u32)sled->id, function);
}

static int read_sled(struct reader *reader, struct map *functions, bool *named)
{
	struct listed_sled sled = {};
	int type, err = 0;

	while (!err && (type = advance(reader)) == YAML_SCALAR_EVENT)
		err = read_member(reader, &sled);
	if (type < 0)
		err = type;
	if (!err && (type != YAML_MAPPING_END_EVENT || !sled.has_id))
		err = fail_here(reader, "expected a sled with an 'id'");
	if (!err)
		add_function(functions, &sled);
	*named |= sled.name && sled.name[0];
	free(sled.name);
	return err;
}

static int read_list(struct reader *reader, struct map *functions)
{
	bool named = false;
	int type;

	do
		type = advance(reader);
	while (type == YAML_STREAM_START_EVENT ||
	       type == YAML_DOCUMENT_START_EVENT);
	if (type != YAML_SEQUENCE_START_EVENT) {
		error_take(min(type, 0));
		return -ENOEXEC;
	}

	while ((type = advance(reader)) == YAML_MAPPING_START_EVENT) {
		int err = read_sled(reader, functions, &named);

		if (err)
			return err;
	}
	if (type < 0)
		return type;
	if (type != YAML_SEQUENCE_END_EVENT || !functions->count)
		return fail_here(reader, "expected a sled with an 'id'");
	if (!named)
		pr_warn("%s has no names, so functions are shown by address; make it with 'llvm-xray extract --symbolize'",
			reader->path);
	return 0;
}

int xray_listing_read(const char *path, struct map *functions)
{
	struct reader reader = { .path = path };
	FILE *file = fopen(path, "re");
	int err;

	if (!file)
		return fail_errno("cannot open %s", path);
	if (!yaml_parser_initialize(&reader.parser))
		out_of_memory();
	yaml_parser_set_input_file(&reader.parser, file);
	err = read_list(&reader, functions);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	fclose(file);
	return err;
}
