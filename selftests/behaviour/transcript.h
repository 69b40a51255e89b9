/* SPDX-License-Identifier: GPL-2.0-only */
/* What a target did, in the words of "xtracectl dump". */
#ifndef XTRACE_SELFTESTS_BEHAVIOUR_TRANSCRIPT_H
#define XTRACE_SELFTESTS_BEHAVIOUR_TRANSCRIPT_H

#include "selftests/lib/process.h"

/*
 * A line for each event of process @pid in xtrace.data, such as "enter f (n=1)"
 * or "tail  f -> g". Gaps show too, and the recorder's other notes do not.
 */
char *transcript_of(pid_t pid);

/* Detaches cleanly first. */
char *transcript_after(struct process *tracer, pid_t pid);

/* Builds of one source, which share an attachment to spare a guest's time. */
struct group {
	struct process *tracer;
	/* Ends with one that has no name. */
	struct build {
		const char *name;
		struct process *target;
		char *transcript;
		/* For the test's own use. */
		long answer;
	} builds[];
};

#define for_each_build(build, group) \
	for (struct build *build = (group)->builds; (build)->name; (build)++)

/* @option may be NULL. */
#define group_attach(option, ...) group_attach_argv(option, ARGV(__VA_ARGS__))
struct group *group_attach_argv(const char *option,
				const char *const samples[]);
/* Detaches cleanly, and fills in the transcripts. */
void group_detach(struct group *group);

#define EXPECT_TRANSCRIPTS(expected, group)               \
	for_each_build(build, group) {                    \
		EXPECT_STREQ(expected, build->transcript) \
		TH_LOG("in %s", build->name);             \
	}

/*
 * Whether @transcript is as expected/MACHINE/@name.txt says, or else
 * expected/@name.txt. There a star stands for any part of a line, and a line of
 * three dots for any lines.
 */
bool is_as_filed(const char *name, const char *transcript);

#define EXPECT_FILED(file, build)                                      \
	do {                                                           \
		EXPECT_TRUE(is_as_filed(file, (build)->transcript))    \
		TH_LOG("%s:\n%s", (build)->name, (build)->transcript); \
	} while (0)

/* One string from a list that ends with NULL. */
char *joined(const char *const parts[]);

/* The lines of a call that returns, around those of its @callees. */
#define CALL(name, callees) "enter " name "\n" callees "exit  " name "\n"

#endif
