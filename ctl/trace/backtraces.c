// SPDX-License-Identifier: GPL-2.0-or-later
/* The catalog's backtraces, and what else the observations of threads refer to. */
#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"
#include "ctl/util/demangle.h"

static char *copy_text(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

static char *frame_name(const struct catalog *catalog,
			const struct catalog_location *location,
			const char *symbol)
{
	if (symbol)
		return function_name(symbol, "", 0);
	if (location->object < catalog->objects.count)
		return function_name(NULL,
				     catalog_path(catalog, location->object),
				     location->start ?: location->address);
	if (location->kind == LOCATION_KERNEL)
		return xstrdup("[kernel]");
	return xstrdup(location->kind == LOCATION_TRACER ? "[xtrace]" :
							   "[unknown]");
}

static void free_frames(struct catalog_location *location)
{
	for (u32 i = 0; i < location->nr_frames; i++) {
		free(location->frames[i].symbol);
		free(location->frames[i].name);
		free(location->frames[i].file);
	}
	free(location->frames);
}

static void set_frames(const struct catalog *catalog,
		       struct catalog_location *location,
		       const struct catalog_frame *frames, u32 count)
{
	free_frames(location);
	location->frames = xcalloc(count, sizeof(*frames));
	location->nr_frames = count;
	for (u32 i = 0; i < count; i++)
		location->frames[i] = (struct catalog_frame){
			.symbol = copy_text(frames[i].symbol),
			.name = frame_name(catalog, location, frames[i].symbol),
			.file = copy_text(frames[i].file),
			.line = frames[i].line,
		};
}

u32 catalog_add_location(struct catalog *catalog, enum location_kind kind,
			 u32 object, u64 address, const char *symbol)
{
	struct catalog_location location = { .kind = kind,
					     .object = object,
					     .address = address };

	set_frames(catalog, &location,
		   &(struct catalog_frame){ .symbol = (char *)symbol }, 1);
	vec_push(&catalog->locations, location);
	return catalog->locations.count - 1;
}

void catalog_describe_location(struct catalog *catalog, u32 location, u64 start,
			       const struct catalog_frame *frames, u32 count)
{
	catalog->locations.items[location].start = start;
	set_frames(catalog, &catalog->locations.items[location], frames, count);
	vec_push(&catalog->located, location);
}

u32 catalog_add_backtrace(struct catalog *catalog, u32 caller, u32 location)
{
	vec_push(&catalog->backtraces,
		 (struct catalog_backtrace){ caller, location });
	return catalog->backtraces.count - 1;
}

u32 catalog_add_label(struct catalog *catalog, const char *text)
{
	vec_push(&catalog->labels, xstrdup(text));
	return catalog->labels.count - 1;
}

void catalog_note_missing(struct catalog *catalog, enum feature feature,
			  const char *why)
{
	if (!catalog->missing[feature])
		catalog->missing[feature] = copy_text(why);
}

struct backtrace_frame *catalog_unfold(const struct catalog *catalog,
				       u32 backtrace, size_t *count)
{
	VEC(struct backtrace_frame) frames = {};

	while (backtrace < catalog->backtraces.count) {
		const struct catalog_backtrace *node =
			&catalog->backtraces.items[backtrace];
		const struct catalog_location *location =
			&catalog->locations.items[node->location];

		for (u32 i = location->nr_frames; i--;)
			vec_push(&frames,
				 (struct backtrace_frame){
					 location, &location->frames[i] });
		backtrace = node->caller;
	}
	for (size_t i = 0; i < frames.count / 2; i++) {
		struct backtrace_frame inner = frames.items[i];

		frames.items[i] = frames.items[frames.count - 1 - i];
		frames.items[frames.count - 1 - i] = inner;
	}
	*count = frames.count;
	return frames.items;
}

void catalog_release_backtraces(struct catalog *catalog)
{
	vec_for_each(location, &catalog->locations)
		free_frames(location);
	vec_free(&catalog->locations);
	vec_free(&catalog->located);
	vec_free(&catalog->backtraces);
	free_texts(catalog->labels.items, catalog->labels.count);
	for (size_t i = 0; i < NR_FEATURES; i++)
		free(catalog->missing[i]);
}
