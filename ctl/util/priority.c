// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "ctl/util/base.h"
#include "ctl/util/parallel.h"
#include "ctl/util/priority.h"

/* The scheduler's weight grows by this with each step of niceness. */
#define WEIGHT_STEP 1.25
/* Up to this many threads for each CPU, an equal share will do. */
#define CROWD 2

static int steps_to_match(void)
{
	FILE *file = fopen("/proc/loadavg", "re");
	double rivals;
	char running[16] = "";

	if (!file)
		return 0;
	if (fscanf(file, "%*s %*s %*s %15s", running) != 1)
		running[0] = '\0';
	fclose(file);
	rivals = strtod(running, NULL) / (double)usable_cpus();
	return rivals > CROWD ? (int)ceil(log(rivals) / log(WEIGHT_STEP)) : 0;
}

void priority_match_load(void)
{
	static int given = INT_MAX, steps;
	int wanted = steps_to_match();
	struct dirent *entry;
	DIR *threads;

	if (wanted == steps)
		return;
	if (given == INT_MAX)
		given = getpriority(PRIO_PROCESS, 0);
	steps = wanted;
	threads = opendir("/proc/self/task");
	while (threads && (entry = readdir(threads)))
		if (entry->d_name[0] != '.')
			setpriority(PRIO_PROCESS,
				    strtoul(entry->d_name, NULL, 10),
				    given - steps);
	if (threads)
		closedir(threads);
}
