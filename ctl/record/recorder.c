// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/utsname.h>
#include <unistd.h>

#include "ctl/backend/monitor.h"
#include "ctl/bpf/tap.h"
#include "ctl/record/members.h"
#include "ctl/record/source/calibrate.h"
#include "ctl/util/log.h"
#include "ctl/util/meanwhile.h"
#include "ctl/util/units.h"

#define CLOCK_SAMPLE_NS (10 * NSEC_PER_SEC)
/* How long a program that is just starting gets to set up its C library. */
#define STARTUP_WAIT_NS	 (2 * NSEC_PER_SEC)
#define STARTUP_RETRY_US 2000

static int take_round(void *context, const struct round *round)
{
	struct recorder *recorder = context;

	if (!recorder->started)
		return 0;
	if (recorder->context.options->max_overhead)
		budget_count(&recorder->budget, round);
	if (recorder->observe)
		recorder->observe(recorder->observer, round);
	storage_put(&recorder->storage, round);
	return 0;
}

static void describe_machine(struct catalog *catalog, const char *backend)
{
	struct utsname names = {};

	uname(&names);
	catalog->machine = xstrdup(isa_native()->machine);
	catalog->hostname = xstrdup(names.nodename);
	catalog->backend = xstrdup(backend);
}

struct recorder *recorder_new(const struct record_options *options,
			      struct loop *loop)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	struct attachment_context *context = &recorder->context;

	context->options = options;
	context->loop = loop;
	context->poll_ns = options->poll_ns ?: DEFAULT_POLL_NS;
	context->binaries.catalog = &context->catalog;
	context->catalog.min_duration_ns = options->min_duration_ns;
	context->catalog.has_waits = options->waits;
	describe_machine(&context->catalog, options->backend_ops->name);
	recorder->budget.options = options;
	recorder->budget.catalog = &context->catalog;
	children_init(&recorder->children, members_found_child);
	drain_init(&recorder->drain, take_round, recorder);
	/* Who holds hundreds of processes polls rarely, and wants few wake-ups too. */
	recorder->drain.max_interval_ns =
		max(recorder->drain.max_interval_ns, context->poll_ns / 4);
	return recorder;
}

static struct family *add_family(struct recorder *recorder, pid_t pid)
{
	struct family *family = xcalloc(1, sizeof(*family));

	family->pid = pid;
	selection_init(&family->selection, recorder->context.options);
	vec_push(&recorder->families, family);
	return family;
}

int recorder_add(struct recorder *recorder, struct process *process)
{
	struct attachment *attachment;

	if (recorder_find(recorder, process->pid)) {
		process_close(process);
		return 0;
	}
	return members_join(recorder, add_family(recorder, process->pid),
			    process, &attachment);
}

static void take_notice(void *context, const struct notice *notice)
{
	struct recorder *recorder = context;

	vec_for_each(item, &recorder->attachments) {
		struct attachment *attachment = *item;

		if (notice->kind != NOTICE_OVERRUN &&
		    (!attachment->backend ||
		     attachment->backend->id != notice->id))
			continue;
		attachment->must_scan |= notice->kind == NOTICE_MAPPINGS ||
					 notice->kind == NOTICE_OVERRUN;
		/* Not at once: a library takes several mappings, and many children call exec. */
		recorder->next_poll_ns =
			min(recorder->next_poll_ns,
			    now_ns() + recorder->context.poll_ns / 4);
	}
}

static void on_notices(struct watch *watch)
{
	struct recorder *recorder =
		container_of(watch, struct recorder, notices);

	monitor_read(recorder->monitor, take_notice, recorder);
}

static int listen_to_module(struct recorder *recorder)
{
	if (recorder->context.options->backend_ops == &kmod_backend)
		recorder->monitor = monitor_open();
	if (!recorder->monitor)
		return 0;
	recorder->notices =
		(struct watch){ monitor_fd(recorder->monitor), on_notices };
	return loop_add(recorder->context.loop, &recorder->notices);
}

static int install_patiently(struct attachment *attachment)
{
	u64 deadline = now_ns() + STARTUP_WAIT_NS;
	int err = attachment_install(attachment);

	while (err == -EAGAIN && now_ns() < deadline) {
		meanwhile();
		usleep(STARTUP_RETRY_US);
		err = attachment_scan(attachment) ?:
			      attachment_install(attachment);
	}
	if (err == -EAGAIN)
		return fail(
			err,
			"cannot find where process %d keeps its threads' ids; xtrace knows glibc and musl",
			attachment->process.pid);
	return err;
}

