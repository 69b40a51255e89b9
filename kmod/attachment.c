// SPDX-License-Identifier: GPL-2.0-only
/* An attachment's life: bound, armed, torn down, freed. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "kmod/kmod.h"

/* What an attachment costs by itself, so that their number is bounded too. */
#define BASE_CHARGE SZ_64K
/* How long close() waits for a target that will not give up its mmap_lock. */
#define CLOSE_TIMEOUT (10 * HZ)

static struct workqueue_struct *teardown_queue;

int __init xtrace_attachment_init(void)
{
	teardown_queue = alloc_workqueue("xtrace-teardown", WQ_UNBOUND, 0);
	return teardown_queue ? 0 : -ENOMEM;
}

void xtrace_attachment_exit(void)
{
	destroy_workqueue(teardown_queue);
}

/* For an attachment's own work, while it is in the registry. */
void xtrace_attachment_defer(struct work_struct *work)
{
	queue_work(teardown_queue, work);
}

static int claim(struct xtrace_attachment *attachment, u32 *holder)
{
	int err;

	err = xtrace_quota_charge(attachment->payer, BASE_CHARGE);
	if (err)
		return err;
	attachment->charged = BASE_CHARGE;
	err = xtrace_watch_create(attachment);
	if (err)
		goto refund;
	err = xtrace_registry_add(attachment, holder);
	if (err)
		goto destroy_watch;
	xtrace_watch_start(attachment->watch);
	return 0;

destroy_watch:
	xtrace_watch_destroy(attachment->watch);
refund:
	xtrace_quota_refund(attachment->payer, BASE_CHARGE);
	return err;
}

int xtrace_bind(struct xtrace_attachment *attachment, struct xtrace_bind *bind)
{
	struct mm_struct *mm;
	struct pid *pid;
	int err;

	bind->holder = 0;
	bind->id = 0;
	pid = xtrace_pidfd_to_pid(bind->pidfd);
	if (IS_ERR(pid))
		return PTR_ERR(pid);
	mm = xtrace_access_mm(pid);
	if (IS_ERR(mm)) {
		put_pid(pid);
		return PTR_ERR(mm);
	}

	attachment->mm = mm;
	attachment->target = pid;
	attachment->target_nr = pid_nr(pid);
	attachment->tracer = get_task_pid(current, PIDTYPE_TGID);
	attachment->uid = current_euid();
	attachment->payer = xtrace_quota_payer();
	err = claim(attachment, &bind->holder);
	if (err) {
		put_pid(attachment->tracer);
		put_pid(pid);
	} else {
		mmgrab(mm);
		bind->id = attachment->id;
		/* Pairs with test_bit_acquire() in poll(). */
		smp_mb__before_atomic();
		set_bit(XTRACE_BOUND, &attachment->flags);
	}
	mmput(mm);
	return err;
}

/* The target has taken away what its writers need. This does not sleep. */
void xtrace_halt(struct xtrace_attachment *attachment, enum xtrace_flag cause)
{
	struct xtrace_object *object;
	unsigned long handle;

	raw_spin_lock(&attachment->arm_lock);
	if (!test_and_set_bit(cause, &attachment->flags)) {
		xa_for_each(&attachment->objects, handle, object)
			if (object->armed)
				xtrace_control_disarm(object);
	}
	raw_spin_unlock(&attachment->arm_lock);
}

static int arm_object(struct xtrace_attachment *attachment,
		      struct xtrace_object *object)
{
	bool needs_template = attachment->shared_file && !object->armed;
	int err = 0;

	xtrace_rings_set_home(xtrace_rings_of(attachment), &object->arena);
	raw_spin_lock(&attachment->arm_lock);
	if (test_bit(XTRACE_NO_COUNTER, &attachment->flags)) {
		err = -EOPNOTSUPP;
	} else if (test_bit(XTRACE_NO_RINGS, &attachment->flags)) {
		err = -ESTALE;
	} else if (!object->armed) {
		xtrace_control_arm(object, attachment);
		object->armed = true;
	}
	raw_spin_unlock(&attachment->arm_lock);
	if (err || !needs_template)
		return err;
	return xtrace_arena_set_template(object, attachment);
}

int xtrace_arm(struct xtrace_attachment *attachment)
{
	const struct xtrace_rings *rings = xtrace_rings_of(attachment);
	struct xtrace_buffer *buffer = attachment->buffer;
	struct xtrace_object *object;
	unsigned long handle;
	int err;

	if (!rings)
		return -ENOBUFS;
	/* Its writers could not be fenced off the rings before those go. */
	if (RSEQ_IS_BROKEN && rings->protocol == XTRACE_PROTOCOL_RSEQ)
		return -EPROTONOSUPPORT;
	xa_for_each(&attachment->objects, handle, object)
		if (object->arena.header.protocol != rings->protocol)
			return -EPROTO;

	/* A thread may have changed between BIND's check and its claim. */
	err = xtrace_check_threads(attachment->target);
	if (err)
		return err;

	if (buffer && rings->protocol == XTRACE_PROTOCOL_ATOMIC)
		buffer->must_park = true;
	xa_for_each(&attachment->objects, handle, object)
		err = err ?: arm_object(attachment, object);
	if (err || test_and_set_bit(XTRACE_ARMED, &attachment->flags))
		return err;
	/* The process may have inherited a more privileged parent's rings. */
	return xtrace_vacate_shared_rings(attachment->mm,
					  attachment->shared_file);
}

