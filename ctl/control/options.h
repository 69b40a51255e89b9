/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Recording options on the control socket. They travel as they were typed, as
 * in [["function", "main"], ["args", null]], and the tracer parses them again.
 */
#ifndef CTL_CONTROL_OPTIONS_H
#define CTL_CONTROL_OPTIONS_H

#include <jansson.h>

#include "ctl/record/options/table.h"

/* Both refuse, by name, an option that is not allowed in @place. */
int options_to_json(const struct record_options *options,
		    enum option_place place, json_t **json);
/* Adds to @options, and finishes them. */
int options_from_json(json_t *json, enum option_place place,
		      struct record_options *options);

#endif