static int check_live(struct attachment *attachment)
{
	u64 nr_wanted = 0, nr_out_of_reach = 0;

	for_each_object(object, &attachment->loaded) {
		nr_wanted += object->mapped ? object->nr_wanted : 0;
		nr_out_of_reach += object->nr_out_of_reach;
	}
	if (!nr_wanted || attachment_count_live(attachment))
		return 0;
	if (nr_out_of_reach == nr_wanted)
		return fail(
			-ENOSPC,
			"none of the chosen functions of process %d is within a branch's range of free addresses; choose others",
			attachment->process.pid);
	return fail(
		-EBUSY,
		"none of the chosen functions of process %d can be patched; remove what has changed their sleds",
		attachment->process.pid);
}

/* A descendant may well exit meanwhile; the next poll sees to that. */
static int for_each_member(struct recorder *recorder,
			   int (*action)(struct attachment *attachment))
{
	vec_for_each(item, &recorder->attachments) {
		pid_t pid = (*item)->process.pid;
		int err = (*item)->end ? 0 : action(*item);

		if (err && pid != (*item)->family->pid)
			(*item)->end = END_FAILURE;
		else if (err == -ESRCH)
			return fail(
				err,
				"process %d exited or called exec during the attach",
				pid);
		else if (err)
			return err;
	}
	return 0;
}

static int open_tap(struct recorder *recorder)
{
	struct attachment_context *context = &recorder->context;
	int err = tap_open(context->options, &context->tap);

	recorder->drain.tap = context->tap;
	return err;
}

static int prepare(struct recorder *recorder)
{
	int err;

	if (recorder->context.options->follow)
		children_look_at_all(&recorder->children);
	err = for_each_member(recorder, attachment_scan);
	vec_for_each(family, &recorder->families)
		err = err ?: family_check(recorder, *family);
	err = err ?: open_tap(recorder);
	return err						    ?:
		       listen_to_module(recorder)		    ?:
		       for_each_member(recorder, install_patiently) ?:
		       for_each_member(recorder, check_live);
}

static void sample_clock(struct recorder *recorder)
{
	vec_push(&recorder->context.catalog.clocks, recorder->drain.window.end);
	recorder->next_clock_ns = now_ns() + CLOCK_SAMPLE_NS;
}

static u64 count_all_events(const struct recorder *recorder)
{
	struct recorder_totals totals = recorder_totals(recorder, NULL);

	return totals.events + totals.lost;
}

/* Where sleds and uprobes mix, the lesser cost overstates neither. */
static void calibrate_probes(struct attachment_context *context, bool has_sleds,
			     bool has_returns)
{
	context->probe_call_ns =
		links_measure_call(tap_programs(context->tap), has_returns);
	if (!has_sleds)
		context->catalog.event_cost_ps =
			context->probe_call_ns * 1000 / (1 + has_returns);
}

/* A trace has one cost, so take that of the dearer protocol in use. */
static void calibrate(struct recorder *recorder)
{
	enum xtrace_protocol protocol = XTRACE_PROTOCOL_RSEQ;
	bool has_sleds = false, has_returns = false;

	vec_for_each(attachment, &recorder->attachments) {
		if ((*attachment)->plan.protocol == XTRACE_PROTOCOL_ATOMIC)
			protocol = XTRACE_PROTOCOL_ATOMIC;
		has_sleds |= (*attachment)->loaded.objects.count > 0;
		has_returns |= (*attachment)->probes.has_returns;
	}
	recorder->context.catalog.event_cost_ps =
		calibrate_event_cost(protocol);
	if (recorder->context.options->uprobes)
		calibrate_probes(&recorder->context, has_sleds, has_returns);
}

int recorder_start(struct recorder *recorder)
{
	struct attachment_context *context = &recorder->context;
	int err = prepare(recorder);

	if (err)
		return err;
	calibrate(recorder);
	if (!context->catalog.event_cost_ps && context->options->max_overhead)
		return fail(
			-EPERM,
			"cannot measure what an event costs, as this process may not patch itself; leave out --max-overhead");

	drain_run(&recorder->drain);
	context->catalog.start_ns = recorder->drain.watermark;
	sample_clock(recorder);
	err = storage_open(&recorder->storage, context->options,
			   &context->binaries);
	if (err)
		return err;

	recorder->started = true;
	err = for_each_member(recorder, attachment_arm);
	vec_for_each(attachment, &recorder->attachments)
		(*attachment)->complete_ns = now_ns();
	budget_restart(&recorder->budget, members_cpu_time(recorder), 0);
	return err;
}

int recorder_admit(struct recorder *recorder, struct process *process)
{
	struct family *family = add_family(recorder, process->pid);
	struct attachment *attachment;
	int err = members_join(recorder, family, process, &attachment);

	if (err)
		return err;
	/* What the budget could not afford in the others. */
	map_for_each(slot, &recorder->families.items[0]->selection.dropped)
		selection_drop(&family->selection, slot->key);

	err = attachment_scan(attachment);
	if (!err && !family->selection.dropped.count)
		err = family_check(recorder, family);
	err = err				     ?:
		      attachment_install(attachment) ?:
		      check_live(attachment)	     ?:
						       attachment_arm(attachment);
	attachment->complete_ns = now_ns();
	if (err)
		attachment->end = END_REFUSAL;
	else
		calibrate(recorder);
	return err;
}

