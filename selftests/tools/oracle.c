// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "selftests/tools/oracle.h"

/* As the manual says: of the histogram, and where some calls have no duration. */
#define BIN_ERROR     0.008
#define MISSING_ERROR 0.05

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	memcpy(&call->word, args->bytes, sizeof(call->word));
}

#define VERIFY_CALL(condition)                                      \
	VERIFY(oracle, condition,                                   \
	       "call %" PRIu64 " from %" PRIu64 " to %" PRIu64      \
	       ": outcome %u, flags %#x, %" PRIu64 " ns",           \
	       call->word, truth->start, truth->end, call->outcome, \
	       call->flags, call_duration(call))

/*
 * What no trace can tell, as the manual says. It affects only calls that get no
 * duration: whether they are called unwound, and when they last ran.
 */
static bool is_ambiguous(const struct oracle *oracle,
			 const struct true_call *truth, const struct call *call)
{
	/* Whether a counted event came before a loss, or after. */
	if (oracle->features & WITH_COUNTING && !truth->is_whole &&
	    (call->outcome == CALL_UNWOUND || call->flags & CALL_TRACING_OFF))
		return true;
	/* A fiber that waits, from a stack that its thread has died in. */
	return oracle->features & WITH_FIBERS &&
	       oracle->features & WITH_THREAD_ENDS && !call_is_complete(call) &&
	       call->flags & (CALL_SUSPENDED | CALL_RESUMED);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct oracle *oracle = context;
	const struct true_call *truth =
		&oracle->history.calls.items[call->word];

	oracle->claims[call->word].call = *call;
	oracle->claims[call->word].is_complete = call_is_complete(call);
	if (call_is_complete(call))
		VERIFY_CALL(truth->fate == FATE_RETURNED &&
			    call->end == truth->end);
	else if (truth->is_whole && !truth->ends_unseen)
		VERIFY_CALL(truth->fate != FATE_RETURNED);
	oracle->claims[call->word].is_ambiguous =
		is_ambiguous(oracle, truth, call);
	if (oracle->claims[call->word].is_ambiguous)
		return;

	if (call_has_times(call))
		VERIFY_CALL(call->start == truth->start &&
			    call->end <= truth->end &&
			    call->self_ns <= true_duration(truth));
	if (call->outcome == CALL_UNWOUND)
		VERIFY_CALL(truth->fate == FATE_UNWOUND);
	if (call->outcome != CALL_UNFINISHED || call->flags & CALL_TRACING_OFF)
		return;
	/* A stack that is left for good may be taken for a fiber that still waits. */
	if (oracle->features & WITH_FIBERS && call->flags & CALL_SUSPENDED)
		VERIFY_CALL(truth->fate != FATE_RETURNED);
	else
		VERIFY_CALL(truth->fate == FATE_RUNNING);
}

static void on_bound(void *context, struct call *call)
{
	struct oracle *oracle = context;
	const struct true_call *truth =
		&oracle->history.calls.items[call->word];

	oracle->claims[call->word].call = *call;
	if (call->flags & CALL_BOUNDED)
		VERIFY_CALL(call->start <= truth->start &&
			    call->end >= truth->end);
}

static void pair(struct oracle *oracle)
{
	static const struct calls_ops ops = { .enter = on_enter,
					      .close = on_close,
					      .bound = on_bound };
	struct calls *calls = calls_new(&ops, oracle);

	calls_feed(calls, &oracle->history.events);
	calls_finish(calls, 0);
	calls_free(calls);
}

/* A callee is later than its caller, so this goes backwards. */
static void check_self_times(struct oracle *oracle)
{
	for (size_t i = oracle->history.calls.count; i--;) {
		const struct true_call *call = &oracle->history.calls.items[i];
		const struct claim *claim = &oracle->claims[i];
		bool is_apart = claim->is_complete ||
				(call->is_whole && call->ends_unseen);

		if (call->caller != NO_CALL) {
			struct claim *caller = &oracle->claims[call->caller];

			caller->callees_ns +=
				is_apart && call->fate == FATE_RETURNED ?
					true_duration(call) :
					claim->callees_ns;
			caller->has_ambiguous_callee |=
				claim->is_ambiguous ||
				(!claim->is_complete &&
				 claim->has_ambiguous_callee);
		}
		if (!claim->is_complete || call->saw_switch ||
		    claim->has_ambiguous_callee)
			continue;
		VERIFY(oracle,
		       claim->call.self_ns + claim->callees_ns <=
			       true_duration(call),
		       "call %zu", i);
		VERIFY(oracle,
		       claim->call.self_ns + claim->call.unsure_ns >=
			       call->self_ns,
		       "call %zu", i);
	}
}

