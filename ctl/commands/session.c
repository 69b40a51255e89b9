// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/signalfd.h>
#include <unistd.h>

#include "ctl/backend/ptrace/guard.h"
#include "ctl/commands/live_line.h"
#include "ctl/commands/session.h"
#include "ctl/control/requests.h"
#include "ctl/record/backend_choice.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

static void act_on_signal(struct session *session, int signal)
{
	struct recorder *recorder = session->recorder;
	u64 ticket;

	switch (signal) {
	case SIGWINCH:
	case SIGPIPE:
	case SIGXFSZ:
		break;
	case SIGTSTP:
		/* Only here, where no target is being held. */
		raise(SIGSTOP);
		break;
	case SIGUSR1:
	case SIGUSR2:
		if (!recorder->started || !session->options->flight_size)
			break;
		drain_run(&recorder->drain);
		storage_snapshot(&recorder->storage, NULL, &ticket);
		break;
	default:
		session->stop = true;
	}
}

static void on_signals(struct watch *watch)
{
	struct session *session = container_of(watch, struct session, signals);
	struct signalfd_siginfo info;

	while (read(watch->fd, &info, sizeof(info)) == sizeof(info)) {
		int signal = (int)info.ssi_signo;

		if (!session->take_signal ||
		    !session->take_signal(session, signal,
					  info.ssi_code == SI_KERNEL))
			act_on_signal(session, signal);
	}
}

static int watch_signals(struct session *session)
{
	struct sigaction action;
	sigset_t mask;

	loop_usual_signals(&mask);
	sigaddset(&mask, SIGWINCH);
	/* Under nohup. A blocked signal would be queued all the same. */
	if (!sigaction(SIGHUP, NULL, &action) && action.sa_handler == SIG_IGN)
		sigdelset(&mask, SIGHUP);
	return loop_add_signals(&session->loop, &session->signals, &mask,
				&session->original_mask);
}

static int check_machine(const struct record_options *options)
{
	if ((options->waits || options->uprobes) && !isa_native()->has_bpf)
		return fail(
			-EOPNOTSUPP,
			"%s works only on x86-64 and AArch64, and this is %s; %s",
			options->uprobes ? "--uprobes" : "--waits",
			isa_native()->name,
			options->uprobes ?
				"build the program with sleds, by $(xtracectl flags clang)" :
				"leave it out");
	return options->dotnet ? dotnet_check_machine() : 0;
}

int session_open(struct session *session, struct record_options *options)
{
	int err;

	*session = (struct session){
		.options = options,
		.loop.epoll = -1,
		.signals = { -1, on_signals },
	};
	err = counter_check() ?: check_machine(options);
	if (err)
		return err;
	options->backend_ops = backend_choose(options->backend);
	if (!options->backend_ops)
		return -ENODEV;
	err = options->backend_ops == &ptrace_backend ? guard_start() : 0;
	err = err ?: loop_open(&session->loop) ?: watch_signals(session);
	if (err)
		return err;
	session->recorder = recorder_new(options, &session->loop);
	return 0;
}

static int handle_request(struct server *server, struct request *request,
			  json_t **result)
{
	struct session *session = container_of(server, struct session, server);

	return recorder_serve(session->recorder, request, result);
}

static void open_server(struct session *session)
{
	int err = server_open(&session->server, &session->loop, handle_request);

	error_warn(error_prefix(
		err, "status, set, snapshot and detach will not work: "));
}

static void announce_probes(const struct recorder *recorder)
{
	u64 ns = recorder->context.probe_call_ns;
	u32 count = 0;

	vec_for_each(attachment, &recorder->attachments)
		count += probes_count_live(&(*attachment)->probes);
	if (count)
		pr_info("%u function%s no sleds: each call traps into the kernel, at a cost of %s or more",
			count, count == 1 ? " has" : "s have",
			ns ? pretty_time(ns).text : "a microsecond");
}

