/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The little of CoreCLR's COM interfaces that the profiler uses, so that it
 * builds without an SDK. An object starts with a pointer to its table of methods.
 */
#ifndef XTRACE_DOTNET_CLR_H
#define XTRACE_DOTNET_CLR_H

#include <stdbool.h>
#include <stdint.h>
#include <uchar.h>

typedef int32_t hresult;
typedef uintptr_t clr_id;
typedef void com_method(void);

struct com {
	com_method *const *methods;
};

struct guid {
	uint32_t first;
	uint16_t second;
	uint16_t third;
	uint8_t rest[8];
};

/* Whether it succeeded. Every argument must be an integer or a pointer. */
#define com_call(object, slot, ...)                                \
	(((hresult(*)(struct com *, ...))(object)->methods[slot])( \
		 object, ##__VA_ARGS__) >= 0)

#define S_OK	      0
#define E_NOINTERFACE ((hresult)0x80004002)
#define E_FAIL	      ((hresult)0x80004005)

enum com_slot {
	COM_QUERY_INTERFACE,
	COM_ADD_REF,
	COM_RELEASE,
	FACTORY_CREATE_INSTANCE,
	FACTORY_LOCK_SERVER,
	NR_FACTORY_SLOTS,
};

/* ICorProfilerCallback to ICorProfilerCallback4. */
enum callback_slot {
	ON_INITIALIZE = 3,
	ON_SHUTDOWN = 4,
	ON_MODULE_LOAD_FINISHED = 14,
	ON_MODULE_UNLOAD_STARTED = 15,
	ON_JIT_INLINING = 28,
	ON_EXCEPTION_CATCHER_ENTER = 66,
	ON_GET_REJIT_PARAMETERS = 84,
	ON_REJIT_ERROR = 86,
	NR_CALLBACK_SLOTS = 89,
};

/* ICorProfilerInfo10. */
enum info_slot {
	INFO_GET_FUNCTION_INFO = 15,
	INFO_SET_EVENT_MASK = 16,
	INFO_GET_MODULE_METADATA = 21,
	INFO_GET_NOTIFIED_EXCEPTION_CLAUSE = 56,
	INFO_SET_FUNCTION_ID_MAPPER2 = 59,
	INFO_SET_HOOKS3 = 61,
	INFO_GET_MODULE_INFO2 = 70,
	INFO_REQUEST_REJIT = 73,
	INFO_REQUEST_REVERT = 74,
	INFO_REQUEST_REJIT_WITH_INLINERS = 96,
};

#define MONITOR_MODULE_LOADS	0x4
#define MONITOR_JIT_COMPILATION 0x20
#define MONITOR_EXCEPTIONS	0x40
#define MONITOR_ENTER_LEAVE	0x1000
#define ENABLE_REJIT		0x40000

#define REJIT_BLOCK_INLINING	 0x1
#define REJIT_INLINING_CALLBACKS 0x2

#define MODULE_IS_DYNAMIC 0x4

struct exception_clause {
	uint32_t type;
	uintptr_t handler;
	/* The stack pointer of the frame that has the clause. */
	uintptr_t frame;
	uintptr_t shadow_stack;
};

/* IMetaDataImport2. */
enum metadata_slot {
	METADATA_CLOSE_ENUM = 3,
	METADATA_GET_TYPE_DEF = 12,
	METADATA_GET_TYPE_REF = 14,
	METADATA_ENUM_METHODS_WITH_NAME = 19,
	METADATA_ENUM_FIELDS = 20,
	METADATA_GET_METHOD = 30,
	METADATA_GET_PARAM_FOR_INDEX = 52,
	METADATA_GET_FIELD = 57,
	METADATA_GET_PARAM = 59,
	METADATA_IS_VALID_TOKEN = 61,
	METADATA_GET_ENCLOSING_CLASS = 62,
	METADATA_ENUM_GENERIC_PARAMS = 65,
	METADATA_GET_GENERIC_PARAM = 66,
};

/* A token is one of these tables, and a row that counts from 1. */
#define TOKEN_TYPE_REF	0x01000000U
#define TOKEN_TYPE_DEF	0x02000000U
#define TOKEN_METHOD	0x06000000U
#define TOKEN_TYPE_SPEC 0x1b000000U
#define TOKEN_TABLE	0xff000000U

#define TYPE_IS_INTERFACE 0x20

#endif