static bool is_recursive(const struct oracle *oracle,
			 const struct true_call *call, bool in_complete)
{
	const struct true_call *calls = oracle->history.calls.items;

	for (u32 i = call->caller; i != NO_CALL; i = calls[i].caller)
		if (calls[i].function == call->function &&
		    (!in_complete || oracle->claims[i].is_complete))
			return true;
	return false;
}

/* A fiber that moves while its calls lack events may seem to be two. */
static bool may_be_split_off(const struct oracle *oracle,
			     const struct true_call *call)
{
	const struct true_call *calls = oracle->history.calls.items;

	if (!is_recursive(oracle, call, false))
		return false;
	for (u32 i = call->caller; i != NO_CALL; i = calls[i].caller)
		if (calls[i].saw_switch && !calls[i].is_whole)
			return true;
	return false;
}

static void add_call(struct oracle *oracle, const struct true_call *call,
		     const struct claim *claim)
{
	struct function_truth *truth = &oracle->functions[call->function];
	u64 ns = true_duration(call);

	*(call->seen ? &truth->seen_in : &truth->missed_in) |= UINT64_C(1)
							       << call->process;
	truth->seen += !!call->seen;
	truth->claimed_total_ns += claim->call.total_ns;
	truth->claimed_self_ns += claim->call.self_ns;
	if (!is_recursive(oracle, call, false))
		truth->most_total_ns += ns;
	if (claim->is_ambiguous || may_be_split_off(oracle, call))
		truth->most_total_ns += claim->call.total_ns;
	if (claim->is_complete && !is_recursive(oracle, call, true))
		truth->least_total_ns += ns;
	if (claim->is_complete)
		vec_push(&truth->complete, ns);
	if (call->is_timed && call->fate == FATE_RETURNED &&
	    claim->call.outcome != CALL_ENTRY_ONLY &&
	    claim->call.outcome != CALL_UNWOUND)
		vec_push(&truth->population, ns);
	if (call->seen && (call->fate == FATE_RUNNING || claim->is_ambiguous) &&
	    !call->process)
		truth->running_since =
			min(truth->running_since ?: UINT64_MAX, call->seen);
}

static int by_value(const void *left, const void *right)
{
	return cmp_int(*(const u64 *)left, *(const u64 *)right);
}

void oracle_start(struct oracle *oracle, u64 seed, size_t steps)
{
	struct history dice = { .random = ~seed };
	unsigned int features = history_random(&dice, WITH_NUMBERS);

	*oracle = (struct oracle){ .seed = seed, .features = features };
	history_make(&oracle->history, seed, steps, features | WITH_NUMBERS);
	oracle->claims =
		xcalloc(oracle->history.calls.count, sizeof(*oracle->claims));
	pair(oracle);
	check_self_times(oracle);
	for (size_t i = 0; i < oracle->history.calls.count; i++)
		add_call(oracle, &oracle->history.calls.items[i],
			 &oracle->claims[i]);
	for (size_t i = 0; i < HISTORY_FUNCTIONS; i++) {
		struct function_truth *truth = &oracle->functions[i];

		/* Time may go to a call that then turns out to have none. */
		if (!(oracle->features & (WITH_FIBERS | WITH_COUNTING)) ||
		    truth->complete.count == truth->seen)
			VERIFY(oracle,
			       truth->claimed_total_ns >= truth->least_total_ns,
			       "function %zu", i);
		VERIFY(oracle, truth->claimed_total_ns <= truth->most_total_ns,
		       "function %zu", i);
		vec_sort(&truth->complete, by_value);
		vec_sort(&truth->population, by_value);
	}
}

void oracle_release(struct oracle *oracle)
{
	for (size_t i = 0; i < HISTORY_FUNCTIONS; i++) {
		vec_free(&oracle->functions[i].complete);
		vec_free(&oracle->functions[i].population);
	}
	free(oracle->claims);
	history_release(&oracle->history);
}

bool quantile_is_true(const struct function_truth *truth, double quantile,
		      u64 ns, bool is_bound)
{
	size_t count = truth->population.count;
	size_t rank = (size_t)ceil(quantile * (double)count - 1e-9);
	double error = 1 + BIN_ERROR, exact;

	if (!count)
		return false;
	exact = (double)truth->population.items[max(rank, 1) - 1];
	if (!is_bound && truth->complete.count < count)
		error *= 1 + MISSING_ERROR;
	return (double)ns <= exact * error &&
	       (is_bound || (double)ns * error >= exact);
}
