// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/commands/print/print.h"

#define WIDTH	      79
#define LABEL_WIDTH   11
#define MAX_INCIDENTS 3
#define MAX_CAUSES    5
#define MAX_SLEEPERS  3
/* Of a long path: how many steps are shown where it turns unusual, and at its end. */
#define PARTING_STEPS 2
#define LAST_STEPS    3
#define KERNEL_STEPS  2
#define SHORT_PATH    7
/* The example leaves out calls that have less than this part of it. */
#define EXAMPLE_PART 20

struct printer {
	const struct catalog *catalog;
	const struct finding_view *view;
};

/* Break @text at spaces, and indent it as far as @label, which comes first. */
static void print_wrapped(const char *label, const char *raw)
{
	char *escaped __free = text_escape(raw);
	int indent = (int)strlen(label);
	size_t room = WIDTH - indent;

	for (const char *text = escaped; *text; label = "") {
		const char *space = NULL;
		size_t length = strlen(text);

		if (length > room)
			space = memrchr(text, ' ', room + 1) ?:
							       strchr(text, ' ');
		if (space)
			length = space - text;
		printf("%*s%.*s\n", indent, label, (int)length, text);
		text += length + !!space;
	}
}

/* Takes over @text, which may be NULL. */
static void print_field(const char *name, char *text)
{
	char label[LABEL_WIDTH + 1];

	snprintf(label, sizeof(label), "   %-8s", name);
	if (text)
		print_wrapped(label, text);
	free(text);
}

/* Add @item to *@text, after @separator unless it is the first. */
static void append(char **text, const char *separator, const char *item)
{
	char *old __free = *text;

	*text = format("%s%s%s", old ?: "", old ? separator : "", item);
}

/* Which steps of a path fit a screen: its start, where it turns, and its end. */
static bool *choose_steps(const struct activity *activity, bool all)
{
	const struct step *steps = activity->path.items;
	size_t count = activity->path.count, end = 0;
	int first = 1, parting = PARTING_STEPS, last = LAST_STEPS,
	    kernel = KERNEL_STEPS;
	bool *shown = xcalloc(count, sizeof(bool));

	for (size_t i = 0; i < count; i++) {
		bool is_program = steps[i].kind == STEP_PROGRAM;
		bool is_own = step_is_own(&steps[i]);

		shown[i] = all ||
			   (is_own && (first-- > 0 || count <= SHORT_PATH));
		end = is_program ? i + 1 : end;
		if (!steps[i].is_unusual || !is_own || parting-- <= 0)
			continue;
		shown[i] = true;
		if (i && step_is_own(&steps[i - 1]))
			shown[i - 1] = true;
	}
	for (size_t i = count; i--;) {
		if (steps[i].kind == STEP_KERNEL)
			shown[i] |= kernel-- > 0;
		else if (step_is_own(&steps[i]))
			shown[i] |= last-- > 0;
		/* The runtime's function that the program called, or else the last. */
		shown[i] |= steps[i].has_symbol && i == min(end, count - 1) &&
			    steps[i].kind != STEP_KERNEL;
	}
	/* An address is better than nothing, and a debugger can name it. */
	if (end && (first > 0 || !steps[end - 1].has_symbol))
		shown[end - 1] = true;
	return shown;
}

static char *path_text(const struct activity *activity, bool all)
{
	bool *shown __free = choose_steps(activity, all);
	bool in_kernel = false;
	char *text = NULL;

	for (size_t i = 0; i < activity->path.count; i++) {
		const struct step *step = &activity->path.items[i];
		char *name __free = NULL;

		if (!shown[i]) {
			if (i && shown[i - 1] && step->kind == STEP_PROGRAM)
				append(&text, " > ", "...");
			continue;
		}
		name = short_function_name(step->name);
		append(&text, " > ", "");
		if (step->kind == STEP_KERNEL && !in_kernel)
			append(&text, "", "kernel: ");
		in_kernel = step->kind == STEP_KERNEL;
		append(&text, "", name);
	}
	return text;
}

static void append_share(char **text, double share, const char *what)
{
	char *item __free = format("%s %s", pretty_share(share).text, what);

	append(text, ", ", item);
}

static char *inner_text(const struct activity *activity)
{
	char *text = NULL;

	vec_for_each(portion, &activity->inner.list) {
		char *name __free = short_function_name(portion->name);

		append_share(&text, portion->fraction, name);
	}
	return text;
}

static void print_activity(const char *label, const struct activity *activity,
			   bool all)
{
	print_field(label, path_text(activity, all));
	print_field("split", inner_text(activity));
	print_field("source",
		    activity->source ? xstrdup(activity->source) : NULL);
}

