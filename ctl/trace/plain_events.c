// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/codec.h"
#include "ctl/util/vector.h"

#ifdef __x86_64__
/* An event is one vector. This takes only steps that fit in 7 bits. */
static __avx2 size_t put_with_avx2(struct predictor *predictor, u8 *tags,
				   const struct event *first,
				   const struct event *end)
{
	static const struct event base_members = { .time = UINT64_MAX,
						   .process = UINT32_MAX,
						   .tid = UINT32_MAX,
						   .stack = UINT32_MAX,
						   .cpu = UINT16_MAX };
	const u64x4 all_but_step = ~(u64x4){ 0x7f },
		    kept = load4(&base_members);
	u64x4 base = load4(&predictor->base);
	u64 history = predictor->history;
	const struct event *event;

	for (event = first; event < end; event++) {
		u64x4 guess = load4(&predictor->guesses[history_slot(history)]);
		u64x4 actual = load4(event), surprise = actual - base - guess;

		if (unlikely(has_any(surprise, all_but_step)))
			break;
		history = history_add(history,
				      event_hash(event->function, event->kind));
		base = actual & kept;
		*tags++ = surprise[0];
	}
	store4(&predictor->base, base);
	predictor->history = history;
	return event - first;
}
#endif

size_t put_plain_events(struct predictor *predictor, u8 *tags,
			const struct event *first, const struct event *end)
{
	union event_words base;
	const struct event *event;
	u64 history;

#ifdef __x86_64__
	if (cpu_has_avx2())
		return put_with_avx2(predictor, tags, first, end);
#endif
	base = predictor->base;
	history = predictor->history;
	for (event = first; event < end; event++) {
		const union event_words *guess =
			&predictor->guesses[history_slot(history)];
		union event_words actual = { *event };
		u64 step = actual.time - base.time;

		if (unlikely(step >= TAG_LONG ||
			     !is_predicted(&base, guess, &actual)))
			break;
		history = history_add(history,
				      event_hash(event->function, event->kind));
		base.time = actual.time;
		base.tid_stack = actual.tid_stack;
		*tags++ = step;
	}
	predictor->base = base;
	predictor->history = history;
	return event - first;
}
