// The driver's functions, and those by which tests watch it. A stream is a small number. Its
// commands wait until the host, or another stream that is running, waits for them.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "stand_in.h"

enum { INVALID_VALUE = 1, NOT_READY = 600, CAPTURE_UNSUPPORTED = 900 };
enum { STREAMS = 8, BLOCKS = 1 << 16, DEVICES = 2 };
static const size_t MEMORY_BYTES = (size_t)1 << 31;

typedef struct Event {
    struct Stream *stream;
    uint64_t count; // Of the commands before it.
} Event;

typedef struct Command {
    struct Command *next;
    enum { ALLOCATE, FREE, UPLOAD, DOWNLOAD, TO_ARRAY, WAIT, LAUNCH } kind;
    uint64_t address;
    char *host;
    size_t bytes;
    Event event;
    Launch launch;
    char contents[]; // Of an upload from ordinary memory.
} Command;

typedef struct Stream {
    Command *first, *last;
    uint64_t queued, done;
    bool is_capturing;
} Stream;

typedef struct Block {
    char *bytes; // NULL outside its life, in the order of streams.
    size_t size; // 0 if its number is free.
} Block;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int contexts;
static Stream streams[STREAMS];
enum { PINNED_BLOCKS = 2 * DEVICES + 1 }; // Two stages for each device, and a caller's.
static Block blocks[BLOCKS], pinned[PINNED_BLOCKS];
static size_t bytes_taken;
static int objects; // Modules, linkers, arrays and textures.
static char calls[1 << 16], failing[64];
static int calls_to_spare, failure;

void violation(const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vfprintf(stderr, format, values);
    va_end(values);
    (void)fprintf(stderr, " So says the stand-in for CUDA.\n");
    abort();
}

static Block *block_at(uint64_t address) {
    if (address >> SPACE_SHIFT != GLOBAL) violation("%#lx is not on the device.", address);
    return &blocks[(address >> BLOCK_SHIFT) % BLOCKS];
}

char *global_memory(uint64_t address, size_t bytes) {
    const Block *block = block_at(address);
    uint64_t offset = address & (((uint64_t)1 << BLOCK_SHIFT) - 1);
    if (!block->bytes || offset + bytes > block->size)
        violation("%#lx is in no living block.", address);
    return block->bytes + offset;
}

static void run_until(Event event);

static void perform(const Command *command) {
    Block *block = command->address ? block_at(command->address) : blocks;
    switch (command->kind) {
    case ALLOCATE:
        if (!(block->bytes = malloc(block->size))) violation("Out of memory.");
        memset(block->bytes, 0xA5, block->size < 1 << 24 ? block->size : 0);
        break;
    case FREE:
        free(global_memory(command->address, block->size));
        *block = (Block){0};
        break;
    case UPLOAD:
        memcpy(global_memory(command->address, command->bytes), command->host, command->bytes);
        break;
    case DOWNLOAD:
    case TO_ARRAY:
        memcpy(command->host, global_memory(command->address, command->bytes), command->bytes);
        break;
    case WAIT: run_until(command->event); break;
    case LAUNCH: run_launch(&command->launch); break;
    }
}

static void run_until(Event event) {
    for (Stream *stream = event.stream; stream && stream->done < event.count; stream->done++) {
        Command *command = stream->first;
        perform(command);
        stream->first = command->next;
        free(command);
    }
}

static Stream *stream_of(void *handle) {
    return &streams[(uintptr_t)handle > 1 ? (uintptr_t)handle % STREAMS : 0];
}

static Event now_on(void *handle) {
    return (Event){stream_of(handle), stream_of(handle)->queued};
}

// Later streams go first, as they might.
static int run_all(void) {
    for (int i = STREAMS - 1; i >= 0; i--) {
        if (streams[i].is_capturing) return CAPTURE_UNSUPPORTED;
        run_until((Event){&streams[i], streams[i].queued});
    }
    return 0;
}

static Command *queue(void *handle, Command command, size_t extra) {
    Stream *stream = stream_of(handle);
    Command *copy = malloc(sizeof command + extra);
    if (!copy) violation("Out of memory.");
    *copy = command;
    *(stream->first ? &stream->last->next : &stream->first) = copy;
    stream->queued++;
    return stream->last = copy;
}

