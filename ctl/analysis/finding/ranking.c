// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/finding/ranking.h"

static bool is_new(struct stall_filter *self, const struct stall_place *stall)
{
	struct ranking *ranking = container_of(self, struct ranking, filter);
	char *name __free = format("%u %u %" PRIu64 " %" PRIu64, stall->pid,
				   stall->tid, stall->start, ranking->machine);
	u64 key = hash_text(name);
	bool is_seen = map_get(&ranking->seen, key);

	map_put(&ranking->seen, key, ranking);
	return !is_seen;
}

static struct ranked_cause *find_cause(struct ranking *ranking,
				       const char *function, const char *cause)
{
	vec_for_each(known, &ranking->causes)
		if (!strcmp(known->cause, cause) &&
		    !strcmp(known->function, function))
			return known;
	vec_push(&ranking->causes,
		 (struct ranked_cause){ .function = xstrdup(function),
					.cause = xstrdup(cause) });
	return vec_last(&ranking->causes);
}

static void add_incident(struct ranking *ranking, const char *function,
			 const struct incident *incident, const char *path)
{
	char *name __free = incident_cause(incident);
	struct ranked_cause *cause = find_cause(ranking, function, name);

	cause->calls += incident->calls;
	cause->excess_ns += incident->excess_ns;
	cause->nr_traces += cause->last_trace != ranking->nr_traces;
	cause->last_trace = ranking->nr_traces;
	if (cause->text && incident->worst_ns <= cause->worst_ns)
		return;
	cause->worst_ns = incident->worst_ns;
	free(cause->text);
	cause->text = xstrdup(incident->text);
	free(cause->path);
	cause->path = xstrdup(path);
}

static int costliest_first(const void *left, const void *right)
{
	const struct ranked_cause *a = left, *b = right;

	return cmp_int(b->excess_ns, a->excess_ns) ?:
						     strcmp(a->cause, b->cause);
}

int ranking_add(struct ranking *ranking, struct trace_reader *reader,
		const char *path, const struct finding_options *options)
{
	struct finding finding __cleanup(finding_release) = {};
	struct finding_options own = *options;
	int err;

	ranking->machine = hash_text(reader->catalog.hostname ?: "");
	ranking->filter.takes = is_new;
	own.filter = &ranking->filter;
	err = finding_read(&finding, reader, &own);
	if (err)
		return err;
	ranking->nr_traces++;
	map_put(&ranking->machines, ranking->machine, ranking);
	vec_for_each(incident, &finding.incidents)
		add_incident(ranking, finding.name ?: "", incident, path);
	vec_sort(&ranking->causes, costliest_first);
	return 0;
}

void ranking_release(struct ranking *ranking)
{
	vec_for_each(cause, &ranking->causes) {
		free(cause->function);
		free(cause->cause);
		free(cause->text);
		free(cause->path);
	}
	vec_free(&ranking->causes);
	map_release(&ranking->machines, NULL);
	map_release(&ranking->seen, NULL);
}
