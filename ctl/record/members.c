// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of a recorder's attachments: how processes get onto it, and off it. */
#include <unistd.h>

#include "ctl/record/private.h"

static struct attachment *new_attachment(struct recorder *recorder,
					 struct family *family, pid_t pid)
{
	struct attachment *attachment = xmalloc(sizeof(*attachment));

	*attachment = (struct attachment){
		.recorder = recorder,
		.family = family,
		.pid = pid,
		.state = ATTACHMENT_NEW,
		.device = -1,
	};
	family->nr_users++;
	*recorder->last_attachment = attachment;
	recorder->last_attachment = &attachment->next;
	recorder->nr_attachments++;
	return attachment;
}

static void watch_children(struct attachment *attachment)
{
	attachment->family->nr_users++;
	attachment->lineage = children_watch(&attachment->recorder->children,
					     attachment->family,
					     attachment->pid);
}

static void put_family(struct recorder *recorder, struct family *family)
{
	if (--family->nr_users)
		return;
	vec_remove(&recorder->families, family);
	selection_release(&family->selection);
	free(family);
}

struct attachment *members_add(struct recorder *recorder, pid_t pid)
{
	struct family *family = xcalloc(1, sizeof(*family));
	struct attachment *attachment = new_attachment(recorder, family, pid);

	family->pid = pid;
	selection_init(&family->selection, recorder->context.options,
		       &recorder->context.levels);
	vec_push(&recorder->families, family);
	watch_children(attachment);
	return attachment;
}

void recorder_admit(struct recorder *recorder, pid_t pid)
{
	recorder_lock(recorder, NULL);
	members_add(recorder, pid);
	recorder_wake(recorder);
	recorder_unlock(recorder);
}

struct attachment *members_find(const struct recorder *recorder, pid_t pid)
{
	for_each_attachment(attachment, recorder)
		if (attachment->pid == pid)
			return attachment;
	return NULL;
}

static struct attachment *follow(struct recorder *recorder,
				 struct family *family, pid_t pid, u64 since_ns,
				 bool is_traced)
{
	struct attachment *attachment = new_attachment(recorder, family, pid);

	attachment->is_followed = true;
	attachment->since_ns = since_ns;
	if (!is_traced)
		return attachment;
	watch_children(attachment);
	if (recorder->state == RECORDER_STARTING)
		attachment->state = ATTACHMENT_STARTING;
	return attachment;
}

static void on_child(struct children *children, struct family *family,
		     pid_t pid, u64 since_ns)
{
	struct recorder *recorder =
		container_of(children, struct recorder, children);

	if (children->is_last_look)
		restore_child(recorder, pid);
	else if (!members_find(recorder, pid))
		follow(recorder, family, pid, since_ns,
		       recorder->context.options->follow && !family->released);
}

static void on_forgotten(struct children *children, struct family *family)
{
	put_family(container_of(children, struct recorder, children), family);
}

const struct children_ops members_children_ops = { on_child, on_forgotten };

void members_release(struct recorder *recorder, struct family *family)
{
	vec_for_each(item, &recorder->families)
		(*item)->released |= !family || *item == family;
	for_each_attachment(attachment, recorder)
		if (!family || attachment->family == family)
			attachment_end(attachment, END_DETACH);
}

/* A change may be what needs the new attachment, and is in force once that has joined. */
static void attach_again(struct attachment *old)
{
	struct attachment *new = follow(old->recorder, old->family, old->pid,
					old->tracee.complete_ns, true);

	new->is_reselecting = true;
	new->change = old->change;
	old->change = NULL;
}

static void reap(struct recorder *recorder, struct attachment *attachment)
{
	enum attachment_end end = attachment->end;
	struct family *family = attachment->family;

	if (attachment->lineage)
		children_retire(&recorder->children, attachment->lineage);
	if (attachment->opened_ns) {
		if (recorder->state == RECORDER_RECORDING)
			recorder->last_end = end;
		recorder_notify(recorder,
				(struct notification){ .kind = NOTIFY_LEFT,
						       .pid = attachment->pid,
						       .end = end });
		/* A daemon's parent exits at once, and its child must not be missed. */
		recorder->must_look = true;
	}
	if (!family->released &&
	    (end == END_RESTART ||
	     (end == END_EXEC && recorder->context.options->follow)))
		attach_again(attachment);

	close_variable(&attachment->device);
	change_free(attachment->change);
	put_family(recorder, family);
	free(attachment);
}

void members_advance(struct recorder *recorder, bool poll)
{
	struct attachment **link = &recorder->attachments, *attachment;

	while ((attachment = *link)) {
		if (attachment->state != ATTACHMENT_CLOSED) {
			attachment_advance(attachment, poll);
			link = &attachment->next;
			continue;
		}
		*link = attachment->next;
		if (!*link)
			recorder->last_attachment = link;
		recorder->nr_attachments--;
		reap(recorder, attachment);
	}
}

u64 members_cpu_time(struct recorder *recorder)
{
	u64 ns = recorder->cpu_ns;

	for_each_attachment(attachment, recorder)
		if (attachment->is_open)
			ns += attachment_read_cpu_time(attachment);
	return ns;
}
