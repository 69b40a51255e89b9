/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From accounts to the finding's own data, and from that to sentences. */
#ifndef XTRACE_ANALYSIS_FINDING_DESCRIBE_H
#define XTRACE_ANALYSIS_FINDING_DESCRIBE_H

#include "ctl/analysis/finding/groups.h"

/* What @count like links did together. The first one's thread stands for all. */
void activity_describe(struct activity *activity, const struct groups *groups,
		       const struct link *links, size_t count);
/* Take away its path and source, which would blame a function. */
void activity_forget_place(struct activity *activity);
void activity_release(struct activity *activity);

/* The sentence of an incident whose other members are set. */
char *incident_text(const struct incident *incident);

#endif
