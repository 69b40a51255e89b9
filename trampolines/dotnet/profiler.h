/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The profiler that CoreCLR loads. Dormant, it only notes which modules load.
 * On a tracer's order it has the chosen methods compiled again, with hooks.
 */
#ifndef XTRACE_DOTNET_PROFILER_H
#define XTRACE_DOTNET_PROFILER_H

#include <pthread.h>
#include <stddef.h>

#include "trampolines/dotnet/clr.h"
#include "trampolines/dotnet/mailbox.h"

#define EXPORT __attribute__((visibility("default")))

#define LOAD(field)	    __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define RAISE(field)	    __atomic_add_fetch(&(field), 1, __ATOMIC_RELEASE)

#define DORMANT_EVENTS (ENABLE_REJIT | MONITOR_MODULE_LOADS)

/* Compiled code points at this, so it is never freed. */
struct method {
	/* The record that each hook writes; 0 for none. */
	uint32_t info[XTRACE_NR_HOOKS];
	uint32_t token;
};

struct tokens {
	uint32_t *items;
	uint32_t count;
};

struct module {
	struct module *next;
	clr_id id;
	char *path;
	bool is_framework;
	/* Listing it has been tried. These two are NULL unless that worked. */
	bool is_tried;
	struct xtrace_assembly *assembly;
	/* In the order of their tokens. */
	struct method *methods;
	uint32_t nr_methods;
	/* No tracer's choice is awaited for it. */
	bool is_settled;
	/* What has been compiled again, chosen or not. Under modules_lock. */
	struct tokens rejitted;
};

extern struct com *runtime;
extern struct xtrace_mailbox xtrace_mailbox;

/* hooks-ARCH.S, and the trampolines that it jumps to. */
com_method enter_hook, leave_hook, tail_hook;
void send_event(uint32_t info, uintptr_t stack, const void *payload,
		size_t size);
bool gate_is_open(void);
extern uintptr_t write_call, write_event;

/* modules.c. A module is removed only by a holder of the worker's lock. */
struct module *modules_first(void);
/* NULL for one that cannot be traced. */
struct module *module_add(clr_id id);
void module_remove(clr_id id);
/* Put its methods in the mailbox. */
void module_list(struct module *module);
/* The method that @function is an instance of, if that is being traced. */
struct method *chosen_method(clr_id function);
bool tokens_add(struct tokens *tokens, uint32_t token);
void note_rejit(clr_id id, uint32_t token);
struct tokens take_rejitted(struct module *module);

/* switch.c, for the worker. A NULL @order reverts every method. */
void switch_methods(const struct xtrace_order *order);
void note_catch(void);

/* worker.c */
bool worker_start(void);
void worker_stop(void);
void worker_module_loaded(clr_id id);
void worker_module_unloading(clr_id id);

#endif
