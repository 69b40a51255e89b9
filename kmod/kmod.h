/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Locks nest in this order:
 *
 *	attachment->lock, or buffer->read_lock
 *	  the registry's lock
 *	  any mmap_lock, the target's or the caller's
 *	    attachment->arm_lock, or the lock of the pokes or of the notices
 *
 * So mmap(), like poll(), the timer, the probes and netlink, does without
 * attachment->lock. They use only what stays the same once it is published, and
 * counters that are written with WRITE_ONCE().
 */
#ifndef XTRACE_KMOD_KMOD_H
#define XTRACE_KMOD_KMOD_H

#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/uidgid.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "kmod/compat.h"
#include "trampolines/patch.h"
#include "uapi/xtrace_netlink.h"

/* For sizes that the user chooses: fail rather than warn or kill. */
#define XTRACE_GFP_LARGE \
	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

/* A file's code may lie in this many segments that are loaded apart. */
#define XTRACE_MAX_SEGMENTS 8

/* An attachment's rings. The tracer's mappings of them hold the device open. */
struct xtrace_buffer {
	struct xtrace_rings rings;
	void *memory;
	size_t size;
	u32 watermark;
	kuid_t payer;
	/* The file that the target maps in their place. */
	struct file *backing;
	/* Writers that cannot be fenced may have seen its address. */
	bool must_park;
	/* Serialises read(), and guards @next_ring and @bounce. */
	struct mutex read_lock;
	u32 next_ring;
	u8 *bounce;
	/* Guards @heads, the sum of the heads when @bytes was last raised. */
	spinlock_t count_lock;
	u32 heads;
	u64 bytes;
};

struct xtrace_object {
	struct xtrace_arena arena;
	/* The text is where this file is mapped at one of these biases. */
	struct file *file;
	unsigned long biases[XTRACE_MAX_SEGMENTS];
	unsigned int nr_biases;
	/* Pinned, so that disarming cannot fail. */
	struct page *control;
	u64 earlier_strays;
	bool armed;
	/* A bit for each sled or group that is switched on. */
	unsigned long *live;
	/* Only with detours. Allocated early, so that restoring cannot lack it. */
	struct xtrace_poke *poke;
	kuid_t payer;
	size_t charged;
};

/* Instructions to replace, and their pages, pinned unless a change is missed. */
struct xtrace_poke {
	struct mm_struct *mm;
	struct list_head link;
	u32 count;
	struct xtrace_change changes[XTRACE_MAX_CHANGES];
	struct page *pages[XTRACE_MAX_CHANGES];
};

enum xtrace_flag {
	XTRACE_BOUND,
	XTRACE_ARMED,
	XTRACE_DETACHING,
	XTRACE_DETACHED,
	/* Its exec or exit has been announced. */
	XTRACE_ENDED,
	/* The causes of xtrace_halt(). */
	XTRACE_NO_COUNTER,
	XTRACE_NO_RINGS,
	XTRACE_OVERWRITTEN,
};

/* One open file of the device. */
struct xtrace_attachment {
	/* Serialises the ioctls and the teardown. */
	struct mutex lock;
	unsigned long flags;
	/* Orders arming and xtrace_halt(). An erased object outlives it. */
	raw_spinlock_t arm_lock;

	/* Set by BIND. @mm is grabbed, which does not keep its memory. */
	u64 id;
	struct mm_struct *mm;
	struct pid *target;
	pid_t target_nr;
	struct pid *tracer;
	kuid_t uid;
	kuid_t payer;

	struct xtrace_buffer *buffer;
	/* In its place, the tracer's file and the rings in that. */
	struct file *shared_file;
	struct xtrace_rings shared_rings;
	struct xarray objects;
	u32 next_object;
	u32 nr_objects;
	u32 nr_patched;
	size_t charged;
	u64 removed_strays;

	wait_queue_head_t readers;
	struct xtrace_watch *watch;

	struct work_struct yield;
	struct work_struct teardown;
	struct completion torn_down;
	int teardown_error;
	struct work_struct late_free;

	struct list_head by_id;
	struct hlist_node by_target;
	struct rcu_head rcu;
};

