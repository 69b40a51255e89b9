// SPDX-License-Identifier: GPL-2.0-or-later
/* What the owner can ask of a running recorder: changes, snapshots, detaching. */
#include "ctl/record/options/table.h"
#include "ctl/record/private.h"

void change_free(struct change *change)
{
	if (!change)
		return;
	vec_for_each(amendment, &change->amendments)
		free(amendment->pattern);
	vec_free(&change->amendments);
	free(change->warning);
	free(change);
}

/* In the order given: a later pattern overrules an earlier one. */
static struct change *change_new(const struct record_options *options)
{
	struct change *change = xmalloc(sizeof(*change));

	*change = (struct change){ .args = -1, .first_arg = -1 };
	vec_for_each(given, &options->given) {
		size_t member = given->row->member;

		if (member == offsetof(struct record_options, args))
			change->args = options->args;
		else if (member ==
			 offsetof(struct record_options, no_first_arg))
			change->first_arg = !options->no_first_arg;
		else
			vec_push(&change->amendments,
				 (struct amendment){
					 .pattern = xstrdup(given->text),
					 .add = given->row->letter == 'f' });
	}
	return change;
}

int change_check(struct attachment *attachment)
{
	int err = 0;

	vec_for_each(amendment, &attachment->change->amendments)
		if (!err)
			err = family_check_pattern(attachment,
						   amendment->pattern);
	return err;
}

void change_apply(struct attachment *attachment)
{
	struct selection *selection = &attachment->family->selection;
	struct recorder *recorder = attachment->recorder;
	struct change *change = attachment->change;
	int err = change_check(attachment);

	change->error = error_take(err);
	change->is_checked = true;
	if (err)
		return;

	vec_for_each(amendment, &change->amendments)
		selection_amend(selection, &recorder->context.catalog,
				amendment->pattern, amendment->add);
	if (change->args >= 0)
		selection->args = change->args;
	if (change->first_arg >= 0)
		selection->first_arg = change->first_arg;
	recorder_reselect(recorder, attachment->family, CHANGE_BY_USER);
}

static bool lags(const struct attachment *attachment)
{
	if (attachment->end)
		return attachment->end == END_RESTART;
	return !attachment->youth.is_out_of_reach &&
	       (attachment->must_reselect || attachment->is_reselecting);
}

static bool is_in_force(const struct recorder *recorder,
			const struct family *family)
{
	for_each_attachment(member, recorder)
		if (member->family == family && lags(member))
			return false;
	return true;
}

int recorder_change(struct recorder *recorder, pid_t pid,
		    const struct record_options *options, u64 *ticket,
		    char **warning)
{
	guard_recorder(recorder);
	struct attachment *attachment = members_find(recorder, pid);
	struct change *change = attachment ? attachment->change : NULL;
	int err;

	if (attachment && attachment->youth.is_out_of_reach)
		return fail(-EPERM, "the code of process %d cannot be changed",
			    pid);
	if (attachment && !change && !*ticket) {
		attachment->change = change_new(options);
		*ticket = attachment->change->ticket = ++recorder->last_ticket;
		recorder_wake(recorder);
		return -EINPROGRESS;
	}
	if (!change)
		return fail(-ESRCH, "process %d is no longer traced", pid);
	if (change->ticket != *ticket || !change->is_checked ||
	    !is_in_force(recorder, attachment->family))
		return -EINPROGRESS;

	recorder_collect_messages(recorder);
	err = error_raise(&change->error);
	if (!err && attachment->end == END_FAILURE)
		err = fail(-EIO, "%s",
			   change->warning ?: "the tracer has failed");
	*warning = change->warning;
	change->warning = NULL;
	change_free(change);
	attachment->change = NULL;
	/* Another may be waiting for its turn. */
	recorder_wake(recorder);
	return err;
}

int recorder_snapshot(struct recorder *recorder, const char *path, u64 *ticket,
		      char **saved)
{
	guard_recorder(recorder);
	struct storage *storage = &recorder->storage;
	const struct snapshot *snapshot;
	int err;

	if (!*ticket) {
		if (!recorder->is_storing || !storage->snapshots.flight)
			return fail(-ESRCH, "there is no history to save");
		drain_run(&recorder->drain);
		err = storage_snapshot(storage, path, ticket);
		if (err)
			return err;
	}
	snapshot = snapshots_find(&storage->snapshots, *ticket);
	if (!snapshot)
		return fail(
			-ESTALE,
			"too many snapshots came after this one to tell how it went");
	if (!snapshot->done)
		return -EINPROGRESS;
	if (snapshot->error)
		return fail(snapshot->error, "%s", snapshot->failure);
	*saved = xstrdup(snapshot->path);
	return 0;
}

static bool has_left(const struct recorder *recorder, pid_t pid)
{
	for_each_attachment(attachment, recorder)
		if (attachment->pid == pid || attachment->family->pid == pid)
			return false;
	/* After the last process, the trace is to be complete too. */
	return recorder->nr_attachments || recorder->state == RECORDER_FINISHED;
}

/* The ticket is the count of earlier failures, plus 1. */
int recorder_detach(struct recorder *recorder, pid_t pid, u64 *ticket)
{
	guard_recorder(recorder);
	struct attachment *attachment = members_find(recorder, pid);

	if (attachment && !attachment->end) {
		if (pid == attachment->family->pid)
			members_release(recorder, attachment->family);
		attachment_end(attachment, END_DETACH);
		recorder_wake(recorder);
	}
	*ticket = *ticket ?: recorder->nr_failures + 1;
	if (!has_left(recorder, pid))
		return -EINPROGRESS;
	return *ticket == recorder->nr_failures + 1 ? 0 : -EIO;
}
