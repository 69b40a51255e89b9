// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/control/protocol.h"
#include "ctl/util/alloc.h"

#define MESSAGE_MAX (192 * (size_t)1024)

int control_send(int socket, json_t *message)
{
	char *text;
	int err = 0;

	json_object_set_new(message, "version", json_integer(CONTROL_VERSION));
	text = must_alloc(json_dumps(message, JSON_COMPACT));
	json_decref(message);
	if (strlen(text) > MESSAGE_MAX)
		err = -EMSGSIZE;
	else if (send(socket, text, strlen(text), MSG_NOSIGNAL) < 0)
		err = -errno;
	free(text);
	return err;
}

int control_receive(int socket, json_t **message)
{
	char *text = xmalloc(MESSAGE_MAX);
	ssize_t size = recv(socket, text, MESSAGE_MAX, 0);
	int err = size < 0 ? -errno : size ? 0 : -ECONNRESET;

	*message = err ? NULL : json_loadb(text, size, 0, NULL);
	free(text);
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
