// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the kernel's headers offer. Its version does not say, since distributions
 * backport. Each probe poses as a file of its own, and Kbuild defines the name of
 * every one about which the compiler has nothing to say.
 */
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/rseq.h>
#include <linux/shmem_fs.h>
#include <trace/events/sched.h>

#if defined(CONFIG_ARM64) && __has_include(<linux/rseq_entry.h>)
#include <linux/rseq_entry.h>
#endif

#define PROBE(expression)                                    \
	static inline void __PASTE(probe, __COUNTER__)(void) \
	{                                                    \
		(void)(expression);                          \
	}

#line 1 "HAVE_VM_FLAGS_SET"
PROBE(vm_flags_set)
#line 1 "HAVE_GET_PAGES_WITHOUT_VMAS"
PROBE(get_user_pages_remote(NULL, 0, 0, 0, NULL, NULL))
#line 1 "HAVE_PIN_PAGES_WITHOUT_VMAS"
PROBE(pin_user_pages_remote(NULL, 0, 0, 0, NULL, NULL))
#line 1 "HAVE_FILE_USER_INODE"
PROBE(file_user_inode)
#line 1 "HAVE_HRTIMER_SETUP"
PROBE(hrtimer_setup)
#line 1 "HAVE_EXIT_GROUP_DEAD"
PROBE(trace_sched_process_exit(NULL, true))
#line 1 "HAVE_VFS_MMAP"
PROBE(vfs_mmap)
#line 1 "HAVE_MM_FLAGS_TEST"
PROBE(mm_flags_test)
#line 1 "HAVE_RSEQ_SCHED_SWITCH_EVENT"
PROBE(rseq_sched_switch_event)
#line 1 "HAVE_RSEQ_LEGACY_EXIT"
PROBE(rseq_exit_to_user_mode_legacy)
#line 1 "HAVE_SHMEM_VMA_FLAGS"
PROBE(shmem_file_setup("", 0, (vma_flags_t){}))
