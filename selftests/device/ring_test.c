// SPDX-License-Identifier: GPL-2.0-only
/* The three ways to the records: read(), mmap() and poll(). */
#include <fcntl.h>
#include <sys/mman.h>

#include "selftests/device/suite.h"

/* ARM's counter may tick more slowly than a function returns. */
#if defined(__x86_64__)
#define VALUES_SIZE 136
#define LEAST_TICKS 1
#elif defined(__aarch64__)
#define VALUES_SIZE 152
#define LEAST_TICKS 0
#else
#define VALUES_SIZE 120
#define LEAST_TICKS 0
#endif
#define VALUES_SLOTS ((VALUES_SIZE + XTRACE_SLOT_SIZE - 1) / XTRACE_SLOT_SIZE)

static struct xtrace_record records[XTRACE_MIN_READ / XTRACE_SLOT_SIZE];

static ssize_t read_records(struct tracer *tracer)
{
	ssize_t size = read(tracer->fd, records, sizeof(records));

	return size < 0 ? -errno : size / XTRACE_SLOT_SIZE;
}

static __u32 info_of(enum xtrace_record_type type, __u32 number)
{
	return (__u32)type << 24 | number;
}

static struct xtrace_record *data_of(struct xtrace_ring *ring)
{
	return (void *)((char *)ring + XTRACE_RING_DATA);
}

static struct puppet *puppet_on_cpu(int cpu)
{
	struct puppet *puppet = puppet_start();

	puppet_ask(puppet, "pin", cpu);
	return puppet;
}

/* Where the records of a puppet that is pinned to @cpu go. */
static __u32 ring_of(const struct tracer *tracer, int cpu)
{
	__u32 hash = THREAD_HASH * (__u32)tracer->puppet->pid;

	if (XTRACE_ATOMIC_KNOWS_CPU || tracer->rings.protocol == RSEQ)
		return cpu;
	return (__u64)hash * NR_RINGS >> 32;
}

static void make_blocking(struct tracer *tracer)
{
	fcntl(tracer->fd, F_SETFL, 0);
}

TEST(the_example_counts_every_call)
{
	struct process *example =
		run_command(build_path("selftests/example/count_calls"));

	EXPECT_STREQ("", example->err);
	EXPECT_STREQ("21891 entries, 21891 exits, 0 lost\n", example->out);
	EXPECT_EQ(0, example->status);
}

TEST_BOTH_PROTOCOLS(read_gives_a_cpu_and_then_its_records)
{
	struct puppet *puppet = puppet_on_cpu(1);
	struct tracer *tracer = tracer_start(puppet, protocol);
	const struct table *program = &puppet->program;

	EXPECT_EQ(-EAGAIN, read_records(tracer));
	puppet_ask(puppet, "calls", 1);
	ASSERT_EQ(3, read_records(tracer));
	EXPECT_EQ(info_of(XTRACE_RECORD_CPU, ring_of(tracer, 1)),
		  records[0].info);
	EXPECT_EQ(info_of(XTRACE_RECORD_ENTER, program->witness_entry),
		  records[1].info);
	EXPECT_EQ(info_of(XTRACE_RECORD_EXIT, program->witness_exit),
		  records[2].info);
	EXPECT_EQ(records[1].stack, records[2].stack);
	EXPECT_EQ(puppet->pid, xtrace_record_tid(&records[1]));
	EXPECT_LE(xtrace_record_counter(&records[1]) + LEAST_TICKS,
		  xtrace_record_counter(&records[2]));
	EXPECT_EQ(-EAGAIN, read_records(tracer));
}

/* Their size does not divide the ring's, so some lie across its end. */
TEST_BOTH_PROTOCOLS(long_records_come_whole)
{
	struct puppet *puppet = puppet_on_cpu(0);
	struct tracer *tracer = tracer_bind(puppet, protocol);
	const struct table *program = &puppet->program;
	__u8 modes[MAX_TABLE] = {};

	tracer->rings.ring_size = XTRACE_MIN_RING_SIZE;
	ASSERT_EQ(0, tracer_go_live(tracer));
	modes[program->witness_entry] = XTRACE_MODE_VALUES;
	ASSERT_EQ(0, tracer_patch_each(tracer, program, tracer->object, modes));

	for (int round = 0; round < 10; round++) {
		puppet_ask(puppet, "calls", 11);
		ASSERT_EQ(1 + 11 * (VALUES_SLOTS + 1), read_records(tracer));
		for (int i = 0; i < 11; i++) {
			struct xtrace_long_record *entry =
				(void *)&records[1 + i * (VALUES_SLOTS + 1)];

			EXPECT_EQ(info_of(XTRACE_RECORD_ENTER_VALUES,
					  VALUES_SIZE),
				  entry->head.info);
			EXPECT_EQ(program->witness_entry, entry->number);
			EXPECT_EQ(i, entry->values[0]);
		}
	}
}