static void announce(const struct session *session)
{
	const struct record_options *options = session->options;
	struct recorder_totals totals =
		recorder_totals(session->recorder, NULL);
	const struct process *first =
		&session->recorder->attachments.items[0]->process;
	char *whom = totals.nr_processes > 1 ?
			     format("%u processes", totals.nr_processes) :
			     format("process %d (%s)", first->pid, first->comm);
	char *what = options->dotnet && options->launched ?
			     xstrdup(".NET methods") :
			     format("%u function%s", totals.nr_functions,
				    plural(totals.nr_functions));

	pr_info("tracing %s in %s with the %s backend%s", what, whom,
		options->backend_ops->name,
		options->launched || session->options->duration_ns ?
			"" :
			"; Ctrl-C stops");
	free(what);
	free(whom);
}

int session_attach(struct session *session, const pid_t *pids, size_t count)
{
	u64 began = now_ns();
	int err = 0;

	raise_file_limit();
	open_server(session);
	for (size_t i = 0; i < count && !err; i++) {
		struct process process;

		err = process_open(pids[i], &process) ?:
			      recorder_add(session->recorder, &process);
	}
	err = err ?: recorder_start(session->recorder);
	if (err)
		return err;

	session->start_ns = now_ns();
	if (session->options->verbose)
		pr_info("attach took %.3f ms",
			(double)(session->start_ns - began) / NSEC_PER_MSEC);
	announce_probes(session->recorder);
	announce(session);
	return 0;
}

bool session_turn(struct session *session, u64 longest_ns)
{
	u64 duration = session->options->duration_ns;
	u64 elapsed = now_ns() - session->start_ns;

	if (duration && elapsed >= duration)
		return false;
	if (duration)
		longest_ns = min(longest_ns, duration - elapsed);
	loop_wait(&session->loop, min(longest_ns, session->sleep_ns));
	session->sleep_ns = recorder_step(session->recorder);
	server_resume(&session->server);
	return !session->stop && !recorder_is_done(session->recorder);
}

void session_run(struct session *session)
{
	struct live_line line;

	live_line_init(&line, session->recorder);
	while (session_turn(session, NSEC_PER_SEC))
		live_line_update(&line);
	live_line_finish(&line);
}

void session_explain_end(const struct session *session)
{
	if (!recorder_is_done(session->recorder))
		return;
	if (session->recorder->last_end == END_EXIT)
		pr_info("the target exited");
	else if (session->recorder->last_end == END_EXEC)
		pr_info("the target called exec; --follow would go on");
	else
		pr_info("the target was detached");
}

int session_finish(struct session *session)
{
	struct recorder *recorder = session->recorder;
	u64 began = now_ns();
	int err;

	recorder_detach(recorder);
	if (session->options->verbose) {
		pr_info("detach took %.3f ms",
			(double)(now_ns() - began) / NSEC_PER_MSEC);
		pr_info("longest pause %.3f ms",
			(double)recorder->context.longest_pause_ns /
				NSEC_PER_MSEC);
		pr_info("an event costs %.2f ns",
			recorder->context.catalog.event_cost_ps / 1000.0);
	}
	err = recorder_finish(recorder);
	if (!err && recorder->context.options->triggers.count &&
	    !recorder->storage.last_written)
		pr_info("no call was slow enough for a trigger, so nothing is saved");
	server_resume(&session->server);
	server_close(&session->server);
	return err;
}

/* A second Ctrl-C must not cut off the report that follows. */
static void discard_signals(struct session *session)
{
	struct signalfd_siginfo info;

	while (read(session->signals.fd, &info, sizeof(info)) > 0)
		continue;
}

void session_close(struct session *session)
{
	server_close(&session->server);
	if (session->recorder)
		recorder_free(session->recorder);
	guard_stop();
	if (session->signals.fd >= 0) {
		discard_signals(session);
		close(session->signals.fd);
		sigprocmask(SIG_SETMASK, &session->original_mask, NULL);
	}
	if (session->loop.epoll >= 0)
		loop_close(&session->loop);
}
