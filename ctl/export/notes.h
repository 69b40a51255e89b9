/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The named values that a timeline shows beside a slice or a mark. */
#ifndef XTRACE_EXPORT_NOTES_H
#define XTRACE_EXPORT_NOTES_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"

/* Both are UTF-8. */
struct note {
	char *key;
	char *value;
};

/* All zeroes is an empty list. */
struct notes {
	VEC(struct note) list;
};

/* Copies @key, and takes over @value. */
void notes_add(struct notes *notes, const char *key, char *value);

/* For these, @data may be NULL. */
void notes_add_arguments(struct notes *notes,
			 const struct catalog_function *function,
			 const struct event_data *data);
void notes_add_result(struct notes *notes, const struct catalog *catalog,
		      u32 function, const struct event_data *data);
void notes_add_payload(struct notes *notes, const struct event *event,
		       const struct event_data *data);

/* Leaves it empty. */
void notes_release(struct notes *notes);

#endif
