/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Custom and typed events for programs built with $(xtracectl flags clang):
 *
 *	xtrace_event(text, strlen(text));
 *	xtrace_typed_event(REQUEST_DONE, &request, sizeof(request));
 *
 * An event is a sled, which costs a short jump until its function is traced. It
 * links against a symbol of XRay's runtime; this header, in any number of files,
 * stands in for that. Where there are no such sleds, events compile to nothing.
 */
#ifndef XTRACE_INCLUDE_XTRACE_EVENTS_H
#define XTRACE_INCLUDE_XTRACE_EVENTS_H

#include <stddef.h>

#ifdef __has_feature
#if __has_feature(xray_instrument) && \
	(defined(__x86_64__) ||       \
	 (defined(__aarch64__) && __clang_major__ >= 17))
#define XTRACE_HAS_EVENTS 1
#endif
#endif

#ifdef XTRACE_HAS_EVENTS

#ifdef __cplusplus
extern "C" {
#endif

/* Never called. They are weak so that XRay's runtime, if it is linked, wins. */
#define XTRACE_STAND_IN(name)                            \
	void name(void);                                 \
	__attribute__((weak, used, visibility("hidden"), \
		       xray_never_instrument)) void      \
	name(void)                                       \
	{                                                \
	}

XTRACE_STAND_IN(__xray_CustomEvent)
XTRACE_STAND_IN(__xray_TypedEvent)

#undef XTRACE_STAND_IN

#ifdef __cplusplus
}
#endif

/*
 * clang drops the events of a function that is not marked to be instrumented
 * always, so each event is in a small function that is, and that is inlined.
 */
#define XTRACE_EMITTER \
	static __inline__ __attribute__((always_inline, xray_always_instrument))

/*
 * Before version 17, clang narrows the size and the type, and crashes if either is
 * then a part of a wider register. So each gets a register of its own.
 */
#if __clang_major__ < 17
#define XTRACE_NARROW(type, width, value)                                \
	__extension__({                                                  \
		type narrow;                                             \
		__asm__ volatile("mov {%" width "1, %0|%0, %" width "1}" \
				 : "=r"(narrow)                          \
				 : "r"(value));                          \
		narrow;                                                  \
	})
#else
#define XTRACE_NARROW(type, width, value) (value)
#endif

XTRACE_EMITTER void xtrace_event(const void *data, size_t size)
{
	__xray_customevent((const char *)data,
			   XTRACE_NARROW(unsigned int, "k", size));
}

XTRACE_EMITTER void xtrace_typed_event(size_t type, const void *data,
				       size_t size)
{
	__xray_typedevent(XTRACE_NARROW(unsigned short, "w", type),
			  (const char *)data,
			  XTRACE_NARROW(unsigned int, "k", size));
}

#undef XTRACE_NARROW

#else

/* Even unoptimised, these must not become functions with sleds of their own. */
#define XTRACE_EMITTER static __inline__ __attribute__((always_inline))

XTRACE_EMITTER void xtrace_event(const void *data, size_t size)
{
	(void)data;
	(void)size;
}

XTRACE_EMITTER void xtrace_typed_event(size_t type, const void *data,
				       size_t size)
{
	(void)type;
	(void)data;
	(void)size;
}

#endif

#undef XTRACE_EMITTER

#endif
