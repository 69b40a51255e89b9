// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/process/connector.h"
#include "ctl/record/private.h"

/* A child that lives for more polls than this is seen. */
#define UNSEEN_POLLS 2

struct descendant {
	/* When it first ran a program that has not been attached, or 0. */
	u64 exec_ns;
	u64 joined_ns;
	char comm[16];
};

void execs_init(struct execs *execs, struct recorder *recorder)
{
	*execs = (struct execs){ .recorder = recorder,
				 .socket = -1,
				 .heard_since_ns = UINT64_MAX };
}

void execs_listen(struct execs *execs)
{
	/* Its pids would not be ours. */
	if (own_pid_namespace() == INITIAL_PID_NAMESPACE)
		execs->socket = connector_open();
}

void execs_release(struct execs *execs)
{
	if (execs->socket >= 0)
		connector_close(execs->socket);
	map_release(&execs->descendants, free);
}

static bool is_kin(const struct execs *execs, pid_t pid)
{
	const struct attachment *member;

	if (map_get(&execs->descendants, pid))
		return true;
	member = members_find(execs->recorder, pid);
	return member && !member->family->released;
}

static struct descendant *get_descendant(struct execs *execs, pid_t pid)
{
	return map_get_or_add(&execs->descendants, pid,
			      sizeof(struct descendant));
}

static void take_exec(struct execs *execs, const struct process_news *news)
{
	struct descendant *descendant = get_descendant(execs, news->pid);

	if (descendant->exec_ns || news->time_ns < descendant->joined_ns)
		return;
	descendant->exec_ns = news->time_ns;
	memcpy(descendant->comm, process_summarise_pid(news->pid).comm,
	       sizeof(descendant->comm));
}

/* It has no stream of its own, and any other will do. */
static void take_exit(struct execs *execs, const struct process_news *news)
{
	struct descendant *descendant __free =
		map_remove(&execs->descendants, news->pid);
	struct recorder *recorder = execs->recorder;
	struct catalog *catalog = &recorder->context.catalog;

	if (!descendant || !descendant->exec_ns ||
	    !recorder->drain.streams.count)
		return;
	stream_note_missed(
		recorder->drain.streams.items[0],
		catalog_add_process(catalog, news->pid, descendant->comm),
		max(descendant->exec_ns, catalog->start_ns), news->time_ns);
}

static void take_news(void *context, const struct process_news *news)
{
	struct execs *execs = context;

	if (execs->heard_since_ns == UINT64_MAX)
		execs->heard_since_ns = 0;
	if (news->kind == NEWS_FORK && is_kin(execs, news->parent)) {
		get_descendant(execs, news->pid);
	} else if (news->kind == NEWS_EXEC && is_kin(execs, news->pid)) {
		take_exec(execs, news);
	} else if (news->kind == NEWS_EXIT) {
		take_exit(execs, news);
	} else if (news->kind == NEWS_OVERRUN) {
		/* Some have exited unannounced, and their pids will be used again. */
		map_release(&execs->descendants, free);
		execs->heard_since_ns = now_ns();
	}
}

void execs_read(struct execs *execs)
{
	if (execs->socket >= 0)
		connector_read(execs->socket, take_news, execs);
}

void execs_note_join(struct execs *execs, pid_t pid)
{
	struct descendant *descendant = map_get(&execs->descendants, pid);

	if (descendant)
		*descendant = (struct descendant){ .joined_ns = now_ns() };
}

void execs_note_seen_exit(struct execs *execs)
{
	execs->seen_exit_ns = now_ns();
}

static bool runs_programs(const struct tracee *tracee)
{
	vec_for_each(file, &tracee->files)
		if (file->binary && file->binary->runs_programs)
			return true;
	return false;
}

void execs_note_reaping(struct execs *execs, struct tracee *tracee,
			u64 since_ns)
{
	u64 start = since_ns - UNSEEN_POLLS * execs->recorder->poll_ns;

	if (!since_ns || !runs_programs(tracee))
		return;
	/* The child's birth may be the first that the connector has to say. */
	if (execs->heard_since_ns == UINT64_MAX)
		execs_read(execs);
	if (execs->heard_since_ns < start || execs->seen_exit_ns > start)
		return;
	stream_note_late(&tracee->stream,
			 max(start, tracee->context->catalog.start_ns),
			 NO_OBJECT);
}
