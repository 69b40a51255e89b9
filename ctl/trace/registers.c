// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/registers.h"
#include "ctl/util/vector.h"

/* The lowest bit of the mask of changed registers: their count follows it. */
#define NEW_COUNT 1
/* In place of a count. */
#define DOES_NOT_FIT (MAX_REGISTERS + 1)

/*
 * A word's low bits say how many more bytes it has, and the rest is its value. So,
 * unlike a varint, it is written without a loop.
 */
#define LENGTH_BITS 3
#define FULL_LENGTH 7

static __always_inline u8 *store_each(u8 *at, const u64 *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		u64 word = words[i];
		u32 length =
			(u32)(63 + LENGTH_BITS - __builtin_clzll(word | 1)) / 8;

		if (unlikely(length >= FULL_LENGTH)) {
			*at = FULL_LENGTH;
			at = mempcpy(at + 1, &word, sizeof(word));
			continue;
		}
		word = word << LENGTH_BITS | length;
		memcpy(at, &word, sizeof(word));
		at += 1 + length;
	}
	return at;
}

#ifdef __x86_64__
/* AMD's CPUs count leading zeroes slowly with the older instruction. */
static __avx2 u8 *store_with_lzcnt(u8 *at, const u64 *words, size_t count)
{
	return store_each(at, words, count);
}
#endif

u8 *words_store(u8 *at, const u64 *words, size_t count)
{
#ifdef __x86_64__
	if (cpu_has_avx2())
		return store_with_lzcnt(at, words, count);
#endif
	return store_each(at, words, count);
}

static inline u64 get_word(struct cursor *cursor)
{
	u64 first = cursor_byte(cursor), length = first % BIT(LENGTH_BITS);
	u64 rest = 0;

	for (u32 i = 0; i < length + (length == FULL_LENGTH); i++)
		rest |= (u64)cursor_byte(cursor) << 8 * i;
	return length == FULL_LENGTH ? rest :
				       (rest << 8 | first) >> LENGTH_BITS;
}

static u32 set_of(u64 events, u8 kind)
{
	return (events >> (64 - SET_BITS)) * 2 + kind;
}

/*
 * A changed register's word is its step, which is never 0; or 0, if it holds what it
 * did at the latest event of this kind. A comparison appends those to @words, brings
 * @last up to date and returns the mask. No branch depends on the values, since the
 * CPU could not predict it.
 */
struct comparison {
	const u64 *values;
	u32 count;
	u64 *last;
	const u64 *latest;
	u64 *words;
};

static inline u32 compare_each(struct comparison *with)
{
	u32 changed = 0;

	for (u32 i = 0; i < with->count; i++) {
		u64 value = with->values[i],
		    step = zigzag64(value - with->last[i]);

		*with->words = step * (value != with->latest[i]);
		with->words += !!step;
		changed |= !!step << i;
		with->last[i] = value;
	}
	return changed;
}

#ifdef __x86_64__
/* Move the words whose bits are set in @mask to the front. */
static inline __avx2 u64x4 gather(u64x4 words, u32 mask)
{
#define W(n) (0x0100 + 0x0202 * (n))
	static const u16 halves[16][4] = {
		{},
		{ W(0) },
		{ W(1) },
		{ W(0), W(1) },
		{ W(2) },
		{ W(0), W(2) },
		{ W(1), W(2) },
		{ W(0), W(1), W(2) },
		{ W(3) },
		{ W(0), W(3) },
		{ W(1), W(3) },
		{ W(0), W(1), W(3) },
		{ W(2), W(3) },
		{ W(0), W(2), W(3) },
		{ W(1), W(2), W(3) },
		{ W(0), W(1), W(2), W(3) },
	};
#undef W
	__m256i order = _mm256_cvtepu8_epi32(
		_mm_loadl_epi64((const void *)halves[mask]));

	return (u64x4)_mm256_permutevar8x32_epi32((__m256i)words, order);
}

struct four {
	u64x4 values;
	u64x4 words;
	u32 mask;
};

