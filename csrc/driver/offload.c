// A variant on a device: the calls that launch it, its program for each device, and its runs.
#include "driver/offload.h"

#include <stdlib.h>
#include <string.h>

#include "arith/build.h"
#include "base/errand.h"
#include "opencl/opencl.h"
#include "ptx/ptx.h"

// Direct calls.

static HlcService *device_service(const Stmt *call) {
    static const struct {
        const char *name;
        HlcService *service;
    } services[] = {{"hlc_device_allocate", hlc_device_allocate},
                    {"hlc_device_release", hlc_device_release},
                    {"hlc_device_launch", hlc_device_launch}};
    for (int i = 0; i < COUNT_OF(services); i++)
        if (strcmp(call->call.service, services[i].name) == 0) return services[i].service;
    return NULL;
}

static void check_operand(Expr operand, void *is_plain) {
    *(bool *)is_plain &= operand->depth == 0 && !operand->flags && !is_memory_symbol(operand);
}

static bool needs_code(const Stmt *stmt) {
    bool is_plain = stmt->kind == STMT_BLOCK || stmt->kind == STMT_PRODUCE ||
                    stmt->kind == STMT_IF || (stmt->kind == STMT_CALL && device_service(stmt));
    visit_operands(stmt, check_operand, &is_plain);
    return !is_plain;
}

typedef struct Recorder {
    Variant *variant;
    Expr condition;
} Recorder;

static void record(const Stmt *stmt, void *data) {
    const Recorder *self = data;
    Variant *variant = self->variant;
    if (!stmt) return;
    if (stmt->kind == STMT_IF) {
        record(stmt->body, &(Recorder){variant, both(self->condition, stmt->branch.condition)});
        record(stmt->branch.otherwise,
               &(Recorder){variant, both(self->condition, invert(stmt->branch.condition))});
    } else if (stmt->kind == STMT_CALL) {
        PUSH(&variant->arena, variant->direct_calls,
             (DirectCall){device_service(stmt), variant->captures.count});
        PUSH(&variant->arena, variant->captures, tape_add(&variant->tape, self->condition));
        FOR_EACH (argument, stmt->call.arguments)
            PUSH(&variant->arena, variant->captures, tape_add(&variant->tape, *argument));
    } else {
        visit_children(stmt, record, data);
    }
}

bool record_direct_calls(Variant *variant) {
    const Program *program = variant->program;
    if (!module_of(variant) || contains_stmt(program->body, needs_code)) return false;
    record(program->body, &(Recorder){variant, bool_constant(program->graph, true)});
    return true;
}

// Programs.

struct DeviceProgram {
    HlcDevice *device;
    HlcProgram *program;
    DeviceProgram *next;
};

typedef struct Build {
    CodeRequest request;
    HlcDevice *device;
    HlcProgram *program;
} Build;

static void make_binary_key(const Build *job, uint8_t *key) {
    const HlcDeviceInfo *info = hlc_device_info(job->device);
    Text text = {.arena = scratch_arena()};
    make_code_key(&job->request, key);
    text_append(&text, key, DIGEST_BYTES);
    text_print(&text, "%s;%s;%s", info->platform, info->limits.name, info->driver);
    digest(text.bytes, text.length, key);
}

// The driver's part of a build, with its own copies of what that reads.
typedef struct DriverBuild {
    Errand errand;
    Arena arena;
    HlcDevice *device;
    HlcModule module;
    Text code;
    bool is_binary, wants_binary;
    HlcProgram *program;
    Text binary; // Some drivers do most of their compiling only when they are asked for this.
    HlcComplaint complaint;
} DriverBuild;

static void build_in_driver(void *data) {
    DriverBuild *self = data;
    self->program = hlc_program_new(self->device, &self->module, self->code.bytes,
                                    self->code.length, self->is_binary, &self->complaint);
    if (self->program && self->wants_binary)
        self->binary.bytes = hlc_program_binary(self->program, &self->binary.length);
}

static void release_driver_build(void *data) {
    DriverBuild *self = data;
    if (self->program) hlc_program_free(self->program);
    free(self->binary.bytes);
    arena_free(&self->arena);
}

// Sets the job's program, unless the driver complains.
static const DriverBuild *ask_driver(Build *job, const char *code, size_t length, bool is_binary) {
    const CacheSetting *cache = job->request.cache;
    const HlcModule *module = job->request.program->offload->module;
    DriverBuild *self = errand_new(sizeof *self, build_in_driver, release_driver_build);
    HlcKernel *kernels =
        arena_copy(&self->arena, module->kernels, (size_t)module->kernel_count * sizeof *kernels);
    for (int i = 0; i < module->kernel_count; i++)
        kernels[i].stage = arena_string(&self->arena, kernels[i].stage);
    self->module = (HlcModule){.kernels = kernels, .kernel_count = module->kernel_count};
    self->device = job->device;
    self->is_binary = is_binary;
    self->wants_binary = !is_binary && !cache->is_off && *cache->folder;
    self->code.arena = &self->arena;
    text_append(&self->code, code, length);
    start_errand(&self->errand, stack_for_snapshot(job->request.snapshot));
    await_errand(&self->errand);
    job->program = self->program;
    self->program = NULL;
    if (job->program) hlc_program_rebind(job->program, module);
    return self;
}