/* The counters that need no lock. */
void xtrace_count(struct xtrace_attachment *attachment,
		  struct xtrace_status *status)
{
	struct xtrace_buffer *buffer = xtrace_buffer_of(attachment);

	if (test_bit(XTRACE_NO_COUNTER, &attachment->flags))
		status->state |= XTRACE_STATE_NO_COUNTER;
	else if (test_bit(XTRACE_NO_RINGS, &attachment->flags))
		status->state |= XTRACE_STATE_NO_RINGS;
	else if (test_bit(XTRACE_ARMED, &attachment->flags))
		status->state |= XTRACE_STATE_ARMED;
	if (test_bit(XTRACE_OVERWRITTEN, &attachment->flags))
		status->state |= XTRACE_STATE_OVERWRITTEN;
	if (test_bit(XTRACE_DETACHED, &attachment->flags))
		status->state |= XTRACE_STATE_DETACHED;
	if (xtrace_is_gone(attachment))
		status->state |= XTRACE_STATE_GONE;
	status->nr_objects = READ_ONCE(attachment->nr_objects);
	status->nr_patched = READ_ONCE(attachment->nr_patched);
	status->memory = READ_ONCE(attachment->charged);
	if (buffer)
		xtrace_buffer_count(buffer, &status->bytes, &status->lost);
}

void xtrace_status(struct xtrace_attachment *attachment,
		   struct xtrace_status *status)
{
	struct xtrace_object *object;
	unsigned long handle;

	*status = (struct xtrace_status){
		.size = status->size,
		.strays = attachment->removed_strays,
	};
	xa_for_each(&attachment->objects, handle, object)
		status->strays += xtrace_control_strays(object);
	xtrace_count(attachment, status);
	if (!(status->state & XTRACE_STATE_DETACHED))
		xtrace_sample_thread(attachment, status);
}

/* This runs in a worker because a task that is being killed cannot pin pages. */
static void tear_down(struct work_struct *work)
{
	struct xtrace_attachment *attachment =
		container_of(work, struct xtrace_attachment, teardown);

	mutex_lock(&attachment->lock);
	attachment->teardown_error = xtrace_remove_all_objects(attachment);
	xtrace_watch_forget_rings(attachment->watch);
	xtrace_remove_rings(attachment->buffer, attachment->mm);
	xtrace_vacate_shared_rings(attachment->mm, NULL);
	xtrace_watch_destroy(attachment->watch);
	clear_bit(XTRACE_ARMED, &attachment->flags);
	set_bit(XTRACE_DETACHED, &attachment->flags);
	xtrace_registry_remove(attachment);
	mutex_unlock(&attachment->lock);
	cancel_work_sync(&attachment->yield);

	wake_up_interruptible_all(&attachment->readers);
	complete_all(&attachment->torn_down);
}

static bool start_teardown(struct xtrace_attachment *attachment)
{
	if (test_and_set_bit(XTRACE_DETACHING, &attachment->flags))
		return false;
	return queue_work(teardown_queue, &attachment->teardown);
}

/* Call it without the lock. */
int xtrace_detach(struct xtrace_attachment *attachment)
{
	bool first = start_teardown(attachment);

	if (wait_for_completion_killable(&attachment->torn_down))
		return -EINTR;
	return first ? attachment->teardown_error : -ESHUTDOWN;
}

static void free_attachment(struct xtrace_attachment *attachment)
{
	if (test_bit(XTRACE_BOUND, &attachment->flags)) {
		if (attachment->buffer)
			xtrace_buffer_free(attachment->buffer);
		if (attachment->shared_file)
			fput(attachment->shared_file);
		xtrace_quota_refund(attachment->payer, BASE_CHARGE);
		put_pid(attachment->tracer);
		put_pid(attachment->target);
		mmdrop(attachment->mm);
	}
	xa_destroy(&attachment->objects);
	kfree_rcu(attachment, rcu);
}

static void free_late(struct work_struct *work)
{
	struct xtrace_attachment *attachment =
		container_of(work, struct xtrace_attachment, late_free);

	flush_work(&attachment->teardown);
	free_attachment(attachment);
}

struct xtrace_attachment *xtrace_attachment_create(void)
{
	struct xtrace_attachment *attachment;

	attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);
	if (!attachment)
		return NULL;
	mutex_init(&attachment->lock);
	raw_spin_lock_init(&attachment->arm_lock);
	xa_init_flags(&attachment->objects, XA_FLAGS_ALLOC1);
	init_waitqueue_head(&attachment->readers);
	init_completion(&attachment->torn_down);
	INIT_WORK(&attachment->yield, xtrace_yield_to_uprobes);
	INIT_WORK(&attachment->teardown, tear_down);
	INIT_WORK(&attachment->late_free, free_late);
	return attachment;
}

void xtrace_attachment_close(struct xtrace_attachment *attachment)
{
	if (test_bit(XTRACE_BOUND, &attachment->flags)) {
		if (start_teardown(attachment))
			xtrace_abandon_shared_rings(attachment);
		if (!wait_for_completion_timeout(&attachment->torn_down,
						 CLOSE_TIMEOUT)) {
			queue_work(teardown_queue, &attachment->late_free);
			return;
		}
	}
	free_attachment(attachment);
}
