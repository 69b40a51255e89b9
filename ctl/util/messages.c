// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/util/messages.h"

void messages_add_error(struct messages *messages, enum log_level level,
			pid_t pid, int code)
{
	struct error error;

	if (!code)
		return;
	error = error_take(code);
	if (error.cause[0])
		vec_push(&messages->list,
			 (struct message){ level, pid, error_text(&error) });
}

void messages_print(struct messages *messages)
{
	vec_for_each(message, &messages->list)
		log_message(message->level, "%s", message->text);
	messages_release(messages);
}

void messages_release(struct messages *messages)
{
	vec_for_each(message, &messages->list)
		free(message->text);
	vec_free(&messages->list);
}