// A binary that the driver refuses is built again.
static void build(void *data) {
    Build *job = data;
    const CodeRequest *request = &job->request;
    uint8_t key[DIGEST_BYTES];
    make_binary_key(job, key);
    Text binary = read_cache_entry(scratch_arena(), request->cache, key);
    if (binary.length) ask_driver(job, binary.bytes, binary.length, true);
    if (job->program) return;
    const char *source =
        hlc_driver_of(job->device) == &hlc_cuda
            ? ptx_source(scratch_arena(), request->program, request->options->target)
            : opencl_source(scratch_arena(), request->program);
    note_compilation();
    const DriverBuild *answer = ask_driver(job, source, strlen(source), false);
    if (!job->program) fail(ERROR_DEVICE, "%s", answer->complaint.text);
    if (answer->binary.bytes) write_cache_entry(request->cache, key, answer->binary);
}

static HlcProgram *find_program(const Variant *variant, const HlcDevice *device) {
    for (const DeviceProgram *each = variant->device_programs; each; each = each->next)
        if (each->device == device) return each->program;
    return NULL;
}

static bool warn_of_inexact_floats(const HlcDevice *device, Call *call) {
    static bool has_warned;
    if (has_warned || hlc_device_info(device)->has_exact_floats) return true;
    has_warned = true;
    HlcComplaint warning;
    hlc_complain(&warning,
                 "%s lacks denormals or correctly rounded division, so the bits of float results "
                 "may differ from the host's.",
                 hlc_device_info(device)->limits.name);
    return warn_host(call, warning.text);
}

// Takes over the program, and returns the one to use: another thread may have built one meanwhile.
static HlcProgram *keep_program(Variant *variant, HlcDevice *device, HlcProgram *built,
                                Call *call) {
    HlcProgram *rival = find_program(variant, device);
    DeviceProgram *entry = rival ? NULL : malloc(sizeof *entry);
    if (!entry) {
        hlc_program_free(built);
        if (!rival) refuse(call, ERROR_MEMORY, "Ran out of memory while compiling.");
        return rival;
    }
    *entry = (DeviceProgram){device, built, variant->device_programs};
    variant->device_programs = entry;
    return built;
}

HlcDevice *device_for(const Target *target, const Call *call, HlcComplaint *complaint) {
    if (call->device) return call->device;
    return hlc_current_device(target_has(target, FEATURE_CUDA) ? &hlc_cuda : &hlc_opencl,
                              complaint);
}

HlcProgram *device_program(Variant *variant, Call *call) {
    HlcComplaint complaint;
    HlcDevice *device = device_for(variant->options.target, call, &complaint);
    if (!device) {
        refuse(call, ERROR_DEVICE, "%s", complaint.text);
        return NULL;
    }
    HlcProgram *program = find_program(variant, device);
    if (program) return program;
    if (!warn_of_inexact_floats(device, call)) return NULL;

    CacheSetting cache;
    read_cache_setting(&cache);
    Build job = {{variant->snapshot, &variant->options, variant->program, &cache}, device, NULL};
    Attendant attendant = ATTENDANT(call);
    if (work_attended(&attendant, stack_for_snapshot(variant->snapshot), build, &job))
        return keep_program(variant, device, job.program, call);
    if (job.program) hlc_program_free(job.program);
    return NULL;
}

void free_device_programs(Variant *variant) {
    for (DeviceProgram *each = variant->device_programs, *next; each; each = next) {
        next = each->next;
        hlc_program_free(each->program);
        free(each);
    }
}

// Runs.

static int32_t make_direct_calls(const Variant *variant, const uint64_t *closure, HlcRun *run) {
    FOR_EACH (each, variant->direct_calls) {
        int32_t status =
            closure[each->slot] ? each->service(run, &closure[each->slot + 1]) : HLC_OK;
        if (status != HLC_OK) return status;
    }
    return HLC_OK;
}

int32_t run_on_device(HlcProgram *program, const Variant *variant, const uint64_t *closure,
                      HlcRun *run, Call *call) {
    HlcComplaint complaint;
    *complaint.text = 0;
    int32_t status = HLC_REPORTED;
    HlcDeviceServices *services =
        hlc_begin_device_run(program, call->arguments, call->mirrors, call->stream, &complaint);
    if (services) {
        call->contexts[HLC_DEVICE_CONTEXT] = services;
        status = variant->direct_calls.count ? make_direct_calls(variant, closure, run)
                                             : code_entry(variant->code)(run, closure, 0, 0);
        if (!hlc_end_device_run(services, status == HLC_OK) && status == HLC_OK)
            status = HLC_REPORTED;
    }
    if (*complaint.text) refuse(call, ERROR_DEVICE, "%s", complaint.text);
    return status;
}

bool fetch_mirror(Call *call, int parameter, bool writes) {
    if (!call->mirrors[parameter]) return true;
    HlcComplaint complaint;
    call->host->unlock(call->context);
    bool succeeded = hlc_mirror_use(call->mirrors[parameter], HLC_HOST, writes, &complaint);
    call->host->lock(call->context);
    return succeeded || refuse(call, ERROR_DEVICE, "%s", complaint.text);
}

bool fetch_mirrors(const Executable *executable, const HlcModule *module, Call *call) {
    const Snapshot *snapshot = executable->snapshot;
    for (int i = 0; i < snapshot->parameters.count; i++) {
        HlcMirror *mirror = call->mirrors[i];
        bool is_for_host = mirror, is_output = i >= snapshot->input_count;
        for (int k = 0; module && k < module->array_count; k++)
            is_for_host &= module->arrays[k].parameter != i;
        if (!is_for_host) continue;
        if (!fetch_mirror(call, i, is_output)) return false;
        // The host's side must stay the newer until it is written, so no kernel may use the mirror.
        for (int k = 0; is_output && k < snapshot->parameters.count; k++)
            if (call->mirrors[k] == mirror) call->mirrors[k] = NULL;
    }
    return true;
}
