// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Slow calls seldom share one cause, and an average over all of them would fit
 * none. So each is set against the mean ordinary call, and blamed on its own.
 */
#include "ctl/analysis/views/waits_blame.h"

/* Past this many kinds of wait, further ones lose their peers and functions. */
#define MAX_DETAILED_EXPENSES 64
/* Extra time on the CPU is blamed on faults if each explains no more than this. */
#define LONGEST_FAULT_NS (50 * NSEC_PER_USEC)

/* One open call of a chosen function. */
struct bill {
	/* The one around it, while it runs. */
	struct bill *outer;
	/* Since it was entered or resumed, and before that. */
	struct expenses slice;
	struct expenses earlier;
};

struct inquiry {
	struct blames *blames;
	const bool *chosen;
	u64 over_ns;
	/* False in the first pass, which sums up the ordinary calls. */
	bool judging;
	u64 nr_ordinary;
	u64 ordinary_ns;
	struct expenses ordinary;
};

static struct expense *find_expense(const struct expenses *expenses,
				    const struct expense *like)
{
	vec_for_each(known, &expenses->list)
		if (known->function == like->function &&
		    !memcmp(&known->cause, &like->cause, sizeof(like->cause)))
			return known;
	return NULL;
}

static void add_expense(struct expenses *expenses, struct expense expense)
{
	struct expense *known = find_expense(expenses, &expense);

	if (!known && expenses->list.count >= MAX_DETAILED_EXPENSES) {
		expense.cause.peer = (struct peer){};
		expense.cause.peer_function = expense.function = NO_FUNCTION;
		known = find_expense(expenses, &expense);
	}
	if (known)
		known->amount += expense.amount;
	else
		vec_push(&expenses->list, expense);
}

static void add_expenses(struct expenses *into, const struct expenses *from)
{
	vec_for_each(expense, &from->list)
		add_expense(into, *expense);
}

static enum blame_kind kind_of(const struct expense *expense)
{
	static const enum blame_kind kinds[] = {
		[WAIT_BLOCKED] = BLAME_BLOCKED,
		[WAIT_WOKEN] = BLAME_RUNNABLE,
		[WAIT_PREEMPTED] = BLAME_RUNNABLE,
		[WAIT_FAULT] = BLAME_FAULTS,
		[WAIT_SUSPENDED] = BLAME_SUSPENDED,
	};

	return kinds[expense->cause.state];
}

static bool is_part_of(const struct expense *expense, const struct blame *blame)
{
	return kind_of(expense) == blame->kind &&
	       (blame->kind != BLAME_BLOCKED ||
		expense->cause.reason == blame->detail);
}

/* How much of @blame's cause there is in @expenses, which last @ns in all. */
static u64 amount_in(const struct expenses *expenses, u64 ns,
		     const struct blame *blame)
{
	u64 amount = 0;

	vec_for_each(expense, &expenses->list) {
		if (is_part_of(expense, blame))
			amount += expense->amount;
		if (kind_of(expense) != BLAME_FAULTS)
			ns -= min(ns, expense->amount);
	}
	return blame->kind == BLAME_COMPUTING ? ns : amount;
}

/* Sets @blame's amount, and returns by how much that is over the ordinary. */
static double weigh(const struct inquiry *inquiry, const struct expenses *spent,
		    u64 ns, struct blame *blame)
{
	u64 ordinary =
		amount_in(&inquiry->ordinary, inquiry->ordinary_ns, blame);

	blame->amount = amount_in(spent, ns, blame);
	return (double)blame->amount -
	       (double)ordinary / (double)max(inquiry->nr_ordinary, 1);
}

static const struct expense *largest_part(const struct expenses *expenses,
					  const struct blame *blame)
{
	const struct expense *largest = NULL;

	vec_for_each(expense, &expenses->list)
		if (is_part_of(expense, blame) &&
		    (!largest || expense->amount > largest->amount))
			largest = expense;
	return largest;
}

const struct expense *blame_main_expense(const struct blame *blame)
{
	return largest_part(&blame->expenses, blame);
}