static int note_call(const char *name, bool needs_context) {
    if (needs_context && !contexts) violation("%s is called with no context.", name);
    size_t length = strlen(calls);
    (void)snprintf(calls + length, sizeof calls - length, "%.*s ", (int)strcspn(name, "_"), name);
    return *failing && strncmp(name, failing, strlen(failing)) == 0 && calls_to_spare-- == 0
               ? failure
               : 0;
}

// Defines a function, whose body follows and runs under the lock.
#define FUNCTION(name, needs_context, parameters, arguments)                                       \
    static int do_##name parameters;                                                               \
    int cu##name parameters;                                                                       \
    int cu##name parameters {                                                                      \
        pthread_mutex_lock(&mutex);                                                                \
        int result = note_call(#name, needs_context);                                              \
        if (!result) result = do_##name arguments;                                                 \
        pthread_mutex_unlock(&mutex);                                                              \
        return result;                                                                             \
    }                                                                                              \
    static int do_##name parameters

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(readability-non-const-parameter, misc-unused-parameters, misc-use-internal-linkage)
// clang-format off

// Devices.

FUNCTION(Init, false, (unsigned flags), (flags)) { return 0; }
FUNCTION(GetErrorName, false, (int code, const char **name), (code, name)) {
    *name = "CUDA_ERROR_STOOD_IN";
    return 0;
}
FUNCTION(DriverGetVersion, false, (int *version), (version)) { return !(*version = 13000); }
FUNCTION(DeviceGetCount, false, (int *count), (count)) { return !(*count = DEVICES); }
FUNCTION(DeviceGet, false, (int *id, int ordinal), (id, ordinal)) { return (*id = ordinal) < 0; }
FUNCTION(DeviceGetName, false, (char *name, int size, int id), (name, size, id)) {
    return snprintf(name, (size_t)size, "Stand-in %d", id) < 0;
}
FUNCTION(DeviceGetAttribute, false, (int *value, int which, int id), (value, which, id)) {
    static const int values[] = {
        [CUDA_MOST_THREADS] = 1024, 1024, 1024, 64, [CUDA_MULTIPROCESSORS] = 2,
        [CUDA_TEXTURE_2D_HEIGHT] = 65536, [CUDA_TEXTURE_3D_DEPTH] = 16384,
        [CUDA_CAPABILITY_MAJOR] = 9, [CUDA_MOST_SHARED_BYTES] = 227 << 10};
    return !(*value = values[which]);
}
FUNCTION(DeviceTotalMem_v2, false, (size_t *bytes, int id), (bytes, id)) {
    return !(*bytes = MEMORY_BYTES);
}
FUNCTION(DevicePrimaryCtxRetain, false, (void **context, int id), (context, id)) {
    return !(*context = &pinned[id]);
}
FUNCTION(CtxPushCurrent_v2, false, (void *context), (context)) { return !++contexts; }
FUNCTION(CtxPopCurrent_v2, true, (void **context), (context)) { return --contexts < 0; }

// Waiting.

FUNCTION(CtxSynchronize, true, (void), ()) { return run_all(); }
FUNCTION(StreamSynchronize, true, (void *stream), (stream)) {
    if (stream_of(stream)->is_capturing) return CAPTURE_UNSUPPORTED;
    run_until(now_on(stream));
    return 0;
}
FUNCTION(StreamIsCapturing, true, (void *stream, int *status), (stream, status)) {
    *status = stream_of(stream)->is_capturing;
    return 0;
}
FUNCTION(StreamWaitEvent, true, (void *stream, Event *event, unsigned flags),
         (stream, event, flags)) {
    return !queue(stream, (Command){.kind = WAIT, .event = *event}, 0);
}
FUNCTION(EventCreate, true, (void **event, unsigned flags), (event, flags)) {
    return !(*event = calloc(1, sizeof(Event)));
}
FUNCTION(EventRecord, true, (Event *event, void *stream), (event, stream)) {
    *event = now_on(stream);
    return 0;
}
FUNCTION(EventQuery, true, (Event *event), (event)) {
    return event->stream && event->stream->done < event->count ? NOT_READY : 0;
}
FUNCTION(EventSynchronize, true, (Event *event), (event)) {
    run_until(*event);
    return 0;
}
FUNCTION(EventDestroy_v2, true, (void *event), (event)) {
    free(event);
    return 0;
}

// Memory.

