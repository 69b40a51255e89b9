/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which request an incident's worst stall served, and what its stalls have in common. */
#ifndef XTRACE_ANALYSIS_FINDING_IDENTIFY_H
#define XTRACE_ANALYSIS_FINDING_IDENTIFY_H
#include "ctl/analysis/finding/groups.h"

void usual_values_add(struct usual_values *usual, const struct clues *identity);

void incident_identify(struct incident *incident, const struct groups *groups,
		       const struct group *group);
void incident_release_values(struct incident *incident);

#endif
