/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recording options as JSON, for handing an attachment to the daemon. */
#ifndef CTL_CONTROL_OPTIONS_H
#define CTL_CONTROL_OPTIONS_H

#include <jansson.h>

#include "ctl/record/options/options.h"

/* All but the backend and the output. */
json_t *options_to_json(const struct record_options *options);
/* The patterns of the filter point into @json. */
int options_from_json(json_t *json, struct record_options *options);

#endif
