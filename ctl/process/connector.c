// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/netlink.h>

#include "ctl/process/connector.h"

#define QUEUE_SIZE (4 << 20)
#define PAYLOAD_AT NLMSG_LENGTH(sizeof(struct cn_msg))

static int send_wish(int socket, u32 wish)
{
	u8 packet[PAYLOAD_AT + sizeof(wish)];
	struct nlmsghdr header = { .nlmsg_len = sizeof(packet),
				   .nlmsg_type = NLMSG_DONE };
	struct cn_msg message = { .id = { CN_IDX_PROC, CN_VAL_PROC },
				  .len = sizeof(wish) };

	memcpy(packet, &header, sizeof(header));
	memcpy(packet + NLMSG_HDRLEN, &message, sizeof(message));
	memcpy(packet + PAYLOAD_AT, &wish, sizeof(wish));
	return send(socket, packet, sizeof(packet), 0) < 0 ? -errno : 0;
}

int connector_open(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK,
				       .nl_groups = CN_IDX_PROC };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			NETLINK_CONNECTOR);
	int size = QUEUE_SIZE, err;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	err = bind(fd, (struct sockaddr *)&address, sizeof(address)) ?
		      -errno :
		      send_wish(fd, PROC_CN_MCAST_LISTEN);
	if (!err)
		return fd;
	close(fd);
	return err;
}

/* Returns the process that @event is news of, or 0. */
static pid_t interpret(const struct proc_event *event,
		       struct process_news *news)
{
	const __typeof__(event->event_data) *data = &event->event_data;

	switch (event->what) {
	case PROC_EVENT_FORK:
		news->kind = NEWS_FORK;
		news->parent = data->fork.parent_tgid;
		return data->fork.child_pid == data->fork.child_tgid ?
			       data->fork.child_tgid :
			       0;
	case PROC_EVENT_EXEC:
		news->kind = NEWS_EXEC;
		return data->exec.process_tgid;
	case PROC_EVENT_COMM:
		news->kind = NEWS_CHANGE;
		return data->comm.process_pid == data->comm.process_tgid ?
			       data->comm.process_tgid :
			       0;
	case PROC_EVENT_UID:
		news->kind = NEWS_CHANGE;
		return data->id.process_tgid;
	case PROC_EVENT_EXIT:
		news->kind = NEWS_EXIT;
		return data->exit.process_pid == data->exit.process_tgid ?
			       data->exit.process_tgid :
			       0;
	default:
		return 0;
	}
}

void connector_read(int socket,
		    void (*take)(void *context,
				 const struct process_news *news),
		    void *context)
{
	for (;;) {
		struct sockaddr_nl sender = {};
		socklen_t sender_size = sizeof(sender);
		struct proc_event event;
		u8 packet[PAYLOAD_AT + sizeof(event)] = {};
		struct process_news news = { .kind = NEWS_OVERRUN };

		if (recvfrom(socket, packet, sizeof(packet), 0,
			     (struct sockaddr *)&sender, &sender_size) < 0) {
			if (errno != ENOBUFS)
				return;
			take(context, &news);
			continue;
		}
		/* The payload is not aligned in the packet. */
		memcpy(&event, packet + PAYLOAD_AT, sizeof(event));
		news.pid = sender.nl_pid ? 0 : interpret(&event, &news);
		news.time_ns = event.timestamp_ns;
		if (news.pid)
			take(context, &news);
	}
}

void connector_close(int socket)
{
	/* Older kernels count listeners, and do not notice a close. */
	send_wish(socket, PROC_CN_MCAST_IGNORE);
	close(socket);
}