static inline bool xtrace_is_gone(struct xtrace_attachment *attachment)
{
	return !atomic_read(&attachment->mm->mm_users);
}

/* No more records will come. */
static inline bool xtrace_is_over(struct xtrace_attachment *attachment)
{
	return test_bit(XTRACE_DETACHED, &attachment->flags) ||
	       xtrace_is_gone(attachment);
}

static inline struct xtrace_buffer *
xtrace_buffer_of(struct xtrace_attachment *attachment)
{
	/* Pairs with the release in xtrace_map_rings(). */
	return smp_load_acquire(&attachment->buffer);
}

/* Either kind, or NULL. Call it with the attachment's lock held. */
static inline struct xtrace_rings *
xtrace_rings_of(struct xtrace_attachment *attachment)
{
	if (attachment->shared_file)
		return &attachment->shared_rings;
	return attachment->buffer ? &attachment->buffer->rings : NULL;
}

/* The timer scans these, so their number must not be the user's to choose. */
static inline u32 xtrace_rings_in_use(const struct xtrace_buffer *buffer)
{
	return min(buffer->rings.nr_rings, nr_cpu_ids);
}

/* access.c */
int xtrace_access_init(void);
void xtrace_access_exit(void);
struct pid *xtrace_pidfd_to_pid(int pidfd);
struct mm_struct *xtrace_access_mm(struct pid *pid);
int xtrace_check_threads(struct pid *pid);
const struct cred *xtrace_get_target_cred(struct xtrace_attachment *attachment);
int xtrace_check_room(struct xtrace_attachment *attachment, u64 bytes);
void xtrace_sample_thread(struct xtrace_attachment *attachment,
			  struct xtrace_status *status);

/* attachment.c */
int xtrace_attachment_init(void);
void xtrace_attachment_exit(void);
struct xtrace_attachment *xtrace_attachment_create(void);
void xtrace_attachment_close(struct xtrace_attachment *attachment);
void xtrace_attachment_defer(struct work_struct *work);
int xtrace_bind(struct xtrace_attachment *attachment, struct xtrace_bind *bind);
int xtrace_arm(struct xtrace_attachment *attachment);
void xtrace_halt(struct xtrace_attachment *attachment, enum xtrace_flag cause);
int xtrace_detach(struct xtrace_attachment *attachment);
void xtrace_count(struct xtrace_attachment *attachment,
		  struct xtrace_status *status);
void xtrace_status(struct xtrace_attachment *attachment,
		   struct xtrace_status *status);

/* buffer.c */
int xtrace_map_rings(struct xtrace_attachment *attachment,
		     struct xtrace_map_rings *request);
int xtrace_buffer_mmap(struct xtrace_buffer *buffer,
		       struct vm_area_struct *vma);
void xtrace_buffer_count(struct xtrace_buffer *buffer, u64 *bytes, u64 *lost);
void xtrace_buffer_free(struct xtrace_buffer *buffer);

/* counter.c */
void xtrace_counter_init(void);
void xtrace_counter_exit(void);

/* device.c */
int xtrace_device_init(void);
void xtrace_device_exit(void);

/* install.c */
int xtrace_arena_install(struct xtrace_object *object,
			 struct xtrace_attachment *attachment, bool reuse);
int xtrace_arena_set_template(struct xtrace_object *object,
			      struct xtrace_attachment *attachment);
void xtrace_control_arm(struct xtrace_object *object,
			struct xtrace_attachment *attachment);
void xtrace_control_disarm(struct xtrace_object *object);
u64 xtrace_control_strays(struct xtrace_object *object);

/* ring_mapping.c */
int xtrace_insert_rings(struct xtrace_buffer *buffer,
			struct xtrace_attachment *attachment);
void xtrace_remove_rings(struct xtrace_buffer *buffer, struct mm_struct *mm);

/* netlink.c */
int xtrace_netlink_init(void);
void xtrace_netlink_exit(void);
void xtrace_announce(struct xtrace_attachment *attachment,
		     enum xtrace_genl_command command,
		     struct task_struct *child);
void xtrace_flush_notices(void);

/* object.c */
int xtrace_query_object(struct xtrace_add_object *request);
int xtrace_add_object(struct xtrace_attachment *attachment,
		      struct xtrace_add_object *request);
