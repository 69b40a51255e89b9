// SPDX-License-Identifier: GPL-2.0-or-later
#include <seccomp.h>

#include "ctl/analysis/views/waits_text.h"
#include "ctl/util/text.h"

const char *wait_state_name(const struct wait_cause *cause)
{
	static const char *const names[] = {
		[WAIT_BLOCKED] = "blocked",	[WAIT_WOKEN] = "runnable",
		[WAIT_PREEMPTED] = "runnable",	[WAIT_FAULT] = "page_fault",
		[WAIT_SUSPENDED] = "suspended",
	};

	return names[cause->state];
}

char *syscall_name(const struct catalog *catalog, u32 reason)
{
	u32 arch = seccomp_arch_resolve_name(catalog->machine ?: "");
	u32 number = reason & BLOCK_SYSCALL;
	char *name;

	if (number == NO_SYSCALL)
		return NULL;
	name = arch ? seccomp_syscall_resolve_num_arch(arch, (int)number) :
		      NULL;
	return name ?: format("system call %u", number);
}

char *wait_title(const struct catalog *catalog, const struct wait_cause *cause)
{
	const char *place = "the kernel";
	char *syscall __free = NULL;

	if (cause->state == WAIT_FAULT)
		return xstrdup("page fault");
	if (cause->state != WAIT_BLOCKED)
		return xstrdup("runnable");
	if (cause->reason & BLOCK_STOPPED)
		return xstrdup("stopped by a signal or a debugger");

	if (cause->reason & BLOCK_IN_FAULT)
		place = "a page fault";
	syscall = syscall_name(catalog, cause->reason);
	return format("blocked in %s%s", syscall ?: place,
		      cause->reason & BLOCK_FOR_DISK ? " for I/O" : "");
}

static const char *peer_function(const struct catalog *catalog,
				 const struct wait_cause *cause)
{
	if (cause->peer_function >= catalog->functions.count)
		return NULL;
	return catalog_name(catalog, cause->peer_function);
}

static bool is_traced(const struct catalog *catalog, const struct peer *peer)
{
	return peer->kind == PEER_TRACED &&
	       peer->process < catalog->processes.count;
}

static char *traced_peer_text(const struct catalog *catalog, const char *verb,
			      const struct wait_cause *cause)
{
	const char *function = peer_function(catalog, cause);
	char process[32] = "";

	if (catalog->processes.count > 1)
		snprintf(process, sizeof(process), " of process %u",
			 catalog_pid(catalog, cause->peer.process));
	return format("%s by thread %u%s%s%s", verb, cause->peer.tid, process,
		      function ? " in " : "", function ?: "");
}

char *wait_peer_text(const struct catalog *catalog,
		     const struct wait_cause *cause)
{
	const char *verb = cause->state == WAIT_BLOCKED ? "woken" : "preempted";
	const struct peer *peer = &cause->peer;

	if (cause->state == WAIT_WOKEN)
		return xstrdup("after its wake-up");
	if (is_traced(catalog, peer))
		return traced_peer_text(catalog, verb, cause);
	if (peer->kind == PEER_INTERRUPT)
		return format("%s by an interrupt", verb);
	if (peer->kind < PEER_OUTSIDER)
		return NULL;
	if (!peer->tid)
		return format("%s by %s", verb, peer->name);
	return format("%s by %s (thread %u)", verb, peer->name, peer->tid);
}

char *wait_text(const struct catalog *catalog, const struct wait_cause *cause)
{
	char *title __free = wait_title(catalog, cause);
	char *peer __free = wait_peer_text(catalog, cause);

	return format("%s%s%s", title, peer ? ", " : "", peer ?: "");
}

/* NULL if it is not known. */
static json_t *peer_json(const struct catalog *catalog,
			 const struct wait_cause *cause)
{
	const char *function = peer_function(catalog, cause);
	const struct peer *peer = &cause->peer;

	if (is_traced(catalog, peer))
		return json_pack("{ss sI sI so*}", "kind", "traced", "pid",
				 (json_int_t)catalog_pid(catalog,
							 peer->process),
				 "tid", (json_int_t)peer->tid, "function",
				 function ? json_text(function) : NULL);
	if (peer->kind >= PEER_OUTSIDER)
		return json_pack("{ss sI so}", "kind", "untraced", "tid",
				 (json_int_t)peer->tid, "name",
				 json_text(peer->name));
	if (peer->kind == PEER_INTERRUPT)
		return json_pack("{ss}", "kind", "interrupt");
	return NULL;
}

static void add_reason(json_t *object, const struct catalog *catalog,
		       u32 reason)
{
	char *syscall = syscall_name(catalog, reason);

	if (syscall)
		json_set(object, "syscall", json_take_text(syscall));
	if (reason & BLOCK_IN_FAULT)
		json_set(object, "in_page_fault", json_true());
	if (reason & BLOCK_FOR_DISK)
		json_set(object, "for_io", json_true());
	if (reason & BLOCK_STOPPED)
		json_set(object, "stopped", json_true());
}

