// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/print/print.h"

#define MAX_SUSPECTS 5
/* Callees with less than this share of the worst call are left out. */
#define MINOR_CALLEE_PERCENT 5

static u64 complete_calls(const struct slow *slow)
{
	return slow->calls[SLOW_SLOW] + slow->calls[SLOW_ORDINARY];
}

static u64 calls_left_out(const struct slow *slow)
{
	u64 count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(slow->left_out); i++)
		count += slow->left_out[i];
	return count;
}

static int show_worst(const struct slow *slow, struct trace_reader *reader,
		      const struct slow_view *view, tree_show_t *show,
		      void *context)
{
	struct tree_options options = {
		.only = &slow->worst,
		.fold = TREE_FOLD_ALL,
	};

	if (!view->all)
		options.min_duration_ns = call_duration(&slow->worst) / 100 *
					  MINOR_CALLEE_PERCENT;
	return trace_rewind(reader) ?:
				      tree_read(reader, &options, show, context);
}

static struct pretty percent(u64 part, u64 whole)
{
	return pretty_share((double)part / (double)max(whole, 1));
}

static void print_summary(const struct slow *slow,
			  const struct catalog *catalog)
{
	u64 count = slow->calls[SLOW_SLOW], all = complete_calls(slow);

	text_print(stdout, catalog_name(catalog, slow->function));
	if (!all) {
		puts(": no call has a known duration.");
		return;
	}
	if (all == 1 && slow->threshold != SLOW_OVER_GIVEN) {
		puts(": only one call has a known duration.");
		return;
	}
	if (!slow_is_conclusive(slow))
		printf(": no verdict, as it was timed for only %s of the time.\nIn that time",
		       pretty_share(slow->coverage).text);
	else if (share_is_partial(slow->coverage))
		printf(", in the %s of the time that it was timed",
		       pretty_share(slow->coverage).text);
	printf(": %" PRIu64 " of %" PRIu64 " call%s took over %s%s.\n", count,
	       all, plural(all), pretty_time(slow->over_ns).text,
	       slow->threshold == SLOW_OVER_P99 ? ", its p99" : "");
	if (count && count < all)
		printf("A slow call took %s on average, an ordinary one %s.\n",
		       pretty_time(slow->mean_ns[SLOW_SLOW]).text,
		       pretty_time(slow->mean_ns[SLOW_ORDINARY]).text);
	else if (count)
		printf("They took %s on average; raise --over to compare them.\n",
		       pretty_time(slow->mean_ns[SLOW_SLOW]).text);
}

static void print_left_out(const struct slow *slow,
			   const struct catalog *catalog)
{
	static const char *const reasons[] = {
		[CALL_UNWOUND] = "unwound",
		[CALL_UNFINISHED] = "unfinished",
		[CALL_SPANS_LOSS] = "with lost events",
		[CALL_ENTRY_ONLY] = "without a recorded end",
		[CALL_COUNTED] = "counted",
		[CALL_TAIL_UNTRACED] = "left by a tail call to untraced code",
	};
	const char *separator = "Not compared: ";

	for (int i = CALL_UNWOUND; i < NR_CALL_OUTCOMES; i++) {
		if (!slow->left_out[i])
			continue;
		printf("%s%" PRIu64 " %s", separator, slow->left_out[i],
		       reasons[i]);
		if (i == CALL_UNFINISHED && slow->oldest_unfinished_ns)
			printf(" (running for up to %s)",
			       pretty_time(slow->oldest_unfinished_ns).text);
		separator = ", ";
	}
	if (calls_left_out(slow))
		puts(".");
	if (slow->bounded.flags & CALL_BOUNDED)
		printf("One of those may have taken up to %s, at %s s in thread %u.\n",
		       pretty_time(call_duration(&slow->bounded)).text,
		       pretty_timestamp(catalog, slow->bounded.start, false)
			       .text,
		       slow->bounded.tid);
	if (share_is_partial(slow->coverage))
		puts("To time it throughout, record with -f and its name.");
}

