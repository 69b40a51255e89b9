/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How processes join and leave a recording. For the recorder's own use. */
#ifndef XTRACE_RECORD_MEMBERS_H
#define XTRACE_RECORD_MEMBERS_H

#include "ctl/record/recorder.h"

/* Take over @process, even on failure. */
int members_join(struct recorder *recorder, struct family *family,
		 struct process *process, struct attachment **result);
/* Close the attachments that have ended, and follow those that called exec. */
void members_reap(struct recorder *recorder);
/* Free the families that can gain no more members. */
void members_forget_families(struct recorder *recorder);
void members_found_child(struct children *children, struct family *family,
			 pid_t pid, u64 since_ns);

/* The CPU time that all members, past and present, have used. */
u64 members_cpu_time(struct recorder *recorder);

/* Say why not, if the options leave @family with nothing to trace. */
int family_check(const struct recorder *recorder, const struct family *family);
/* The same for one @pattern. */
int family_check_pattern(const struct recorder *recorder,
			 const struct family *family, const char *pattern);

#endif
