/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding out what works on this machine. No check changes anything. */
#ifndef XTRACE_DOCTOR_DOCTOR_H
#define XTRACE_DOCTOR_DOCTOR_H

#include "ctl/util/alloc.h"

enum verdict {
	VERDICT_OK,
	/* Tracing works, with a limit. */
	VERDICT_WARNING,
	VERDICT_MISSING,
};

struct finding {
	const char *name;
	enum verdict verdict;
	char *detail;
	/* NULL if there is nothing to do. */
	char *fix;
};

struct doctor {
	/* The folder that holds proc/, sys/, dev/ and lib/. */
	int root;
	VEC(struct finding) findings;
};

/* These go by the files under the root. False means that the way is barred. */
bool check_module(struct doctor *doctor);
bool check_yama(struct doctor *doctor);
void check_tsc(struct doctor *doctor);
void check_sampling(struct doctor *doctor);

/* These try things out. The first two return whether that works. */
bool check_counter(struct doctor *doctor);
bool check_ptrace(struct doctor *doctor);
void check_seccomp(struct doctor *doctor);
void check_policy(struct doctor *doctor);
void check_rseq(struct doctor *doctor);
void check_compilers(struct doctor *doctor, const char *search_path);

void doctor_note(struct doctor *doctor, const char *name, enum verdict verdict,
		 const char *fix, const char *detail, ...) __printf(5, 6);
/* Whether the file at @path under the root has @part in it. */
bool doctor_file_has(const struct doctor *doctor, const char *path,
		     const char *part);
void doctor_release(struct doctor *doctor);

#endif