void recorder_reselect(struct recorder *recorder, const struct family *family,
		       enum function_change why)
{
	/* What is in the rings was recorded under the old selection. */
	drain_run(&recorder->drain);
	vec_for_each(attachment, &recorder->attachments)
		if (!family || (*attachment)->family == family)
			attachment_reselect(*attachment, why);
	drain_run(&recorder->drain);
	budget_restart(&recorder->budget, members_cpu_time(recorder),
		       count_all_events(recorder));
}

static void drop_function(void *context, u32 function)
{
	struct recorder *recorder = context;

	vec_for_each(family, &recorder->families)
		selection_drop(&(*family)->selection, function);
}

static void poll_members(struct recorder *recorder)
{
	u64 cpu_ns = members_cpu_time(recorder);

	if (budget_review(&recorder->budget, cpu_ns, count_all_events(recorder),
			  drop_function, recorder))
		recorder_reselect(recorder, NULL, CHANGE_BY_BUDGET);
	vec_for_each(attachment, &recorder->attachments)
		attachment_poll(*attachment);
	children_look_if_stirred(&recorder->children, cpu_ns);
	members_forget_families(recorder);
}

static void release_all(struct recorder *recorder)
{
	vec_for_each(family, &recorder->families)
		recorder_release(recorder, *family);
}

u64 recorder_step(struct recorder *recorder)
{
	struct drain *drain = &recorder->drain;
	u64 now, due;

	drain_run(drain);
	now = now_ns();
	/* A little early is better than waking twice. */
	if (now + recorder->context.poll_ns / 8 >= recorder->next_poll_ns) {
		poll_members(recorder);
		recorder->next_poll_ns = now + recorder->context.poll_ns;
	}
	if (now >= recorder->next_clock_ns)
		sample_clock(recorder);

	storage_tend(&recorder->storage, drain->watermark);
	if (recorder->storage.error)
		release_all(recorder);
	members_reap(recorder);

	due = min(drain->window.end.monotonic_ns + drain->interval_ns,
		  recorder->next_poll_ns);
	now = now_ns();
	return due > now ? due - now : 0;
}

void recorder_keep_up(struct recorder *recorder)
{
	if (recorder->started)
		drain_run(&recorder->drain);
}

void recorder_release(struct recorder *recorder, struct family *family)
{
	family->released = true;
	vec_for_each(attachment, &recorder->attachments)
		if ((*attachment)->family == family && !(*attachment)->end)
			(*attachment)->end = END_DETACH;
}

void recorder_detach(struct recorder *recorder)
{
	release_all(recorder);
	members_reap(recorder);
}

int recorder_finish(struct recorder *recorder)
{
	recorder_detach(recorder);
	children_look_last(&recorder->children);
	if (!recorder->started)
		return recorder->error;

	sample_clock(recorder);
	recorder->started = false;
	return storage_close(&recorder->storage) ?: recorder->error;
}

void recorder_free(struct recorder *recorder)
{
	recorder_finish(recorder);
	if (recorder->monitor) {
		loop_remove(recorder->context.loop, &recorder->notices);
		monitor_close(recorder->monitor);
	}
	vec_for_each(family, &recorder->families) {
		selection_release(&(*family)->selection);
		free(*family);
	}
	vec_free(&recorder->families);
	vec_free(&recorder->attachments);
	storage_release(&recorder->storage);
	budget_release(&recorder->budget);
	tap_close(recorder->context.tap);
	drain_release(&recorder->drain);
	children_release(&recorder->children);
	binaries_release(&recorder->context.binaries);
	catalog_release(&recorder->context.catalog);
	free(recorder);
}

struct attachment *recorder_find(const struct recorder *recorder, pid_t pid)
{
	vec_for_each(attachment, &recorder->attachments)
		if ((*attachment)->process.pid == pid)
			return *attachment;
	return NULL;
}

struct recorder_totals recorder_totals(const struct recorder *recorder,
				       const struct family *family)
{
	struct recorder_totals totals = family ? (struct recorder_totals){} :
						 recorder->past;

	vec_for_each(item, &recorder->families) {
		if (family && *item != family)
			continue;
		totals.events += (*item)->events;
		totals.lost += (*item)->lost;
	}
	vec_for_each(item, &recorder->attachments) {
		if (family && (*item)->family != family)
			continue;
		totals.events += (*item)->stream.events;
		totals.lost += (*item)->stream.lost;
		totals.nr_functions += attachment_count_live(*item);
		totals.nr_processes++;
	}
	return totals;
}