TEST_BOTH_PROTOCOLS(a_full_ring_counts_what_it_loses)
{
	struct puppet *puppet = puppet_on_cpu(0);
	struct tracer *tracer = tracer_start(puppet, protocol);
	const __u32 fit = RING_SIZE / XTRACE_SLOT_SIZE / 2;

	for (__u64 round = 1; round <= 2; round++) {
		puppet_ask(puppet, "calls", fit + 50);
		EXPECT_EQ(round * fit,
			  tracer_witnessed(tracer, &puppet->program));
		EXPECT_EQ(round * 100,
			  tracer->lost + tracer_status(tracer).strays);
		EXPECT_EQ(tracer->lost, tracer_status(tracer).lost);
		EXPECT_EQ(round * RING_SIZE, tracer_status(tracer).bytes);
	}
}

TEST(a_bad_read_loses_nothing)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	void *forbidden = mmap(NULL, XTRACE_MIN_READ, PROT_NONE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	puppet_ask(puppet, "calls", 9);
	EXPECT_EQ(-1, read(tracer->fd, records, XTRACE_MIN_READ - 1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, read(tracer->fd, forbidden, XTRACE_MIN_READ));
	EXPECT_EQ(EFAULT, errno);
	EXPECT_EQ(-1, pread(tracer->fd, records, XTRACE_MIN_READ, 0));
	EXPECT_EQ(ESPIPE, errno);
	EXPECT_EQ(9, tracer_witnessed(tracer, &puppet->program));
}

TEST(read_waits_for_records_and_ends_with_the_process)
{
	struct puppet *puppet = puppet_on_cpu(0);
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	ssize_t got, slots = 0;

	make_blocking(tracer);
	ask_later(puppet->process, "calls", 5);
	close(puppet->process->stdin_fd);
	while ((got = read_records(tracer)) > 0)
		for (ssize_t i = 0; i < got; i++)
			slots += records[i].info !=
				 info_of(XTRACE_RECORD_CPU, 0);
	EXPECT_EQ(0, got);
	EXPECT_EQ(10, slots);
	EXPECT_EQ(POLLHUP, device_poll(tracer->fd, 0));
}

static void do_nothing(int signal)
{
}

TEST(a_signal_interrupts_read)
{
	struct tracer *tracer = tracer_start(puppet_start(), RSEQ);

	make_blocking(tracer);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing },
		  NULL);
	ualarm(10000, 10000);
	EXPECT_EQ(-EINTR, read_records(tracer));
	ualarm(0, 0);
}

TEST(poll_wakes_at_the_watermark_and_at_detach)
{
	struct puppet *puppet = puppet_on_cpu(1);
	struct tracer *tracer = tracer_bind(puppet, RSEQ);

	tracer->rings.watermark = 100 * 2 * XTRACE_SLOT_SIZE;
	ASSERT_EQ(0, tracer_go_live(tracer));
	puppet_ask(puppet, "calls", 99);
	EXPECT_EQ(0, device_poll(tracer->fd, 20));
	ask_later(puppet->process, "calls", 1);
	EXPECT_EQ(POLLIN, device_poll(tracer->fd, PATIENCE_MS));
	answer(puppet->process);
	EXPECT_EQ(100, tracer_witnessed(tracer, &puppet->program));
	EXPECT_EQ(0, device_poll(tracer->fd, 0));

	puppet_ask(puppet, "calls", 1);
	ASSERT_EQ(0, tracer_detach(tracer));
	EXPECT_EQ(POLLIN | POLLHUP, device_poll(tracer->fd, 0));
	EXPECT_EQ(101, tracer_witnessed(tracer, &puppet->program));
	EXPECT_EQ(POLLHUP, device_poll(tracer->fd, 0));
	EXPECT_EQ(0, read_records(tracer));
}

