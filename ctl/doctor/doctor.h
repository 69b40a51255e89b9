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
	const char *fix;
};

struct checkup {
	/* The folder that holds proc/, sys/, dev/ and lib/. */
	int root;
	VEC(struct finding) findings;
};

/* These go by the files under the root. False means that the way is barred. */
bool check_module(struct checkup *checkup);
bool check_yama(struct checkup *checkup);
void check_tsc(struct checkup *checkup);

/* These try things out. The first two return whether that works. */
bool check_counter(struct checkup *checkup);
bool check_ptrace(struct checkup *checkup);
void check_seccomp(struct checkup *checkup);
void check_rseq(struct checkup *checkup);
void check_compilers(struct checkup *checkup, const char *search_path);

void checkup_note(struct checkup *checkup, const char *name,
		  enum verdict verdict, const char *fix, const char *detail,
		  ...) __printf(5, 6);
/* Whether the file at @path under the root has @part in it. */
bool checkup_file_has(const struct checkup *checkup, const char *path,
		      const char *part);
void checkup_release(struct checkup *checkup);

#endif