static void add_peer(json_t *object, const struct catalog *catalog,
		     const struct wait_cause *cause)
{
	const char *key = cause->state == WAIT_BLOCKED ? "woken_by" :
							 "preempted_by";

	json_set(object, key, peer_json(catalog, cause));
}

void wait_cause_to_json(json_t *object, const struct catalog *catalog,
			const struct wait_cause *cause)
{
	json_set(object, "state", json_string(wait_state_name(cause)));
	if (cause->state == WAIT_BLOCKED)
		add_reason(object, catalog, cause->reason);
	add_peer(object, catalog, cause);
}

void wait_sums_to_json(json_t *object, const char *prefix, u64 ns,
		       const struct wait_sums *sums)
{
	const struct {
		const char *key;
		u64 value;
	} parts[] = {
		{ "on_cpu_ns", on_cpu_ns(ns, sums) },
		{ "off_cpu_ns", off_cpu_ns(sums) },
		{ "runnable_ns", sums->runnable_ns },
		{ "blocked_ns", sums->blocked_ns },
		{ "page_faults", sums->faults },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *key = format("%s%s", prefix, parts[i].key);

		json_set_u64(object, key, parts[i].value);
		free(key);
	}
}

json_t *scheduling_json(const struct catalog *catalog,
			const struct event *event,
			const struct event_data *data)
{
	struct wait_cause cause = {
		.state = event->kind == EVENT_WAKE ? WAIT_BLOCKED :
						     WAIT_PREEMPTED,
		.peer = peer_of(data),
		.peer_function = NO_FUNCTION,
	};
	json_t *object = json_object();

	if (event->kind == EVENT_BLOCK)
		add_reason(object, catalog, event->aux);
	add_peer(object, catalog, &cause);
	return object;
}

json_t *backtrace_json(const struct catalog *catalog, u32 backtrace)
{
	static const char *const kinds[] = {
		[LOCATION_UNKNOWN] = "unknown",
		[LOCATION_USER] = "user",
		[LOCATION_KERNEL] = "kernel",
		[LOCATION_TRACER] = "tracer",
	};
	size_t count;
	struct backtrace_frame *frames __free =
		catalog_unfold(catalog, backtrace, &count);
	json_t *array = count ? json_array() : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct catalog_location *location = frames[i].location;
		const struct catalog_frame *frame = frames[i].frame;
		json_t *object = json_append_object(array);

		json_set_text(object, "function", frame->name);
		json_set_text(object, "kind", kinds[location->kind]);
		if (location->object < catalog->objects.count)
			json_set_text(object, "object",
				      catalog_path(catalog, location->object));
		if (frame->file) {
			json_set_text(object, "file", frame->file);
			json_set_u64(object, "line", frame->line);
		}
		if (frame != location->frames)
			json_set(object, "inlined", json_true());
	}
	return array;
}

static void add_label(json_t *object, const struct catalog *catalog,
		      const char *key, u32 label)
{
	if (catalog_label(catalog, label))
		json_set_text(object, key, catalog_label(catalog, label));
}

static void add_sleep(json_t *object, const struct catalog *catalog,
		      const struct sleep *sleep)
{
	if (sleep->ns)
		json_set_u64(object, "duration_ns", sleep->ns);
	add_reason(object, catalog, sleep->reason);
	add_label(object, catalog, "file", sleep->file);
	if (sleep->futex)
		json_set(object, "futex", json_hex(sleep->futex));
	if (sleep->owner)
		json_set_u64(object, "owner", sleep->owner);
}

static void add_turn(json_t *object, const struct catalog *catalog,
		     const struct turn *turn)
{
	struct wait_cause cause = { .peer = turn->peer,
				    .peer_function = NO_FUNCTION };
	json_t *peer = peer_json(catalog, &cause);

	if (peer && turn->peer.kind >= PEER_OUTSIDER)
		json_set_u64(peer, "pid", turn->pid);
	json_set_u64(object, "duration_ns", turn->ns);
	json_set(object, "peer", peer);
}

json_t *observation_json(const struct catalog *catalog,
			 const struct event *event,
			 const struct event_data *data)
{
	json_t *object = json_object();

	if (event->kind == EVENT_SLEPT || event->kind == EVENT_ASLEEP) {
		add_sleep(object, catalog, event_data_as(sleep, data));
	} else if (event->kind == EVENT_TURN) {
		add_turn(object, catalog, event_data_as(turn, data));
	} else if (event->kind == EVENT_WAKING) {
		const struct waking *waking = event_data_as(waking, data);

		json_set_u64(object, "woken_pid",
			     catalog_pid(catalog, waking->process));
		json_set_u64(object, "woken_tid", waking->tid);
	} else if (event->kind == EVENT_THROTTLE) {
		const struct quota *quota = event_data_as(quota, data);

		add_label(object, catalog, "cgroup", quota->cgroup);
		json_set_u64(object, "quota_ns", quota->ns);
		json_set_u64(object, "period_ns", quota->period_ns);
	}
	return object;
}