/* Shares are of this, so that they add up even where some callees got faster. */
static u64 total_excess(const struct slow *slow)
{
	u64 total = slow->tracing_ns + slow->runnable_ns + slow->suspended_ns +
		    slow->unsure_ns;

	vec_for_each(cause, &slow->causes)
		total += cause->excess_ns;
	return total;
}

static void print_row(u64 excess_ns, u64 total_ns, const char *in_slow,
		      const char *in_ordinary)
{
	printf("%9s %6s %9s %12s  ", pretty_time(excess_ns).text,
	       percent(excess_ns, total_ns).text, in_slow, in_ordinary);
}

static struct pretty how_often(const struct slow_cause *cause, int group)
{
	const struct slow_part *part = &cause->parts[group];

	if (!part->watched)
		return (struct pretty){ "-" };
	return percent(part->appears, part->watched);
}

/* Ends the line. */
static void print_watched(const struct slow *slow,
			  const struct slow_cause *cause)
{
	double share = (double)(cause->parts[SLOW_SLOW].watched +
				cause->parts[SLOW_ORDINARY].watched) /
		       (double)complete_calls(slow);

	if (share_is_partial(share))
		printf("  [traced in %s of the calls]",
		       pretty_share(share).text);
	putchar('\n');
}

static void print_remainder(u64 excess_ns, u64 total_ns, const char *what)
{
	if (!excess_ns)
		return;
	print_row(excess_ns, total_ns, "", "");
	printf("(%s)\n", what);
}

static void print_table(const struct slow *slow, const struct catalog *catalog)
{
	u64 total = total_excess(slow);

	printf("\n%9s %6s %9s %12s  %s\n", "EXTRA", "SHARE", "IN SLOW",
	       "IN ORDINARY", "SPENT IN");
	vec_for_each(cause, &slow->causes) {
		print_row(cause->excess_ns, total,
			  how_often(cause, SLOW_SLOW).text,
			  how_often(cause, SLOW_ORDINARY).text);
		text_print(stdout, catalog_name(catalog, cause->function));
		fputs(cause->function == slow->function ? " itself" : "",
		      stdout);
		print_watched(slow, cause);
	}
	print_remainder(slow->runnable_ns, total, "waiting for a CPU");
	print_remainder(slow->unsure_ns, total,
			"untraced code that a callee jumped to, or its caller");
	print_remainder(slow->suspended_ns, total,
			"suspended while other fibers ran");
	print_remainder(slow->tracing_ns, total, "the cost of tracing");
	if (slow->nr_unwatched)
		printf("In some slow calls %u function%s not traced, and counted as part of the caller.\n",
		       slow->nr_unwatched,
		       slow->nr_unwatched == 1 ? " was" : "s were");
}

static void print_suspects(const struct slow *slow,
			   const struct catalog *catalog, bool all)
{
	size_t count = slow->suspects.count;
	size_t shown = all ? count : min(count, MAX_SUSPECTS);

	if (count)
		puts("\nThe time may be that of a call which has no duration:");
	for (size_t i = 0; i < shown; i++) {
		const struct slow_suspect *suspect = &slow->suspects.items[i];

		text_printf("  at most %s in %s\n",
			    pretty_time(suspect->bound_ns).text,
			    catalog_name(catalog, suspect->function));
	}
	if (shown < count)
		printf("  and %zu more\n", count - shown);
}

int slow_print_text(const struct slow *slow, struct trace_reader *reader,
		    const struct slow_view *view)
{
	const struct catalog *catalog = &reader->catalog;
	const struct call *worst = &slow->worst;
	struct tree_printer printer = {
		.catalog = catalog,
		.bare = true,
	};

	if (view->all || calls_left_out(slow))
		putchar('\n');
	if (view->all)
		print_summary(slow, catalog);
	print_left_out(slow, catalog);
	if (!complete_calls(slow))
		return 0;
	if (view->all && slow->calls[SLOW_SLOW])
		print_table(slow, catalog);
	if (view->all || !catalog->sample_period_ns)
		print_suspects(slow, catalog, view->all);

	printf("\nWorst call: at %s%s, in ",
	       pretty_timestamp(catalog, worst->start, view->wall_clock).text,
	       view->wall_clock ? "" : " s");
	print_thread(catalog, worst->process, worst->tid,
		     catalog_thread_name(catalog, worst->process, worst->tid));
	putchar('\n');
	fflush(stdout);
	return show_worst(slow, reader, view, tree_print_text, &printer);
}