/* Whole percentages, the largest first, that add up to 100. */
static char *shares_text(const struct incident *incident)
{
	double total = (double)max(incident->excess_ns, 1), sum = 0;
	u64 shares[NR_SHARES];
	char *list __free = NULL;
	int said = 0;

	memcpy(shares, incident->shares, sizeof(shares));
	while (said < 100) {
		enum share most = 0;
		char *item __free = NULL;
		int percent;

		for (enum share share = 0; share < NR_SHARES; share++)
			if (shares[share] > shares[most])
				most = share;
		if (!shares[most])
			break;
		sum += (double)shares[most];
		shares[most] = 0;
		percent = (int)lround(100 * sum / total) - said;
		said += percent;
		item = format("%d%% %s", percent, share_title(most));
		if (percent)
			append(&list, ", ", item);
	}
	return format("%s in all%s%s", pretty_time(incident->excess_ns).text,
		      list ? ": " : "", list ?: "");
}

/* As a shell would take it. */
static char *quote(const char *word)
{
	char *text = NULL;

	if (*word != '-' &&
	    !word[strspn(word, "abcdefghijklmnopqrstuvwxyz"
			       "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_")])
		return xstrdup(word);
	append(&text, "", *word == '-' ? "'./" : "'");
	for (; *word; word++)
		append(&text, "",
		       *word == '\'' ? "'\\''" : (char[]){ *word, 0 });
	append(&text, "", "'");
	return text;
}

/* On one line, so that it can be pasted. */
static void print_example(const struct printer *printer,
			  const struct incident *incident)
{
	const struct catalog *catalog = printer->catalog;
	char *path __free = quote(printer->view->path);

	if (incident->is_hang)
		return;
	text_printf(
		"   example xtracectl tree %s -t %u --from %ss --to %ss --min-duration %" PRIu64
		"us\n",
		path, incident->activity.tid,
		pretty_timestamp(catalog, incident->example_start, false).text,
		pretty_timestamp(catalog, incident->example_end + NSEC_PER_USEC,
				 false)
			.text,
		incident->worst_ns / EXAMPLE_PART / NSEC_PER_USEC);
}

/* On one line, so that it can be searched for. */
static void print_value(const char *label, const char *name,
			const struct captured *value)
{
	char *text __free = captured_text(value);

	text_printf("   %-8s%s%s", label, name ?: "", name ? " = " : "");
	puts(text);
}

static void print_request(const struct incident *incident)
{
	vec_for_each(named, &incident->captured)
		print_value("request", named->name, named->value);
	if (incident->payload)
		print_value("payload", NULL, incident->payload);
	if (incident->apart.name) {
		print_value("apart", incident->apart.name,
			    incident->apart.value);
		print_field(
			"",
			format("in %" PRIu64
			       " of these, and in %s of the ordinary calls",
			       incident->apart_calls,
			       pretty_share(incident->apart_usual_share).text));
	}
	if (incident->is_span)
		print_field("span",
			    format("%s queued and %s worked, in all",
				   pretty_time(incident->queued_ns).text,
				   pretty_time(incident->worked_ns).text));
}

static void print_incident(const struct printer *printer, size_t number,
			   const struct incident *incident)
{
	char *label __free = format("%zu. ", number);
	bool all = printer->view->all;

	print_wrapped(label, incident->text);
	print_request(incident);
	print_activity("path", &incident->activity, all);
	vec_for_each(holder, &incident->holders)
		print_activity("holder", holder, all);
	if (!incident->is_hang)
		print_field("extra", shares_text(incident));
	print_example(printer, incident);
}

static void print_unit(const struct finding *finding)
{
	char *name __free = short_function_name(finding->name);
	char *text __free =
		format("%s%s: %" PRIu64 " call%s", name,
		       finding->is_chosen ? " stands for a request" : "",
		       finding->calls, plural(finding->calls));
	char *times __free = format(", usually %s, at most %s.",
				    pretty_time(finding->median_ns).text,
				    pretty_time(finding->longest_ns).text);

	append(&text, "",
	       finding->timed_calls ? times : ", none with a known duration.");
	print_wrapped("", text);
}

