// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/options/options.h"

void record_options_release(struct record_options *options)
{
	vec_for_each(trigger, &options->triggers)
		free(trigger->pattern);
	vec_free(&options->triggers);
	filter_release(&options->filter);
}