static json_t *part_json(const struct slow_part *part)
{
	return json_pack("{sI sI sI sI}", "traced_in",
			 (json_int_t)part->watched, "appears_in",
			 (json_int_t)part->appears, "calls",
			 (json_int_t)part->calls, "self_ns",
			 (json_int_t)part->self_ns);
}

static json_t *causes_json(const struct slow *slow,
			   const struct catalog *catalog)
{
	json_t *causes = json_array();

	vec_for_each(cause, &slow->causes) {
		json_t *object = json_append_object(causes);

		json_set_text(object, "function",
			      catalog_name(catalog, cause->function));
		json_set_u64(object, "excess_ns", cause->excess_ns);
		json_set(object, "stands_out", json_boolean(cause->stands_out));
		json_set(object, "slow", part_json(&cause->parts[SLOW_SLOW]));
		json_set(object, "ordinary",
			 part_json(&cause->parts[SLOW_ORDINARY]));
	}
	return causes;
}

static json_t *suspects_json(const struct slow *slow,
			     const struct catalog *catalog)
{
	json_t *suspects = json_array();

	vec_for_each(suspect, &slow->suspects) {
		json_t *object = json_append_object(suspects);

		json_set_text(object, "function",
			      catalog_name(catalog, suspect->function));
		json_set_u64(object, "at_most_ns", suspect->bound_ns);
	}
	return suspects;
}

struct worst_json {
	const struct catalog *catalog;
	json_t *nodes;
};

static void add_worst_nodes(void *context, const struct tree_section *section)
{
	const struct tree_node *root = &section->root, *node = root;
	struct worst_json *worst = context;

	while ((node = tree_next(node, root)))
		json_append(worst->nodes,
			    tree_node_json(worst->catalog, section, node));
}

static json_t *mean_json(const struct slow *slow, enum slow_group group)
{
	return slow->calls[group] ? json_u64(slow->mean_ns[group]) :
				    json_null();
}

int slow_to_json(json_t *object, const struct slow *slow,
		 struct trace_reader *reader, const struct slow_view *view)
{
	const struct catalog *catalog = &reader->catalog;
	struct worst_json worst = { catalog, json_array() };
	struct blames blames = {};
	int err = 0;

	json_set(object, "conclusive", json_boolean(slow_is_conclusive(slow)));
	json_set_u64(object, "slow_calls", slow->calls[SLOW_SLOW]);
	json_set_u64(object, "ordinary_calls", slow->calls[SLOW_ORDINARY]);
	json_set_u64(object, "over_ns", slow->over_ns);
	json_set(object, "slow_mean_ns", mean_json(slow, SLOW_SLOW));
	json_set(object, "ordinary_mean_ns", mean_json(slow, SLOW_ORDINARY));
	json_set_u64(object, "tracing_excess_ns", slow->tracing_ns);
	json_set_u64(object, "runnable_excess_ns", slow->runnable_ns);
	json_set_u64(object, "suspended_excess_ns", slow->suspended_ns);
	json_set_u64(object, "unsure_excess_ns", slow->unsure_ns);
	if (slow->bounded.flags & CALL_BOUNDED)
		json_set_u64(object, "at_most_ns",
			     call_duration(&slow->bounded));
	json_set(object, "causes", causes_json(slow, catalog));
	json_set(object, "suspects", suspects_json(slow, catalog));
	if (catalog->has_waits) {
		err = blames_read(&blames, reader, slow->function,
				  slow->over_ns);
		json_set(object, "reasons",
			 blames_json(&blames, catalog, slow->function));
		blames_release(&blames);
	}
	json_set(object, "worst", worst.nodes);
	if (!err && complete_calls(slow))
		err = show_worst(slow, reader, view, add_worst_nodes, &worst);
	return err;
}
