// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/codec.h"
#include "ctl/trace/output.h"
#include "ctl/trace/writer.h"

/* Over a second of one thread's events, flat out: write() seldom stalls for longer. */
#define QUEUE_LENGTH   512
#define FLUSH_INTERVAL NSEC_PER_SEC

struct trace_writer {
	const struct catalog *catalog;
	struct catalog_progress stored;
	struct encoder *encoder;
	struct trace_output output;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	/* A NULL chunk ends the file. */
	struct chunk *queue[QUEUE_LENGTH];
	u64 head;
	u64 tail;
};

/* A disk that is too slow holds up the drain, and the rings count the loss. */
static void enqueue(void *context, struct chunk *chunk)
{
	struct trace_writer *writer = context;

	pthread_mutex_lock(&writer->lock);
	while (writer->head - writer->tail == QUEUE_LENGTH)
		pthread_cond_wait(&writer->changed, &writer->lock);
	writer->queue[writer->head++ % QUEUE_LENGTH] = chunk;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->changed);
}

static struct chunk *dequeue(struct trace_writer *writer)
{
	struct chunk *chunk;

	pthread_mutex_lock(&writer->lock);
	while (writer->head == writer->tail)
		pthread_cond_wait(&writer->changed, &writer->lock);
	chunk = writer->queue[writer->tail++ % QUEUE_LENGTH];
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->changed);
	return chunk;
}

static void *write_chunks(void *context)
{
	struct trace_writer *writer = context;
	struct chunk *chunk;

	while ((chunk = dequeue(writer))) {
		trace_output_write(&writer->output, chunk);
		chunk_put(chunk);
	}
	trace_output_end(&writer->output);
	return NULL;
}

static void store_catalog(struct trace_writer *writer)
{
	catalog_store(writer->catalog, &writer->stored, enqueue, writer);
}

static void store_events(void *context, struct chunk *chunk)
{
	store_catalog(context);
	enqueue(context, chunk);
}

int trace_writer_open(const char *path, u64 max_size,
		      const struct catalog *catalog,
		      struct trace_writer **writer)
{
	struct trace_writer *new = xcalloc(1, sizeof(*new));
	int ret;

	ret = trace_output_open(&new->output, path, max_size);
	if (ret)
		goto free_writer;
	pthread_mutex_init(&new->lock, NULL);
	pthread_cond_init(&new->changed, NULL);
	ret = trace_output_start_thread(&new->thread, write_chunks, new);
	if (ret)
		goto close_output;

	new->catalog = catalog;
	new->encoder = encoder_new(new->output.max_size, store_events, new);
	*writer = new;
	return 0;

close_output:
	trace_output_close(&new->output);
free_writer:
	free(new);
	return ret;
}

int trace_writer_put(struct trace_writer *writer, const struct round *round)
{
	int ret = trace_output_check(&writer->output);

	if (ret)
		return ret;
	if (writer->output.is_full)
		return -EFBIG;
	encoder_put(writer->encoder, round);
	if (encoder_pending_ns(writer->encoder) >= FLUSH_INTERVAL)
		encoder_flush(writer->encoder);
	return 0;
}

struct encoder *trace_writer_encoder(struct trace_writer *writer)
{
	return writer->encoder;
}

u64 trace_writer_size(const struct trace_writer *writer)
{
	return writer->output.size;
}

int trace_writer_close(struct trace_writer *writer)
{
	int ret;

	encoder_flush(writer->encoder);
	store_catalog(writer);
	enqueue(writer, NULL);
	pthread_join(writer->thread, NULL);

	ret = trace_output_close(&writer->output);
	encoder_free(writer->encoder);
	pthread_cond_destroy(&writer->changed);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
	return ret;
}
