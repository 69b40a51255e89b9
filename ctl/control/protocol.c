// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/control/protocol.h"
#include "ctl/util/text.h"

#define MESSAGE_MAX (192 * (size_t)1024)

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(CONTROL_FILES * sizeof(int))];
};

static ssize_t send_with(int socket, char *text, const int *files)
{
	struct iovec part = { text, strlen(text) };
	struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };
	union rights rights = {};
	size_t count = 0;

	while (files && count < CONTROL_FILES && files[count] >= 0)
		count++;
	if (count) {
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		memcpy(CMSG_DATA(&rights.header), files, count * sizeof(int));
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(socket, &packet, MSG_NOSIGNAL);
}

/* The kernel closes the descriptors that there is no room for. */
static ssize_t receive_with(int socket, struct iovec *part, int *files)
{
	union rights rights = {};
	struct msghdr packet = {
		.msg_iov = part,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen =
			files ? CMSG_LEN(CONTROL_FILES * sizeof(int)) : 0,
	};
	ssize_t size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);

	if (files && size >= 0 && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(files, CMSG_DATA(&rights.header),
		       rights.header.cmsg_len - CMSG_LEN(0));
	return size;
}

int control_send(int socket, json_t *message, const int *files)
{
	char *text __free = NULL;

	json_set(message, "version", json_integer(CONTROL_VERSION));
	text = must_alloc(json_dumps(message, JSON_COMPACT));
	json_decref(message);
	if (strlen(text) > MESSAGE_MAX)
		return -EMSGSIZE;
	return send_with(socket, text, files) < 0 ? -errno : 0;
}

int control_receive(int socket, json_t **message, int *files)
{
	char *text __free = xmalloc(MESSAGE_MAX);
	ssize_t size = receive_with(
		socket, &(struct iovec){ text, MESSAGE_MAX }, files);
	int err = size < 0 ? -errno : size ? 0 : -ECONNRESET;

	*message = err ? NULL : json_loadb(text, size, 0, NULL);
	if (err || json_is_object(*message))
		return err;
	json_decref(*message);
	*message = NULL;
	return -EBADMSG;
}

int control_address(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(address->sun_path))
		return -ENAMETOOLONG;
	memcpy(address->sun_path, path, strlen(path));
	return 0;
}

int control_peer(int socket, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &size) ?
		       -errno :
		       0;
}
