// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/codec.h"
#include "ctl/util/vector.h"

#ifdef __x86_64__
struct vector_predictor {
	const union event_words *guesses;
	u64x4 base;
	u64 history;
};

/* An event is one vector. Returns what it differs by from the prediction. */
static inline __avx2 u64x4 surprise_of(struct vector_predictor *state,
				       const struct event *event)
{
	static const struct event base_members = { .time = UINT64_MAX,
						   .process = UINT32_MAX,
						   .tid = UINT32_MAX,
						   .stack = UINT32_MAX,
						   .cpu = UINT16_MAX };
	u64x4 guess = load4(&state->guesses[history_slot(state->history)]);
	u64x4 actual = load4(event), surprise = actual - state->base - guess;

	state->base = actual & load4(&base_members);
	state->history = history_add(state->history,
				     event_hash(event->function, event->kind));
	return surprise;
}

/* Four at a time, and only steps that fit in 7 bits. */
static __avx2 size_t put_fours(struct predictor *predictor, u8 *tags,
			       const struct event *first,
			       const struct event *end)
{
	struct vector_predictor state = { predictor->guesses,
					  load4(&predictor->base),
					  predictor->history };
	const struct event *event;

	for (event = first; end - event >= 4; event += 4) {
		struct vector_predictor next = state;
		u64x4 a = surprise_of(&next, event);
		u64x4 b = surprise_of(&next, event + 1);
		u64x4 c = surprise_of(&next, event + 2);
		u64x4 d = surprise_of(&next, event + 3);
		u32 steps = (a | b << 8 | c << 16 | d << 24)[0];

		if (unlikely(has_any(a | b | c | d, ~(u64x4){ 0x7f })))
			break;
		tags = mempcpy(tags, &steps, sizeof(steps));
		state = next;
	}
	store4(&predictor->base, state.base);
	predictor->history = state.history;
	return event - first;
}
#endif

static size_t put_each(struct predictor *predictor, u8 *tags,
		       const struct event *first, const struct event *end)
{
	union event_words base = predictor->base;
	u64 history = predictor->history;
	const struct event *event;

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

size_t put_plain_events(struct predictor *predictor, u8 *tags,
			const struct event *first, const struct event *end)
{
	size_t done = 0;

#ifdef __x86_64__
	if (cpu_has_avx2()) {
		done = put_fours(predictor, tags, first, end);
		/* The caller comes back after whatever is among the next four. */
		end = first + min(done + 4, (size_t)(end - first));
	}
#endif
	return done + put_each(predictor, tags + done, first + done, end);
}