TEST(mmap_shows_each_ring_and_outlives_the_descriptor)
{
	struct puppet *puppet = puppet_on_cpu(1);
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	struct xtrace_ring *first = tracer_mmap(tracer), *second;

	EXPECT_EQ((NR_RINGS * (XTRACE_RING_DATA + RING_SIZE) +
		   4 * (XTRACE_NR_SEATS + 1) + PAGE - 1) &
			  -PAGE,
		  tracer->rings.map_size);
	EXPECT_EQ(tracer->rings.address,
		  puppet_find_mapping(puppet, "xtrace-rings"));
	second = (void *)((char *)data_of(first) + RING_SIZE);
	puppet_ask(puppet, "calls", 3);
	ASSERT_EQ(0, tracer_detach(tracer));
	tracer_close(tracer);

	EXPECT_EQ(0, first->head);
	EXPECT_EQ(XTRACE_RING_VERSION, second->version);
	EXPECT_EQ(RSEQ, second->protocol);
	EXPECT_EQ(1, second->cpu);
	EXPECT_EQ(XTRACE_RING_DATA, second->data_offset);
	EXPECT_EQ(RING_SIZE, second->data_size);
	EXPECT_EQ(6 * XTRACE_SLOT_SIZE, second->head);
	EXPECT_EQ(info_of(XTRACE_RECORD_EXIT, puppet->program.witness_exit),
		  data_of(second)[5].info);
}

static int map_error(struct tracer *tracer, size_t size, int protection,
		     int flags, off_t offset)
{
	void *memory = mmap(NULL, size, protection, flags, tracer->fd, offset);

	return memory == MAP_FAILED ? errno : 0;
}

TEST(wrong_mappings_are_refused)
{
	struct tracer *tracer = tracer_start(puppet_start(), RSEQ);
	size_t size = tracer->rings.map_size;
	void *memory = tracer_mmap(tracer);

	EXPECT_EQ(EINVAL, map_error(tracer, size, PROT_READ, MAP_PRIVATE, 0));
	EXPECT_EQ(EINVAL,
		  map_error(tracer, size + 1, PROT_READ, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, map_error(tracer, PAGE, PROT_READ, MAP_SHARED, size));
	EXPECT_EQ(EPERM, map_error(tracer, size, PROT_EXEC, MAP_SHARED, 0));
	EXPECT_EQ(-1, mprotect(memory, size, PROT_READ | PROT_EXEC));
	EXPECT_EQ(MAP_FAILED, mremap(memory, size, 2 * size, MREMAP_MAYMOVE));
}

TEST(read_drops_a_damaged_ring_and_goes_on)
{
	static const __u32 nonsense[] = {
		0,
		XTRACE_RECORD_CPU << 24,
		(__u32)XTRACE_RECORD_LOSS << 24 | 32,
		(__u32)XTRACE_RECORD_TAIL_TO << 24 | 8,
		(__u32)XTRACE_RECORD_TAIL_TO << 24 | 48,
		~0U,
	};
	struct puppet *puppet = puppet_on_cpu(0);
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	struct xtrace_ring *ring = tracer_mmap(tracer);

	for (size_t i = 0; i < ARRAY_SIZE(nonsense); i++) {
		puppet_ask(puppet, "calls", 1);
		data_of(ring)[2 * i].info = nonsense[i];
		EXPECT_EQ(-EBADMSG, read_records(tracer));
		EXPECT_EQ(-EAGAIN, read_records(tracer));
	}
	ring->head += 2 * RING_SIZE;
	EXPECT_EQ(-EBADMSG, read_records(tracer));
	puppet_ask(puppet, "calls", 4);
	EXPECT_EQ(4, tracer_witnessed(tracer, &puppet->program));
}

/* KASAN checks the rest of this one. */
TEST_BOTH_PROTOCOLS(read_gives_whole_records_from_any_bytes)
{
	struct tracer *tracer = tracer_bind(puppet_start(), protocol);
	const __u32 size = XTRACE_MIN_RING_SIZE;
	unsigned int seed = 1;
	struct xtrace_ring *ring;

	tracer->rings.ring_size = size;
	ASSERT_EQ(0, tracer_map_rings(tracer));
	ring = tracer_mmap(tracer);

	for (int round = 0; round < 200; round++) {
		__u32 *words = (__u32 *)ring;
		ssize_t got, at = 0;

		for (size_t i = 0;
		     i < (XTRACE_RING_DATA + size) / sizeof(*words); i++)
			words[i] = (__u32)rand_r(&seed) << 1 & 0xff0000ff;
		ring->tail = rand_r(&seed);
		ring->head = ring->tail + rand_r(&seed) % (2 * size) - size / 2;

		got = read_records(tracer);
		ASSERT_TRUE(got > 0 || got == -EBADMSG || got == -EAGAIN);
		while (at < got) {
			ASSERT_NE(0, xtrace_record_span(records[at].info));
			at += xtrace_record_span(records[at].info) /
			      XTRACE_SLOT_SIZE;
		}
		ASSERT_EQ(got > 0 ? got : 0, at);
	}
}

TEST_HARNESS_MAIN