FUNCTION(MemPoolCreate, true, (void **pool, const CudaPoolSettings *settings), (pool, settings)) {
    return !(*pool = blocks);
}
FUNCTION(MemPoolSetAttribute, true, (void *pool, int which, uint64_t *value),
         (pool, which, value)) { return which != CUDA_POOL_THRESHOLD; }
FUNCTION(MemPoolGetAttribute, true, (void *pool, int which, uint64_t *value),
         (pool, which, value)) { return (int)(*value = 0); }
FUNCTION(MemPoolTrimTo, true, (void *pool, size_t bytes), (pool, bytes)) { return 0; }
FUNCTION(MemAllocFromPoolAsync, true, (uint64_t *address, size_t bytes, void *pool, void *stream),
         (address, bytes, pool, stream)) {
    static uint64_t number;
    if (bytes_taken + bytes > MEMORY_BYTES) return CUDA_OUT_OF_MEMORY;
    for (int tries = 0; blocks[++number % BLOCKS].size; tries++)
        if (tries == BLOCKS) run_all();
    bytes_taken += blocks[number % BLOCKS].size = bytes;
    *address = (uint64_t)GLOBAL << SPACE_SHIFT | number % BLOCKS << BLOCK_SHIFT;
    return !queue(stream, (Command){.kind = ALLOCATE, .address = *address}, 0);
}
FUNCTION(MemFreeAsync, true, (uint64_t address, void *stream), (address, stream)) {
    bytes_taken -= block_at(address)->size;
    return !queue(stream, (Command){.kind = FREE, .address = address}, 0);
}
FUNCTION(MemHostAlloc, true, (char **host, size_t bytes, unsigned flags), (host, bytes, flags)) {
    static int count;
    pinned[count++] = (Block){*host = malloc(bytes), bytes};
    return !*host;
}

static bool is_pinned(const char *host) {
    for (int i = 0; i < PINNED_BLOCKS; i++)
        if (pinned[i].bytes == host) return true;
    return false;
}

FUNCTION(MemcpyHtoDAsync_v2, true, (uint64_t to, char *from, size_t bytes, void *stream),
         (to, from, bytes, stream)) {
    Command upload = {.kind = UPLOAD, .address = to, .host = from, .bytes = bytes};
    Command *command = queue(stream, upload, is_pinned(from) ? 0 : bytes);
    if (!is_pinned(from)) command->host = memcpy(command->contents, from, bytes);
    return 0;
}
FUNCTION(MemcpyDtoHAsync_v2, true, (char *to, uint64_t from, size_t bytes, void *stream),
         (to, from, bytes, stream)) {
    return !queue(stream, (Command){.kind = DOWNLOAD, .address = from, to, bytes}, 0);
}

// Kernels. A binary is the PTX, after a byte that says so.

FUNCTION(LinkCreate_v2, true, (unsigned count, int *options, void **values, char ***linker),
         (count, options, values, linker)) {
    objects++;
    return !(*linker = (char **)calloc(1, sizeof(char *)));
}
FUNCTION(LinkAddData_v2, true, (char **linker, int kind, const char *text, size_t size,
                                const char *name, unsigned count, int *options, void **values),
         (linker, kind, text, size, name, count, options, values)) {
    if (strlen(text) + 1 != size || !(*linker = malloc(size + 1))) return INVALID_VALUE;
    return snprintf(*linker, size + 1, "\177%s", text) < 0;
}
FUNCTION(LinkComplete, true, (char **linker, char **binary, size_t *size), (linker, binary, size)) {
    *size = strlen(*binary = *linker) + 1;
    return 0;
}
FUNCTION(LinkDestroy, true, (char **linker), (linker)) {
    free(*linker);
    free((void *)linker);
    return --objects < 0;
}
FUNCTION(ModuleLoadData, true, (Module **module, const char *binary), (module, binary)) {
    if (*binary != '\177') return INVALID_VALUE;
    *module = parse_module(binary + 1);
    return !++objects;
}
FUNCTION(ModuleGetFunction, true, (Function **function, Module *module, const char *name),
         (function, module, name)) {
    for (int i = 0; i < module->count; i++)
        if (strcmp(module->functions[i].name, name) == 0) *function = &module->functions[i];
    return !*function;
}
FUNCTION(ModuleUnload, true, (Module *module), (module)) {
    if (run_all() == 0) free_module(module);
    return --objects < 0;
}
FUNCTION(FuncSetAttribute, true, (Function *function, int which, int value),
         (function, which, value)) {
    return which != CUDA_KERNEL_SHARED_BYTES || (function->shared_limit = value) > 227 << 10;
}
FUNCTION(LaunchKernel, true, (Function *function, unsigned gx, unsigned gy, unsigned gz,
                              unsigned tx, unsigned ty, unsigned tz, unsigned shared, void *stream,
                              void **arguments, void **extra),
         (function, gx, gy, gz, tx, ty, tz, shared, stream, arguments, extra)) {
    if (!gx || !gy || !gz || gy > 65535 || gz > 65535 || tx * ty * tz == 0 ||
        tx * ty * tz > function->most_threads || shared > (unsigned)function->shared_limit)
        return INVALID_VALUE;
    Launch launch = {function, {gx, gy, gz}, {tx, ty, tz}, .shared_bytes = shared};
    for (int i = 0; i < function->parameter_count; i++)
        memcpy(&launch.arguments[i], arguments[i], (size_t)function->parameter_bytes[i]);
    return !queue(stream, (Command){.kind = LAUNCH, .launch = launch}, 0);
}

