// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Slow calls seldom share one cause, and an average over all of them would fit
 * none. So each is set against the mean ordinary call, and blamed on its own.
 */
#include "ctl/analysis/views/scope.h"
#include "ctl/analysis/views/slow.h"

/* Past this many kinds of wait, further ones lose their peers and functions. */
#define MAX_DETAILED_COSTS 64
/* Extra time on the CPU is blamed on faults if each explains no more than this. */
#define LONGEST_FAULT_NS (50 * NSEC_PER_USEC)

/* One open call of a chosen function. */
struct sample {
	/* The one around it, while it runs. */
	struct sample *outer;
	/* Since it was entered or resumed, and before that. */
	struct wait_costs slice;
	struct wait_costs earlier;
};

struct comparison {
	struct blames *blames;
	const bool *chosen;
	u64 over_ns;
	/* False in the first pass, which sums up the ordinary calls. */
	bool judging;
	u64 nr_ordinary;
	u64 ordinary_ns;
	struct wait_costs ordinary;
};

static struct wait_cost *find_cost(const struct wait_costs *costs,
				   const struct wait_cost *like)
{
	vec_for_each(known, &costs->list)
		if (known->function == like->function &&
		    !memcmp(&known->cause, &like->cause, sizeof(like->cause)))
			return known;
	return NULL;
}

static void add_cost(struct wait_costs *costs, struct wait_cost cost)
{
	struct wait_cost *known = find_cost(costs, &cost);

	if (!known && costs->list.count >= MAX_DETAILED_COSTS) {
		cost.cause.peer = (struct peer){};
		cost.cause.peer_function = cost.function = NO_FUNCTION;
		known = find_cost(costs, &cost);
	}
	if (known)
		known->amount += cost.amount;
	else
		vec_push(&costs->list, cost);
}

static void add_costs(struct wait_costs *into, const struct wait_costs *from)
{
	vec_for_each(cost, &from->list)
		add_cost(into, *cost);
}

static enum blame_kind kind_of(const struct wait_cost *cost)
{
	static const enum blame_kind kinds[] = {
		[WAIT_BLOCKED] = BLAME_BLOCKED,
		[WAIT_WOKEN] = BLAME_RUNNABLE,
		[WAIT_PREEMPTED] = BLAME_RUNNABLE,
		[WAIT_FAULT] = BLAME_FAULTS,
		[WAIT_SUSPENDED] = BLAME_SUSPENDED,
	};

	return kinds[cost->cause.state];
}

static bool is_part_of(const struct wait_cost *cost, const struct blame *blame)
{
	return kind_of(cost) == blame->kind &&
	       (blame->kind != BLAME_BLOCKED ||
		cost->cause.reason == blame->detail);
}

/* How much of @blame's cause there is in @costs, which last @ns in all. */
static u64 amount_in(const struct wait_costs *costs, u64 ns,
		     const struct blame *blame)
{
	u64 amount = 0;

	vec_for_each(cost, &costs->list) {
		if (is_part_of(cost, blame))
			amount += cost->amount;
		if (kind_of(cost) != BLAME_FAULTS)
			ns -= min(ns, cost->amount);
	}
	return blame->kind == BLAME_COMPUTING ? ns : amount;
}

/* Sets @blame's amount, and returns by how much that is over the ordinary. */
static double weigh(const struct comparison *comparison,
		    const struct wait_costs *spent, u64 ns, struct blame *blame)
{
	u64 ordinary = amount_in(&comparison->ordinary, comparison->ordinary_ns,
				 blame);

	blame->amount = amount_in(spent, ns, blame);
	return (double)blame->amount -
	       (double)ordinary / (double)max(comparison->nr_ordinary, 1);
}

static const struct wait_cost *largest_part(const struct wait_costs *costs,
					    const struct blame *blame)
{
	const struct wait_cost *largest = NULL;

	vec_for_each(cost, &costs->list)
		if (is_part_of(cost, blame) &&
		    (!largest || cost->amount > largest->amount))
			largest = cost;
	return largest;
}

const struct wait_cost *blame_main_cost(const struct blame *blame)
{
	return largest_part(&blame->costs, blame);
}

static struct blame main_cause(const struct comparison *comparison,
			       const struct wait_costs *spent, u64 ns)
{
	struct blame best = { .kind = BLAME_COMPUTING };
	struct blame faults = { .kind = BLAME_FAULTS };
	double most = weigh(comparison, spent, ns, &best), extra_faults;

	vec_for_each(cost, &spent->list) {
		struct blame rival = { .kind = kind_of(cost),
				       .detail = cost->cause.reason };
		double extra = weigh(comparison, spent, ns, &rival);

		if (rival.kind != BLAME_FAULTS && extra > most) {
			best = rival;
			most = extra;
		}
	}
	extra_faults = weigh(comparison, spent, ns, &faults);
	best.faults = faults.faults = faults.amount;
	if (best.kind != BLAME_COMPUTING || extra_faults < 0.5 ||
	    extra_faults * LONGEST_FAULT_NS < most)
		return best;
	faults.detail = largest_part(spent, &faults)->function;
	return faults;
}

