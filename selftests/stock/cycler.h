/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One recorder that takes a process in and lets it go, as xtraced does, and so
 * plans it only once. It is apart from the test because ctl/ has another struct
 * process. Any failure, or any warning, fails the test.
 */
#ifndef XTRACE_SELFTESTS_STOCK_CYCLER_H
#define XTRACE_SELFTESTS_STOCK_CYCLER_H

#include <sys/types.h>

struct recorder;

/*
 * It traces the functions of Redis that match the NULL-terminated @patterns. A recorder ends
 * with its last process, so it holds the process @anchor throughout.
 */
struct recorder *cycler_start(pid_t anchor, const char *const patterns[]);
/* Returns how many functions are live, once one has recorded an event. */
unsigned int cycler_attach(struct recorder *recorder, pid_t pid);
void cycler_detach(struct recorder *recorder, pid_t pid);
/* Returns how many events it has seen. */
unsigned long long cycler_stop(struct recorder *recorder);

#endif