int xtrace_query_detours(struct xtrace_add_detours *request);
int xtrace_add_detours(struct xtrace_attachment *attachment,
		       struct xtrace_add_detours *request);
int xtrace_remove_object(struct xtrace_attachment *attachment, u32 handle);
int xtrace_remove_all_objects(struct xtrace_attachment *attachment);
int xtrace_patch(struct xtrace_attachment *attachment,
		 struct xtrace_patch *request);

/* poke.c */
int xtrace_poke_init(void);
void xtrace_poke_exit(void);
/* Call it with the mmap_lock of @poke->mm held for writing. */
void xtrace_poke_and_unlock(struct xtrace_poke *poke);

/* probes.c */
int xtrace_probes_init(void);
void xtrace_probes_exit(void);

/* quota.c */
kuid_t xtrace_quota_payer(void);
int xtrace_quota_charge(kuid_t payer, size_t bytes);
void xtrace_quota_refund(kuid_t payer, size_t bytes);

/* read.c */
bool xtrace_buffer_holds(struct xtrace_buffer *buffer, u32 bytes);
bool xtrace_buffer_is_ready(struct xtrace_buffer *buffer);
ssize_t xtrace_buffer_read(struct xtrace_buffer *buffer, char __user *to,
			   size_t size);

/* registry.c */
int xtrace_registry_add(struct xtrace_attachment *attachment, u32 *holder);
void xtrace_registry_remove(struct xtrace_attachment *attachment);
int xtrace_registry_walk(u64 first_id,
			 int (*visit)(struct xtrace_attachment *, void *),
			 void *context);
void xtrace_registry_find(struct task_struct *task,
			  void (*visit)(struct xtrace_attachment *, void *),
			  void *context);
void xtrace_registry_halt(struct mm_struct *mm, enum xtrace_flag cause);

/* remote.c */
int xtrace_remote_init(void);
void xtrace_remote_exit(void);
int xtrace_remote_call(struct mm_struct *mm, int (*function)(void *),
		       void *argument);
struct file *xtrace_blank_file(const char *name, size_t size);
int xtrace_map_at(struct file *file, unsigned long address, size_t size,
		  unsigned long protection);
void xtrace_exempt_from_locking(unsigned long address, size_t size);
bool xtrace_file_is_named(struct file *file, const char *name);
bool xtrace_vma_copies_on_write(struct vm_area_struct *vma);
bool xtrace_vma_is_anonymous(struct vm_area_struct *vma, vm_flags_t access);
bool xtrace_vma_is_named(struct vm_area_struct *vma, const char *name);
void xtrace_fence_writers(struct mm_struct *mm);

/* sharing.c */
int xtrace_share_rings(struct xtrace_attachment *attachment,
		       struct xtrace_share_rings *request);
int xtrace_vacate_shared_rings(struct mm_struct *mm, struct file *kept);
void xtrace_abandon_shared_rings(struct xtrace_attachment *attachment);

/* text.c */
int xtrace_text_locate(struct xtrace_object *object, struct mm_struct *mm,
		       u64 inode);
int xtrace_text_fill(struct xtrace_object *object, struct mm_struct *mm);
int xtrace_text_apply(struct xtrace_object *object,
		      struct xtrace_attachment *attachment);
int xtrace_text_yield(struct xtrace_object *object,
		      struct xtrace_attachment *attachment);
void xtrace_store_code(struct page *page, size_t offset, const u8 *from,
		       size_t size);
void xtrace_sync_cpus(struct mm_struct *mm);

/* uprobes.c */
void xtrace_uprobes_init(void);
void xtrace_uprobes_exit(void);
bool xtrace_traps_are_uprobes(struct xtrace_attachment *attachment);
void xtrace_yield_to_uprobes(struct work_struct *work);

/* watch.c */
int xtrace_watch_create(struct xtrace_attachment *attachment);
void xtrace_watch_start(struct xtrace_watch *watch);
void xtrace_watch_rings(struct xtrace_watch *watch, unsigned long start,
			size_t size);
void xtrace_watch_forget_rings(struct xtrace_watch *watch);
void xtrace_watch_destroy(struct xtrace_watch *watch);

#endif
