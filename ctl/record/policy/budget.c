// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/policy/budget.h"
#include "ctl/record/policy/trigger.h"

/* A shorter period would take one burst for the whole load. */
#define MIN_PERIOD_NS (100 * NSEC_PER_MSEC)
#define MIN_CPU_NS    (20 * NSEC_PER_MSEC)
/* Far-apart events miss the caches, and cost more than calibrated ones. */
#define HEADROOM 0.6
/* Even a target that seems to do nothing but record does some work. */
#define MIN_OWN_SHARE 0.02
/* Dropping a function that costs less than this of the limit gains little. */
#define NEGLIGIBLE 0.02

struct suspect {
	u32 function;
	u32 events;
	double heat;
};

static void count_events(struct subscriber *self, const struct batch *batch,
			 u64 watermark)
{
	struct budget *budget = container_of(self, struct budget, subscriber);

	budget->loads.count = budget->context->catalog.functions.count;
	vec_reserve(&budget->loads, budget->loads.count);

	for (size_t i = 0; i < batch->count; i++) {
		const struct event *event = &batch->events[i];
		s64 time = (s64)(event->time - budget->start_ns);
		struct function_load *load;
		s32 step;

		if (!event_is_from_target(event))
			continue;
		load = &budget->loads.items[event->function];
		step = event->kind == EVENT_ENTER ?
			       !(event->flags & EVENT_ENTRY_ONLY) :
			       -(event->kind <= EVENT_TAIL);
		load->events++;
		load->open += step;
		load->ns -= step * time;
	}
}

void budget_init(struct budget *budget, struct record_context *context,
		 struct pairing *pairing)
{
	*budget = (struct budget){ .subscriber.events = count_events,
				   .context = context };
	if (context->options->max_overhead)
		pairing_subscribe(pairing, &budget->subscriber);
}

/* Calls per period over mean duration: the hottest, shortest come out highest. */
static double heat_of(const struct function_load *load, u64 period_ns)
{
	double ns = (double)load->ns + (double)period_ns * max(load->open, 0);

	return (double)load->events * load->events /
	       max(ns, (double)load->events);
}

static int by_falling_heat(const void *a, const void *b)
{
	const struct suspect *x = a, *y = b;

	return cmp_int(y->heat, x->heat);
}

static bool is_protected(const struct budget *budget, u32 function)
{
	return trigger_limit(
		       budget->context->options,
		       &budget->context->catalog.functions.items[function]) !=
	       NO_TRIGGER;
}

/* Drop functions until at most @keep of the counted events' share remains. */
static bool shed(struct budget *budget, double keep, u64 period_ns,
		 budget_drop_t *drop, void *context)
{
	VEC(struct suspect) suspects __free = {};
	u32 dropped_before = budget->nr_dropped;
	double events = 0, allowed;

	for (u32 i = 0; i < budget->loads.count; i++) {
		const struct function_load *load = &budget->loads.items[i];

		events += load->events;
		if (load->events && !is_protected(budget, i))
			vec_push(&suspects,
				 (struct suspect){ i, load->events,
						   heat_of(load, period_ns) });
	}
	vec_sort(&suspects, by_falling_heat);

	allowed = events * keep;
	for (int pass = 0; pass < 2; pass++) {
		vec_for_each(suspect, &suspects) {
			bool negligible = suspect->events <
					  allowed * NEGLIGIBLE;

			if (events <= allowed || negligible != pass)
				continue;
			events -= suspect->events;
			budget->nr_dropped++;
			drop(context, suspect->function);
		}
	}
	return budget->nr_dropped > dropped_before;
}

void budget_restart(struct budget *budget, u64 cpu_ns, u64 events)
{
	budget->start_ns = now_ns();
	budget->cpu_ns = cpu_ns;
	budget->events = events;
	vec_for_each(load, &budget->loads)
		*load = (struct function_load){};
}

/* What the functions that may not be dropped cost, as a fraction. */
static double protected_cost(const struct budget *budget)
{
	double all = 0, protected = 0;

	for (u32 i = 0; i < budget->loads.count; i++) {
		u32 events = budget->loads.items[i].events;

		all += events;
		if (events && is_protected(budget, i))
		protected += events;
	}
	return all ? budget->estimate * protected / all : 0;
}

static bool enforce(struct budget *budget, u64 period_ns, budget_drop_t *drop,
		    void *context)
{
	double limit = budget->context->options->max_overhead;

	if (!limit || budget->estimate <= limit)
		return false;
	if (!budget->warned && protected_cost(budget) > limit) {
		budget->warned = true;
		messages_add(
			&budget->context->messages, LOG_LEVEL_WARNING, 0,
			"the triggers' functions alone cost over --max-overhead, and are never dropped; trigger on a function that is called less often");
	}
	return shed(budget, limit * HEADROOM / budget->estimate, period_ns,
		    drop, context);
}

static double slowdown(double cost, double cpu)
{
	return cpu ? cost / max(cpu - cost, cpu * MIN_OWN_SHARE) : 0;
}

double budget_average(const struct budget *budget)
{
	return slowdown(budget->all_cost_ns, budget->all_cpu_ns);
}

/* Count a dear function's event as many usual ones. Returns how many that adds. */
static u64 weigh_events(struct budget *budget)
{
	const struct catalog *catalog = &budget->context->catalog;
	u64 added = 0;

	for (u32 i = 0; i < budget->loads.count && catalog->event_cost_ps;
	     i++) {
		struct function_load *load = &budget->loads.items[i];
		u64 weighed = (u64)load->events *
			      catalog->functions.items[i].event_cost_ps /
			      catalog->event_cost_ps;

		if (weighed <= load->events)
			continue;
		added += weighed - load->events;
		load->events = min(weighed, UINT32_MAX);
	}
	return added;
}

bool budget_review(struct budget *budget, u64 cpu_ns, u64 events,
		   budget_drop_t *drop, void *context)
{
	u64 period_ns = now_ns() - budget->start_ns;
	double cpu, cost;
	bool dropped;

	if (period_ns < MIN_PERIOD_NS || cpu_ns < budget->cpu_ns + MIN_CPU_NS)
		return false;
	cpu = (double)(cpu_ns - budget->cpu_ns);
	cost = (double)(events - budget->events + weigh_events(budget)) *
	       budget->context->catalog.event_cost_ps / 1000;
	budget->estimate = slowdown(cost, cpu);
	budget->all_cost_ns += cost;
	budget->all_cpu_ns += cpu;

	dropped = enforce(budget, period_ns, drop, context);
	budget_restart(budget, cpu_ns, events);
	return dropped;
}

void budget_release(struct budget *budget)
{
	vec_free(&budget->loads);
}