static void print_rest(const struct finding *finding, size_t shown)
{
	size_t hidden = finding->incidents.count - shown;
	u64 minor = finding->nr_minor, own = finding->nr_by_tracing;

	if (shown && (hidden || minor || own))
		putchar('\n');
	if (hidden)
		printf("%zu lesser incident%s not shown; --all shows them.\n",
		       hidden, hidden == 1 ? " is" : "s are");
	if (minor)
		printf("%" PRIu64
		       " stall%s of over %s %s too rare or too short to matter.\n",
		       minor, plural(minor), pretty_time(finding->over_ns).text,
		       minor == 1 ? "was" : "were");
	if (own)
		printf("Tracing itself caused %" PRIu64 " stall%s.\n", own,
		       plural(own));
}

static void print_sleepers(const struct finding *finding, bool all)
{
	size_t count = finding->sleepers.count;
	size_t shown = all ? count : min(count, MAX_SLEEPERS);

	if (count)
		puts("\nAsleep for the whole recording:");
	for (size_t i = 0; i < shown; i++) {
		const struct sleeper *sleeper = &finding->sleepers.items[i];
		char *text __free = activity_thread_text(&sleeper->activity);
		char *path __free = path_text(&sleeper->activity, all);
		char *others __free = format("%u more", sleeper->threads - 1);

		if (sleeper->threads > 1)
			append(&text, " and ", others);
		append(&text, " in ",
		       path				 ?:
			       sleeper->activity.syscall ?:
							   "the kernel");
		print_wrapped("   ", text);
	}
	if (shown < count)
		printf("   and those in %zu more place%s\n", count - shown,
		       plural(count - shown));
}

void finding_print(const struct finding *finding, const struct catalog *catalog,
		   const struct finding_view *view)
{
	struct printer printer = { catalog, view };
	size_t count = finding->incidents.count;
	size_t shown = view->all ? count : min(count, MAX_INCIDENTS);

	if (finding->name)
		print_unit(finding);
	if (!count)
		puts(share_is_sliver(finding->coverage) ? "No verdict." :
							  "No incident.");
	for (size_t i = 0; i < shown; i++) {
		if (i || finding->name)
			putchar('\n');
		print_incident(&printer, i + 1, &finding->incidents.items[i]);
	}
	print_rest(finding, shown);
	/* Beside an incident, they are most likely idle. */
	if (!count || view->all)
		print_sleepers(finding, view->all);
	if (finding->notes.count)
		putchar('\n');
	vec_for_each(note, &finding->notes)
		print_wrapped("", *note);
}

static void print_cause(size_t number, const struct ranked_cause *cause)
{
	char *label __free = format("%zu. ", number);
	char *name __free = short_function_name(cause->function);
	char *title __free =
		format("%s%s%s", name, *name ? ": " : "", cause->cause);
	char *path __free = quote(cause->path);

	putchar('\n');
	print_wrapped(label, title);
	print_field("extra",
		    format("%s in all, in %" PRIu64 " call%s of %u trace%s",
			   pretty_time(cause->excess_ns).text, cause->calls,
			   plural(cause->calls), cause->nr_traces,
			   plural(cause->nr_traces)));
	print_field("worst", xstrdup(cause->text));
	text_printf("   example xtracectl slow %s\n", path);
}

void ranking_print_text(const struct ranking *ranking, bool all)
{
	size_t count = ranking->causes.count;
	size_t shown = all ? count : min(count, MAX_CAUSES);

	printf("%u trace%s of %zu machine%s.\n", ranking->nr_traces,
	       plural(ranking->nr_traces), ranking->machines.count,
	       plural(ranking->machines.count));
	if (!count && ranking->nr_traces)
		puts("No incident.");
	for (size_t i = 0; i < shown; i++)
		print_cause(i + 1, &ranking->causes.items[i]);
	if (shown < count)
		printf("\n%zu lesser cause%s not shown; --all shows them.\n",
		       count - shown, count - shown == 1 ? " is" : "s are");
}

void ranking_print_json(const struct ranking *ranking)
{
	json_t *object = json_object(), *causes = json_array();

	json_set_u64(object, "traces", ranking->nr_traces);
	json_set_u64(object, "machines", ranking->machines.count);
	vec_for_each(cause, &ranking->causes) {
		json_t *item = json_append_object(causes);

		json_set_text(item, "function",
			      *cause->function ? cause->function : NULL);
		json_set_text(item, "cause", cause->cause);
		json_set_u64(item, "calls", cause->calls);
		json_set_u64(item, "traces", cause->nr_traces);
		json_set_u64(item, "excess_ns", cause->excess_ns);
		json_set_u64(item, "worst_ns", cause->worst_ns);
		json_set_text(item, "text", cause->text);
		json_set_text(item, "trace", cause->path);
	}
	json_set(object, "ranking", causes);
	json_print(stdout, object);
}