static struct blame *blame_like(struct blames *blames, const struct blame *like)
{
	vec_for_each(blame, &blames->list)
		if (blame->kind == like->kind && blame->detail == like->detail)
			return blame;
	vec_push(&blames->list,
		 (struct blame){ .kind = like->kind, .detail = like->detail });
	return vec_last(&blames->list);
}

static void judge(struct comparison *comparison, const struct wait_costs *spent,
		  u64 ns)
{
	struct blame verdict = main_cause(comparison, spent, ns);
	struct blame *blame = blame_like(comparison->blames, &verdict);

	blame->calls++;
	blame->excess_ns +=
		ns - comparison->ordinary_ns / max(comparison->nr_ordinary, 1);
	blame->amount += verdict.amount;
	blame->faults += verdict.faults;
	vec_for_each(cost, &spent->list)
		if (is_part_of(cost, blame))
			add_cost(&blame->costs, *cost);
}

static void on_resume(void *context, struct call *call)
{
	struct sample *sample = call->user;

	if (!sample)
		return;
	sample->outer = call->thread->user;
	call->thread->user = sample;
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct comparison *comparison = context;

	if (unlikely(comparison->chosen[call->function]))
		call->user = xcalloc(1, sizeof(struct sample));
	on_resume(context, call);
}

static void on_suspend(void *context, struct call *call)
{
	struct sample *sample = call->user;

	if (!sample)
		return;
	add_costs(&sample->earlier, &sample->slice);
	if (sample->outer)
		add_costs(&sample->outer->slice, &sample->slice);
	vec_free(&sample->slice.list);
	call->thread->user = sample->outer;
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct comparison *comparison = context;
	struct sample *sample = call->user;
	u64 ns = call_duration(call);
	struct wait_cost away = { .cause.state = WAIT_SUSPENDED,
				  .function = NO_FUNCTION };

	if (likely(!sample))
		return;
	away.amount = call_waits(call)->duration.suspended_ns;
	if (!(call->flags & CALL_SUSPENDED))
		on_suspend(context, call);
	if (away.amount)
		add_cost(&sample->earlier, away);

	if (call_is_complete(call) && ns > comparison->over_ns) {
		if (comparison->judging)
			judge(comparison, &sample->earlier, ns);
	} else if (call_is_complete(call) && !comparison->judging) {
		comparison->nr_ordinary++;
		comparison->ordinary_ns += ns;
		add_costs(&comparison->ordinary, &sample->earlier);
	}
	vec_free(&sample->earlier.list);
	free(sample);
}

static void on_wait(void *context, struct call_thread *thread,
		    struct call *inside, const struct wait *wait)
{
	struct wait_cost cost = { wait->cause, NO_FUNCTION, 1 };
	struct sample *sample = thread->user;

	if (!sample)
		return;
	/* The function in which a thread is preempted is chance, so leave it out. */
	if (kind_of(&cost) != BLAME_RUNNABLE)
		cost.function = inside->function;
	if (kind_of(&cost) != BLAME_FAULTS)
		cost.amount = wait->end - wait->start;
	add_cost(&sample->slice, cost);
}

static int compare_blames(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return cmp_int(b->excess_ns, a->excess_ns) ?:
		       cmp_int(map_key(a->kind, a->detail),
			       map_key(b->kind, b->detail));
}

int blames_read(struct blames *blames, struct trace_reader *reader,
		u32 function, u64 over_ns)
{
	static const struct calls_ops ops = {
		.enter = on_enter,
		.close = on_close,
		.suspend = on_suspend,
		.resume = on_resume,
		.wait = on_wait,
	};
	bool *chosen __free = choose_same(&reader->catalog, function);
	struct comparison comparison = { .blames = blames,
					 .chosen = chosen,
					 .over_ns = over_ns };
	int err = trace_rewind(reader) ?: calls_read(reader, &ops, &comparison);

	comparison.judging = true;
	if (!err)
		err = trace_rewind(reader) ?:
			      calls_read(reader, &ops, &comparison);
	vec_free(&comparison.ordinary.list);
	vec_sort(&blames->list, compare_blames);
	return err;
}

void blames_release(struct blames *blames)
{
	vec_for_each(blame, &blames->list)
		vec_free(&blame->costs.list);
	vec_free(&blames->list);
}
