// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linked into a program that has XRay's runtime, records it in $XRAY_MODE with
 * $XRAY_CONFIG. XRay's own variables cannot start or flush its FDR mode.
 */
#include <stdlib.h>
#include <sys/mman.h>

/* XRay's headers are C++. These are the values that mean success. */
enum {
	SELECTED = 0,
	PATCHED = 1,
	INITIALIZED = 2,
	FINALIZED = 4,
	FLUSHED = 2
};

int __xray_log_select_mode(const char *mode);
int __xray_log_init_mode(const char *mode, const char *config);
int __xray_patch(void);
int __xray_log_finalize(void);
int __xray_log_flushLog(void);

static void __attribute__((constructor)) begin(void)
{
	const char *mode = getenv("XRAY_MODE");

	if (!mode || __xray_log_select_mode(mode) != SELECTED ||
	    __xray_log_init_mode(mode, getenv("XRAY_CONFIG")) != INITIALIZED ||
	    __xray_patch() != PATCHED)
		abort();
	/* Fault its buffers in beforehand, as xtrace does with its rings. */
	mlockall(MCL_CURRENT);
}

static void __attribute__((destructor)) end(void)
{
	if (__xray_log_finalize() != FINALIZED ||
	    __xray_log_flushLog() != FLUSHED)
		abort();
}