/* Compare the four registers from @i on, as far as there are any. */
static inline __avx2 struct four compare_four(const struct comparison *with,
					      u32 i)
{
	u64x4 used = (u64x4)((s64x4){ 0, 1, 2, 3 } + i < with->count);
	u64x4 last = load4(with->last + i);
	u64x4 values = (u64x4)_mm256_maskload_epi64(
		(const void *)(with->values + i), (__m256i)used);
	u64x4 steps = (values - last) & used;
	u64x4 words = (steps << 1 ^ (u64x4)((s64x4)steps < 0)) &
		      (u64x4)(values != load4(with->latest + i));
	u32 mask = sign_bits((u64x4)(steps == 0)) ^ 0xf;

	return (struct four){ last + steps, gather(words, mask), mask };
}

/* All loads come first, since they would wait for these stores' addresses. */
static inline __avx2 u32 take_eight(struct comparison *with, u32 i,
				    struct four low, struct four high)
{
	store4(with->last + i, low.values);
	store4(with->last + i + 4, high.values);
	store4(with->words, low.words);
	with->words += __builtin_popcount(low.mask);
	store4(with->words, high.words);
	with->words += __builtin_popcount(high.mask);
	return (low.mask | high.mask << 4) << i;
}

static inline __avx2 u32 compare_fours(struct comparison *with)
{
	struct four third = compare_four(with, 8);
	struct four fourth = compare_four(with, 12);
	u32 changed = take_eight(with, 0, compare_four(with, 0),
				 compare_four(with, 4));

	/* These are floating-point registers, which most programs leave alone. */
	if (third.mask | fourth.mask)
		changed |= take_eight(with, 8, third, fourth);
	return changed;
}
#endif

static __always_inline size_t encode(struct register_history *history,
				     u64 *words, u32 set,
				     const struct event_data *data,
				     u32 (*compare)(struct comparison *with))
{
	u32 count = data->size / sizeof(u64);
	bool is_new = count != history->counts[set];
	struct comparison with = {
		.values = (const u64 *)data->bytes,
		.count = count,
		.last = history->sets[set],
		.latest = history->sets[history->latest[set % 2]],
		.words = words + 1 + is_new,
	};

	words[1] = history->counts[set] = count;
	words[0] = compare(&with) << 1 | is_new;
	history->latest[set % 2] = set;
	return with.words - words;
}

#ifdef __x86_64__
static __avx2 size_t encode_fours(struct register_history *history, u64 *words,
				  u32 set, const struct event_data *data)
{
	return encode(history, words, set, data, compare_fours);
}
#endif

size_t registers_encode(struct register_history *history, u64 *words,
			u64 events, u8 kind, const struct event_data *data)
{
	if (unlikely(!registers_fit(data))) {
		words[0] = NEW_COUNT;
		words[1] = DOES_NOT_FIT;
		return 2;
	}
#ifdef __x86_64__
	if (cpu_has_avx2())
		return encode_fours(history, words, set_of(events, kind), data);
#endif
	return encode(history, words, set_of(events, kind), data, compare_each);
}

const u64 *registers_decode(struct register_history *history,
			    struct cursor *cursor, u64 events, u8 kind,
			    u64 *size)
{
	const u64 *latest = history->sets[history->latest[kind]];
	u32 set = set_of(events, kind);
	u64 changed = get_word(cursor), count = history->counts[set];
	u64 *last = history->sets[set];

	if (changed & NEW_COUNT)
		count = get_word(cursor);
	if (count == DOES_NOT_FIT)
		return NULL;
	changed >>= 1;
	cursor->failed |= count > MAX_REGISTERS || changed >> count;
	if (cursor->failed)
		return NULL;

	for (; changed; changed &= changed - 1) {
		int i = __builtin_ctzll(changed);
		u64 step = get_word(cursor);

		last[i] = step ? last[i] + unzigzag64(step) : latest[i];
	}
	history->counts[set] = count;
	history->latest[kind] = set;
	*size = count * sizeof(u64);
	return last;
}
