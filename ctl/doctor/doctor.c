// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/doctor/doctor.h"
#include "ctl/process/process.h"

void doctor_note(struct doctor *doctor, const char *name, enum verdict verdict,
		 const char *fix, const char *detail, ...)
{
	struct finding finding = { name, verdict, NULL,
				   fix ? xstrdup(fix) : NULL };
	va_list args;

	va_start(args, detail);
	finding.detail = vformat(detail, args);
	va_end(args);
	vec_push(&doctor->findings, finding);
}

bool doctor_file_has(const struct doctor *doctor, const char *path,
		     const char *part)
{
	char *text __free = proc_read_file(doctor->root, path);

	return text && strstr(text, part);
}

void doctor_release(struct doctor *doctor)
{
	vec_for_each(finding, &doctor->findings) {
		free(finding->detail);
		free(finding->fix);
	}
	vec_free(&doctor->findings);
}
