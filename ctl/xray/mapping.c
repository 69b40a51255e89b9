// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yaml.h>

#include "ctl/util/log.h"
#include "ctl/xray/xray.h"

#define MAPPING_SIZE_LIMIT (16U << 20)
#define NESTING_LIMIT	   32
#define NO_BREAK_SPACE	   "\xc2\xa0"
#define BUILD_ID_COMMENT   "# build-id of object "

struct reader {
	const char *path;
	char *text;
	size_t size;
	yaml_document_t document;
	struct xray_mapping *mapping;
};

#define fail_at(reader, node, why, ...)                \
	fail(-EBADMSG, "%s:%zu: " why, (reader)->path, \
	     (node)->start_mark.line + 1, ##__VA_ARGS__)

void xray_mapping_add(struct xray_mapping *mapping, u32 id, const char *path,
		      const char *build_id)
{
	vec_push(&mapping->objects, (struct xray_object){
					    .id = id,
					    .path = xstrdup(path),
					    .build_id = xstrdup(build_id ?: ""),
				    });
}

void xray_mapping_release(struct xray_mapping *mapping)
{
	vec_for_each(object, &mapping->objects) {
		free(object->path);
		free(object->build_id);
	}
	vec_free(&mapping->objects);
}

static const char *scalar(const yaml_node_t *node)
{
	return node->type == YAML_SCALAR_NODE ?
		       (const char *)node->data.scalar.value :
		       NULL;
}

/* The value of @key, which @parent must have once. */
static int find_member(struct reader *reader, const yaml_node_t *parent,
		       const char *key, yaml_node_t **value)
{
	*value = NULL;
	if (parent->type != YAML_MAPPING_NODE)
		return fail_at(
			reader, parent,
			"expected '%s:'; is this an XRay object mapping?", key);
	for (yaml_node_pair_t *pair = parent->data.mapping.pairs.start;
	     pair < parent->data.mapping.pairs.top; pair++) {
		yaml_node_t *name =
			yaml_document_get_node(&reader->document, pair->key);

		if (strcasecmp(scalar(name) ?: "", key) != 0)
			continue;
		if (*value)
			return fail_at(reader, name,
				       "'%s' is given twice; keep one", key);
		*value = yaml_document_get_node(&reader->document, pair->value);
	}
	return *value ? 0 : fail_at(reader, parent, "'%s' is missing", key);
}

static int read_number(struct reader *reader, const yaml_node_t *parent,
		       const char *key, s64 least, s64 most, u32 *number)
{
	const char *text;
	yaml_node_t *node;
	int err = find_member(reader, parent, key, &node);
	char *end;
	s64 value;

	if (err)
		return err;
	text = scalar(node) ?: "";
	value = strtoll(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (end == text || *end || value < least || value > most)
		return fail_at(reader, node,
			       "'%s' must be a whole number from %" PRId64
			       " to %" PRId64 ", not '%s'",
			       key, least, most, text);
	*number = (u32)value;
	return 0;
}

static bool is_null(const yaml_node_t *node)
{
	const char *text = scalar(node);

	return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       (!text[0] || !strcmp(text, "~") || !strcasecmp(text, "null"));
}

/* YAML cannot hold a byte that is not UTF-8, so we write it as the text "\xNN". */
static void restore_bytes(char *path)
{
	for (char *at = path; (at = strstr(at, "\\x")); at++) {
		char digits[3] = {};
		u8 byte;

		if (!isxdigit((u8)at[2]) || !isxdigit((u8)at[3]))
			continue;
		byte = strtoul(memcpy(digits, at + 2, 2), NULL, 16);
		if (byte < 0x80)
			continue;
		*at = (char)byte;
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

static int read_object(struct reader *reader, const yaml_node_t *node)
{
	struct xray_mapping *mapping = reader->mapping;
	int folder = (int)(basename(reader->path) - reader->path), err;
	yaml_node_t *path_node;
	const char *path;
	char *resolved __free = NULL;
	u32 id;

	err = read_number(reader, node, "id", INT32_MIN, UINT32_MAX, &id) ?:
		      find_member(reader, node, "path", &path_node);
	if (err)
		return err;
	path = is_null(path_node) ? "" : scalar(path_node);
	if (!path)
		return fail_at(
			reader, path_node,
			"'path' must be a file's name; put it in quotes");

	id &= (UINT64_C(1) << mapping->object_bits) - 1;
	vec_for_each(other, &mapping->objects)
		if (other->id == id)
			return fail_at(
				reader, node,
				"two objects have id %u (in %u bits); give each its own",
				id, mapping->object_bits);
	resolved = format("%.*s%s", path[0] && path[0] != '/' ? folder : 0,
			  reader->path, path);
	if (access(resolved, F_OK))
		restore_bytes(resolved);
	xray_mapping_add(mapping, id, resolved, NULL);
	return 0;
}

static int read_document(struct reader *reader)
{
	yaml_node_t *root = yaml_document_get_root_node(&reader->document);
	yaml_node_t *objects;
	int err;

	if (!root)
		return fail(-EBADMSG,
			    "%s is empty; give an XRay object mapping",
			    reader->path);
	err = read_number(reader, root, "num_object_bits", 0, 31,
			  &reader->mapping->object_bits) ?:
		      find_member(reader, root, "objects", &objects);
	if (err || is_null(objects))
		return err;
	if (objects->type != YAML_SEQUENCE_NODE)
		return fail_at(reader, objects, "'objects' must be a list");

	for (yaml_node_item_t *item = objects->data.sequence.items.start;
	     !err && item < objects->data.sequence.items.top; item++) {
		if (reader->mapping->objects.count == XRAY_OBJECT_LIMIT)
			return fail_at(reader, objects,
				       "the limit is %u objects",
				       XRAY_OBJECT_LIMIT);
		err = read_object(reader, yaml_document_get_node(
						  &reader->document, *item));
	}
	return err;
}

/* Only a line of its own counts, since a path may hold the same words. */
static void read_build_ids(struct reader *reader)
{
	size_t length = strlen(BUILD_ID_COMMENT);

	for (char *at = reader->text; *at; at += strcspn(at, "\r\n")) {
		u64 id;

		at += strspn(at, " \t\r\n");
		if (strncmp(at, BUILD_ID_COMMENT, length) != 0)
			continue;
		id = strtoull(at + length, &at, 10);
		at += strspn(at, ": ");
		vec_for_each(object, &reader->mapping->objects) {
			if (object->id != id)
				continue;
			free(object->build_id);
			object->build_id = must_alloc(
				strndup(at, strspn(at, "0123456789abcdef")));
		}
	}
}

static void start_parser(const struct reader *reader, yaml_parser_t *parser)
{
	if (!yaml_parser_initialize(parser))
		out_of_memory();
	yaml_parser_set_input_string(parser, (const u8 *)reader->text,
				     reader->size);
}

/* libyaml's time grows with the square of the depth. */
static bool nests_too_deeply(const struct reader *reader)
{
	yaml_parser_t parser;
	yaml_event_t event;
	int depth = 0;

	start_parser(reader, &parser);
	while (depth <= NESTING_LIMIT && yaml_parser_parse(&parser, &event) &&
	       event.type != YAML_NO_EVENT) {
		depth += event.type == YAML_SEQUENCE_START_EVENT ||
			 event.type == YAML_MAPPING_START_EVENT;
		depth -= event.type == YAML_SEQUENCE_END_EVENT ||
			 event.type == YAML_MAPPING_END_EVENT;
		yaml_event_delete(&event);
	}
	yaml_parser_delete(&parser);
	return depth > NESTING_LIMIT;
}

/* libyaml blames a "character" for what editors and web pages put in. */
static const char *explain(const struct reader *reader,
			   const yaml_parser_t *parser)
{
	const char *line = reader->text;
	size_t length;

	for (size_t i = 0; i < parser->problem_mark.line && *line; i++) {
		line += strcspn(line, "\n");
		line += *line == '\n';
	}
	length = strcspn(line, "\n");
	if (line[strspn(line, " ")] == '\t')
		return "it is indented with a tab; use spaces";
	if (!strncmp(line, "```", 3))
		return "it is a Markdown fence; delete it";
	if (memmem(reader->text, line + length - reader->text, NO_BREAK_SPACE,
		   strlen(NO_BREAK_SPACE)))
		return "there is a no-break space here or above; use a plain one";
	return parser->problem ?: "out of memory";
}

static int fail_to_parse(const struct reader *reader,
			 const yaml_parser_t *parser)
{
	if (parser->error == YAML_READER_ERROR)
		return fail(
			-EBADMSG,
			"%s is not text (%s); give an XRay object mapping, saved as UTF-8",
			reader->path, parser->problem);
	return fail(-EBADMSG, "%s:%zu: not valid YAML: %s", reader->path,
		    parser->problem_mark.line + 1, explain(reader, parser));
}

/* Objects in a second document would otherwise go unnamed, without a word. */
static int expect_end(struct reader *reader, yaml_parser_t *parser)
{
	yaml_node_t *root;
	int err = 0;

	if (!yaml_parser_load(parser, &reader->document))
		return fail_to_parse(reader, parser);
	root = yaml_document_get_root_node(&reader->document);
	if (root && !is_null(root))
		err = fail_at(
			reader, root,
			"a second mapping starts here; keep one to a file");
	yaml_document_delete(&reader->document);
	return err;
}

static int parse(struct reader *reader)
{
	yaml_parser_t parser;
	int err;

	if (nests_too_deeply(reader))
		return fail(-EBADMSG,
			    "%s nests too deeply to be an XRay object mapping",
			    reader->path);
	start_parser(reader, &parser);
	if (yaml_parser_load(&parser, &reader->document)) {
		err = read_document(reader);
		yaml_document_delete(&reader->document);
		err = err ?: expect_end(reader, &parser);
	} else {
		err = fail_to_parse(reader, &parser);
	}
	yaml_parser_delete(&parser);
	return err;
}

static int load_text(struct reader *reader)
{
	FILE *file = fopen(reader->path, "re");
	int err = 0;

	if (!file)
		return fail_errno("cannot open %s", reader->path);
	/* It may be a pipe, which has no size. */
	for (size_t room = BUFSIZ;
	     room <= MAPPING_SIZE_LIMIT && !feof(file) && !ferror(file);
	     room *= 2) {
		reader->text = xreallocarray(reader->text, room + 1, 1);
		reader->size += fread(reader->text + reader->size, 1,
				      room - reader->size, file);
		reader->text[reader->size] = '\0';
	}
	if (ferror(file))
		err = fail_errno("cannot read %s", reader->path);
	else if (!feof(file))
		err = fail(-EFBIG,
			   "%s is too large to be an XRay object mapping",
			   reader->path);
	fclose(file);
	return err;
}

int xray_mapping_read(const char *path, struct xray_mapping *mapping)
{
	struct reader reader = { .path = path, .mapping = mapping };
	int err;

	*mapping = (struct xray_mapping){};
	err = load_text(&reader) ?: parse(&reader);
	if (err)
		xray_mapping_release(mapping);
	else
		read_build_ids(&reader);
	free(reader.text);
	return err;
}

void xray_mapping_write(const struct xray_mapping *mapping, FILE *out)
{
	fprintf(out, "--- !XRayMapping\nnum_object_bits: %u\nobjects:%s\n",
		mapping->object_bits, mapping->objects.count ? "" : " []");
	vec_for_each(object, &mapping->objects) {
		fprintf(out, "  - id: %u\n    path: ", object->id);
		yaml_print_quoted(out, object->path);
		fputc('\n', out);
	}
	vec_for_each(object, &mapping->objects)
		if (object->build_id[0] &&
		    !object->build_id[strspn(object->build_id,
					     "0123456789abcdef")])
			fprintf(out, BUILD_ID_COMMENT "%u: %s\n", object->id,
				object->build_id);
	fputs("...\n", out);
}

int xray_object_open(const struct xray_object *object, struct image **image)
{
	struct stat status;
	int err;

	*image = NULL;
	if (!object->path[0]) {
		pr_warn("the mapping has no path for object %u; its functions get no names",
			object->id);
		return 0;
	}
	if (stat(object->path, &status) && errno == ENOENT)
		return fail(
			-ENOENT,
			"object %u, %s, is missing; put it back, or correct its path in the mapping",
			object->id, object->path);
	err = image_open_path(object->path, image);
	if (err || !object->build_id[0] ||
	    !strcmp(object->build_id, (*image)->build_id))
		return err;

	image_close(*image);
	*image = NULL;
	return fail(
		-ESTALE,
		"object %u, %s, has been rebuilt since it was traced; point the mapping at the file with build id %s",
		object->id, object->path, object->build_id);
}

/* Ids as XRay's runtime packs them, and the mapping of their objects. */

#define MAX_OBJECTS	((1U << XRAY_OBJECT_BITS) - 1)
#define MAX_FUNCTION_ID (UINT32_MAX >> XRAY_OBJECT_BITS)

/* Object 0 is the executable: the first one, if the trace follows an exec. */
static void number_objects(const struct catalog *catalog, u32 *numbers,
			   struct xray_mapping *mapping)
{
	const struct catalog_object *objects = catalog->objects.items;
	size_t count = catalog->objects.count, first = 0;
	u32 next = 1;

	while (first < count && !objects[first].is_executable)
		first++;
	if (first < count)
		xray_mapping_add(mapping, 0, objects[first].path,
				 objects[first].build_id);
	for (size_t i = 0; i < count; i++) {
		numbers[i] = i == first ? 0 : next++;
		if (i != first)
			xray_mapping_add(mapping, numbers[i], objects[i].path,
					 objects[i].build_id);
	}
}

static int pack_ids(const struct catalog *catalog, const u32 *numbers, u32 *ids)
{
	vec_for_each(function, &catalog->functions) {
		u32 id = function->xray_id;

		if (id > MAX_FUNCTION_ID)
			return fail(
				-ERANGE,
				"%s has XRay id %u, and packed ids stop at %u; export without --packed-ids",
				function->name, id, MAX_FUNCTION_ID);
		*ids++ = id ? xray_pack_id(XRAY_OBJECT_BITS,
					   numbers[function->object], id) :
			      0;
	}
	return 0;
}

int xray_pack_ids(const struct catalog *catalog, u32 *ids,
		  struct xray_mapping *mapping)
{
	u32 numbers[MAX_OBJECTS];

	if (catalog->objects.count > MAX_OBJECTS)
		return fail(
			-ERANGE,
			"the trace has %zu objects, and packed ids allow %u; export without --packed-ids, or record with --object",
			catalog->objects.count, MAX_OBJECTS);
	mapping->object_bits = XRAY_OBJECT_BITS;
	number_objects(catalog, numbers, mapping);
	return pack_ids(catalog, numbers, ids);
}