static struct blame main_cause(const struct inquiry *inquiry,
			       const struct expenses *spent, u64 ns)
{
	struct blame best = { .kind = BLAME_COMPUTING };
	struct blame faults = { .kind = BLAME_FAULTS };
	double most = weigh(inquiry, spent, ns, &best), extra_faults;

	vec_for_each(expense, &spent->list) {
		struct blame rival = { .kind = kind_of(expense),
				       .detail = expense->cause.reason };
		double extra = weigh(inquiry, spent, ns, &rival);

		if (rival.kind != BLAME_FAULTS && extra > most) {
			best = rival;
			most = extra;
		}
	}
	extra_faults = weigh(inquiry, spent, ns, &faults);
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
	return &blames->list.items[blames->list.count - 1];
}

static void judge(struct inquiry *inquiry, const struct expenses *spent, u64 ns)
{
	struct blame verdict = main_cause(inquiry, spent, ns);
	struct blame *blame = blame_like(inquiry->blames, &verdict);

	blame->calls++;
	blame->excess_ns +=
		ns - inquiry->ordinary_ns / max(inquiry->nr_ordinary, 1);
	blame->amount += verdict.amount;
	blame->faults += verdict.faults;
	vec_for_each(expense, &spent->list)
		if (is_part_of(expense, blame))
			add_expense(&blame->expenses, *expense);
}

static void on_resume(void *context, struct call *call)
{
	struct bill *bill = call->user;

	if (!bill)
		return;
	bill->outer = call->thread->user;
	call->thread->user = bill;
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct inquiry *inquiry = context;

	if (unlikely(inquiry->chosen[call->function]))
		call->user = xcalloc(1, sizeof(struct bill));
	on_resume(context, call);
}

static void on_suspend(void *context, struct call *call)
{
	struct bill *bill = call->user;

	if (!bill)
		return;
	add_expenses(&bill->earlier, &bill->slice);
	if (bill->outer)
		add_expenses(&bill->outer->slice, &bill->slice);
	vec_free(&bill->slice.list);
	call->thread->user = bill->outer;
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct inquiry *inquiry = context;
	struct bill *bill = call->user;
	u64 ns = call_duration(call);
	struct expense away = { .cause.state = WAIT_SUSPENDED,
				.function = NO_FUNCTION };

	if (likely(!bill))
		return;
	away.amount = call_waits(call)->duration.suspended_ns;
	if (!(call->flags & CALL_SUSPENDED))
		on_suspend(context, call);
	if (away.amount)
		add_expense(&bill->earlier, away);

	if (call_is_complete(call) && ns > inquiry->over_ns) {
		if (inquiry->judging)
			judge(inquiry, &bill->earlier, ns);
	} else if (call_is_complete(call) && !inquiry->judging) {
		inquiry->nr_ordinary++;
		inquiry->ordinary_ns += ns;
		add_expenses(&inquiry->ordinary, &bill->earlier);
	}
	vec_free(&bill->earlier.list);
	free(bill);
}

static void on_wait(void *context, struct call_thread *thread,
		    struct call *inside, const struct wait *wait)
{
	struct expense expense = { wait->cause, NO_FUNCTION, 1 };
	struct bill *bill = thread->user;

	if (!bill)
		return;
	/* Where a thread is preempted is chance. */
	if (kind_of(&expense) != BLAME_RUNNABLE)
		expense.function = inside->function;
	if (kind_of(&expense) != BLAME_FAULTS)
		expense.amount = wait->end - wait->start;
	add_expense(&bill->slice, expense);
}

static int compare_blames(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return cmp_int(b->excess_ns, a->excess_ns) ?:
		       cmp_int(map_key(a->kind, a->detail),
			       map_key(b->kind, b->detail));
}

int blames_read(struct blames *blames, struct trace_reader *reader,
		const bool *chosen, u64 over_ns)
{
	static const struct calls_ops ops = {
		.enter = on_enter,
		.close = on_close,
		.suspend = on_suspend,
		.resume = on_resume,
		.wait = on_wait,
	};
	struct inquiry inquiry = { .blames = blames,
				   .chosen = chosen,
				   .over_ns = over_ns };
	int err = trace_rewind(reader) ?: calls_read(reader, &ops, &inquiry);

	inquiry.judging = true;
	if (!err)
		err = trace_rewind(reader) ?:
					     calls_read(reader, &ops, &inquiry);
	vec_free(&inquiry.ordinary.list);
	vec_sort(&blames->list, compare_blames);
	return err;
}

void blames_release(struct blames *blames)
{
	vec_for_each(blame, &blames->list)
		vec_free(&blame->expenses.list);
	vec_free(&blames->list);
}
