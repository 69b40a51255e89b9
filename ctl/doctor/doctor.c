// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>
#include <stdio.h>

#include "ctl/doctor/doctor.h"
#include "ctl/process/process.h"

void checkup_note(struct checkup *checkup, const char *name,
		  enum verdict verdict, const char *fix, const char *detail,
		  ...)
{
	struct finding finding = { name, verdict, NULL, fix };
	va_list args;

	va_start(args, detail);
	if (vasprintf(&finding.detail, detail, args) < 0)
		out_of_memory();
	va_end(args);
	vec_push(&checkup->findings, finding);
}

bool checkup_file_has(const struct checkup *checkup, const char *path,
		      const char *part)
{
	char *text = proc_read_file(checkup->root, path);
	bool found = text && strstr(text, part);

	free(text);
	return found;
}

void checkup_release(struct checkup *checkup)
{
	vec_for_each(finding, &checkup->findings)
		free(finding->detail);
	vec_free(&checkup->findings);
}
