// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The COM objects that the runtime asks for, and what it tells them. */
#include <string.h>

#include "trampolines/dotnet/profiler.h"

struct com *runtime;

/* ICorProfilerCallback to ICorProfilerCallback4. */
static const struct guid callback_ids[] = {
	{ 0x176fbed1,
	  0xa55c,
	  0x4796,
	  { 0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7 } },
	{ 0x8a8cc829,
	  0xccf2,
	  0x49fe,
	  { 0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a } },
	{ 0x4fd2ed52,
	  0x7731,
	  0x4b8d,
	  { 0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5 } },
	{ 0x7b63b2e3,
	  0x107d,
	  0x4d48,
	  { 0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2 } },
};

static const struct guid info10_id = { 0x2f1b5152,
				       0xc869,
				       0x40c9,
				       { 0xaa, 0x5f, 0x3a, 0xbe, 0x02, 0x6b,
					 0xd7, 0x20 } };

static hresult ignore(void)
{
	return S_OK;
}

static hresult query_callback(struct com *self, const struct guid *id,
			      struct com **result)
{
	*result = NULL;
	for (size_t i = 0; i < sizeof(callback_ids) / sizeof(*id); i++)
		if (!memcmp(id, &callback_ids[i], sizeof(*id)))
			*result = self;
	return *result ? S_OK : E_NOINTERFACE;
}

/* Called for each method that is compiled; its hooks get what this returns. */
static uintptr_t map_function(clr_id function, void *unused, int *hook)
{
	struct method *method = chosen_method(function);

	*hook = !!method;
	return method ? (uintptr_t)method : function;
}

/* Hooks are accepted only now, but cost nothing until they are asked for. */
static hresult on_initialize(struct com *self, struct com *info)
{
	if (com_call(info, COM_QUERY_INTERFACE, &info10_id, &runtime) &&
	    com_call(runtime, INFO_SET_EVENT_MASK, DORMANT_EVENTS) &&
	    com_call(runtime, INFO_SET_FUNCTION_ID_MAPPER2, map_function,
		     NULL) &&
	    com_call(runtime, INFO_SET_HOOKS3, enter_hook, leave_hook,
		     tail_hook) &&
	    worker_start())
		return S_OK;
	return E_FAIL;
}

static hresult on_shutdown(struct com *self)
{
	worker_stop();
	return S_OK;
}

static hresult on_module_load(struct com *self, clr_id module, hresult status)
{
	if (status >= 0)
		worker_module_loaded(module);
	return S_OK;
}

static hresult on_module_unload(struct com *self, clr_id module)
{
	worker_module_unloading(module);
	return S_OK;
}

static hresult on_inlining(struct com *self, clr_id caller, clr_id callee,
			   int *allow)
{
	*allow = !chosen_method(callee);
	return S_OK;
}

static hresult on_catch(struct com *self)
{
	note_catch();
	return S_OK;
}

/* The only way to learn of the callers that had inlined a chosen method. */
static hresult on_rejit(struct com *self, clr_id module, uint32_t token)
{
	note_rejit(module, token);
	return S_OK;
}

static hresult on_rejit_error(struct com *self)
{
	RAISE(xtrace_mailbox.nr_failures);
	return S_OK;
}

static hresult create_callback(struct com *factory, struct com *outer,
			       const struct guid *id, struct com **result)
{
	static com_method *methods[NR_CALLBACK_SLOTS] = {
		[COM_QUERY_INTERFACE] = (com_method *)query_callback,
		[ON_INITIALIZE] = (com_method *)on_initialize,
		[ON_SHUTDOWN] = (com_method *)on_shutdown,
		[ON_MODULE_LOAD_FINISHED] = (com_method *)on_module_load,
		[ON_MODULE_UNLOAD_STARTED] = (com_method *)on_module_unload,
		[ON_JIT_INLINING] = (com_method *)on_inlining,
		[ON_EXCEPTION_CATCHER_ENTER] = (com_method *)on_catch,
		[ON_GET_REJIT_PARAMETERS] = (com_method *)on_rejit,
		[ON_REJIT_ERROR] = (com_method *)on_rejit_error,
	};
	static struct com callback = { methods };

	for (int i = 0; i < NR_CALLBACK_SLOTS; i++)
		if (!methods[i])
			methods[i] = (com_method *)ignore;
	return query_callback(&callback, id, result);
}

static hresult query_factory(struct com *self, const struct guid *id,
			     struct com **result)
{
	*result = self;
	return S_OK;
}

EXPORT hresult DllGetClassObject(const struct guid *class,
				 const struct guid *id, struct com **result);

hresult DllGetClassObject(const struct guid *class, const struct guid *id,
			  struct com **result)
{
	static com_method *const methods[NR_FACTORY_SLOTS] = {
		[COM_QUERY_INTERFACE] = (com_method *)query_factory,
		[COM_ADD_REF] = (com_method *)ignore,
		[COM_RELEASE] = (com_method *)ignore,
		[FACTORY_CREATE_INSTANCE] = (com_method *)create_callback,
		[FACTORY_LOCK_SERVER] = (com_method *)ignore,
	};
	static struct com factory = { methods };

	return query_factory(&factory, id, result);
}
