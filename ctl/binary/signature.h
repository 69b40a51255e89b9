/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Showing captured registers as a function's arguments and result.
 *
 * A signature, which image_function_signature() makes from DWARF, says which
 * bits of an event's data hold what; signature_format.h has its grammar. It may
 * come from an untrusted file: a NULL or malformed one gives the registers in
 * hex, named as on the catalog's @machine. Every result is the caller's to free,
 * and text is safe to print.
 */
#ifndef XTRACE_BINARY_SIGNATURE_H
#define XTRACE_BINARY_SIGNATURE_H

#include <jansson.h>

#include "ctl/trace/event.h"

/*
 * Such as "n=3, at={x=1.5, y=2}, big=<not captured>", without parentheses. NULL
 * if @data is.
 */
char *signature_arguments_text(const char *machine, const char *stored,
			       const struct event_data *data);
/* Such as "42". NULL if @data is, or if the function returns nothing. */
char *signature_result_text(const char *machine, const char *stored,
			    const struct event_data *data);

/*
 * An array of {"name", "type", "value", "text"}, where "value" is null for what
 * was not captured. NULL without @data or a usable signature.
 */
json_t *signature_arguments_json(const char *stored,
				 const struct event_data *data);
/* One such object, without a name. Also NULL if nothing is returned. */
json_t *signature_result_json(const char *stored,
			      const struct event_data *data);

/* Every register in @data, as an array of hex strings. */
json_t *registers_json(const struct event_data *data);

#endif
