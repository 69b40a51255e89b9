// SPDX-License-Identifier: GPL-2.0-only
/* The attachments that hold an address space: from BIND until it is restored. */
#include <linux/hashtable.h>
#include <linux/sched/signal.h>

#include "kmod/kmod.h"

static DEFINE_MUTEX(registry_lock);
static LIST_HEAD(by_id);
static DEFINE_HASHTABLE(by_target, 8);
static u64 last_id;

int xtrace_registry_add(struct xtrace_attachment *attachment, u32 *holder)
{
	struct xtrace_attachment *other;

	mutex_lock(&registry_lock);
	list_for_each_entry(other, &by_id, by_id) {
		if (other->mm == attachment->mm) {
			*holder = pid_vnr(other->tracer);
			mutex_unlock(&registry_lock);
			return -EBUSY;
		}
	}
	attachment->id = ++last_id;
	list_add_tail(&attachment->by_id, &by_id);
	xtrace_announce(attachment, XTRACE_CMD_ATTACH, NULL);
	hash_add_rcu(by_target, &attachment->by_target, attachment->target_nr);
	mutex_unlock(&registry_lock);
	xtrace_flush_notices();
	return 0;
}

void xtrace_registry_remove(struct xtrace_attachment *attachment)
{
	mutex_lock(&registry_lock);
	hash_del_rcu(&attachment->by_target);
	list_del(&attachment->by_id);
	xtrace_announce(attachment, XTRACE_CMD_DETACH, NULL);
	mutex_unlock(&registry_lock);
	xtrace_flush_notices();
}

/* Visit them in order from @first_id on, until @visit returns non-zero. */
int xtrace_registry_walk(u64 first_id,
			 int (*visit)(struct xtrace_attachment *, void *),
			 void *context)
{
	struct xtrace_attachment *attachment;
	int err = 0;

	mutex_lock(&registry_lock);
	list_for_each_entry(attachment, &by_id, by_id) {
		if (attachment->id >= first_id)
			err = visit(attachment, context);
		if (err)
			break;
	}
	mutex_unlock(&registry_lock);
	return err;
}

/*
 * Visit those made to @task's process, before or after an exec. They may be
 * closing, so @visit must follow none of their pointers.
 */
void xtrace_registry_find(struct task_struct *task,
			  void (*visit)(struct xtrace_attachment *, void *),
			  void *context)
{
	struct xtrace_attachment *attachment;

	rcu_read_lock();
	hash_for_each_possible_rcu(by_target, attachment, by_target, task->tgid)
		if (attachment->target == task_tgid(task))
			visit(attachment, context);
	rcu_read_unlock();
}

/* Tasks of other processes may share @mm, so the hash is of no help. */
void xtrace_registry_halt(struct mm_struct *mm, enum xtrace_flag cause)
{
	struct xtrace_attachment *attachment;
	int bucket;

	rcu_read_lock();
	hash_for_each_rcu(by_target, bucket, attachment, by_target)
		if (attachment->mm == mm)
			xtrace_halt(attachment, cause);
	rcu_read_unlock();
}