// Textures.

FUNCTION(Array3DCreate_v2, true, (Array **array, const CudaArrayShape *shape), (array, shape)) {
    int bytes = shape->format >= CUDA_FLOAT16 ? (int)shape->format / 8
                : 1 << (shape->format - (shape->format < CUDA_INT8 ? CUDA_UINT8 : CUDA_INT8));
    size_t size = (size_t)bytes * shape->channels;
    for (int d = 0; d < 3; d++)
        size *= shape->extents[d] ? shape->extents[d] : 1;
    if (!(*array = malloc(sizeof(Array)))) return CUDA_OUT_OF_MEMORY;
    **array = (Array){*shape, bytes, calloc(size, 1)};
    return !++objects;
}
FUNCTION(ArrayDestroy, true, (Array *array), (array)) {
    free(array->texels);
    free(array);
    return --objects < 0;
}
FUNCTION(Memcpy3DAsync_v2, true, (const CudaCopy *copy, void *stream), (copy, stream)) {
    if (copy->to.place != CUDA_IN_ARRAY || copy->from.row_bytes != copy->row_bytes)
        return INVALID_VALUE;
    return !queue(stream, (Command){.kind = TO_ARRAY, .address = (uintptr_t)copy->from.device,
                                    ((Array *)copy->to.array)->texels,
                                    copy->row_bytes * copy->rows * copy->layers}, 0);
}
FUNCTION(TexObjectCreate, true, (Texture **texture, const CudaResource *resource,
                                 const CudaTexture *settings, const void *view),
         (texture, resource, settings, view)) {
    if (!((Array *)resource->array)->shape.extents[1] && settings->addressing[1] == CUDA_BORDER)
        violation("A 1-D texture is blended with the border of its second axis.");
    if (!(*texture = malloc(sizeof(Texture)))) return CUDA_OUT_OF_MEMORY;
    **texture = (Texture){resource->array, *settings};
    return !++objects;
}
FUNCTION(TexObjectDestroy, true, (Texture *texture), (texture)) {
    *texture = (Texture){0};
    free(texture);
    return --objects < 0;
}

// For tests.

// The names of the functions that have been called since it was last asked.
const char *stand_in_calls(void) {
    static char answer[sizeof calls];
    memcpy(answer, calls, sizeof calls);
    *calls = 0;
    return answer;
}
// Makes a call of a function fail, after so many that do not. Returns whether the last such did.
bool stand_in_fail(const char *name, int spared, int code) {
    bool has_failed = calls_to_spare < 0;
    (void)snprintf(failing, sizeof failing, "%s", name);
    calls_to_spare = spared;
    failure = code;
    return has_failed;
}
void stand_in_capture(void *stream, bool is_on) { stream_of(stream)->is_capturing = is_on; }
int stand_in_waiting(void *stream) { return (int)(now_on(stream).count - stream_of(stream)->done); }
size_t stand_in_holdings(void) { return bytes_taken + (size_t)objects + (size_t)contexts; }
// clang-format on
// NOLINTEND(readability-non-const-parameter, misc-unused-parameters, misc-use-internal-linkage)
