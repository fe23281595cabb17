// Calling a function that was compiled ahead of time: checking what its types cannot, answering a
// bounds query, and running the first variant that accepts the call.
#include "standalone/invocation.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "os/processor.h"
#include "runtime/run.h"

// Constraints may tie each buffer's shape to others', so a query is repeated until it settles.
enum { QUERY_ROUNDS = 16 };

#define FOR_EACH_PARAMETER(parameter, call)                                                        \
    for (const HlcFormal *parameter = (call)->function->parameters;                                \
         (parameter) < (call)->function->parameters + (call)->function->parameter_count;           \
         (parameter)++)

bool hlc_reject(HlcInvocation *call, int32_t code, const char *format, ...) {
    if (!atomic_compare_exchange_strong(&call->code, &(int32_t){0}, code)) return false;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(call->text, sizeof call->text, format, values);
    va_end(values);
    return false;
}

static bool is_buffer(const HlcFormal *parameter) {
    return parameter->kind != halide_argument_kind_input_scalar;
}

static halide_buffer_t *buffer_for(const HlcInvocation *call, const HlcFormal *parameter) {
    return parameter->embedded ? parameter->embedded : call->arguments[parameter->position];
}

static bool asks_for_shape(const halide_buffer_t *buffer) {
    return !buffer->host && !buffer->device;
}

// What must hold before a buffer's shape can be read.
static bool check_form(HlcInvocation *call, const HlcFormal *parameter) {
    const halide_buffer_t *buffer = buffer_for(call, parameter);
    if (!buffer)
        return hlc_reject(call, halide_error_code_buffer_argument_is_null,
                          "The buffer for %s is NULL.", parameter->name);
    if (buffer->dimensions != parameter->rank)
        return hlc_reject(call, halide_error_code_bad_dimensions,
                          "%s has %" PRId64 " dimensions, but its buffer has %d.", parameter->name,
                          parameter->rank, buffer->dimensions);
    return true;
}

static const char *kind_of_type(int64_t code) {
    static const char *const names[] = {"int", "uint", "float", "handle", "bfloat"};
    return code <= halide_type_bfloat ? names[code] : "unknown";
}

static bool check_contents(HlcInvocation *call, const HlcFormal *parameter) {
    const halide_buffer_t *buffer = buffer_for(call, parameter);
    const char *name = parameter->name;
    struct halide_type_t type = buffer->type;
    if (type.code != parameter->type_code || type.bits != parameter->type_bits || type.lanes != 1)
        return hlc_reject(call, halide_error_code_bad_type,
                          "%s has type %s%" PRId64 ", but its buffer has %s%d with %d lanes.", name,
                          kind_of_type(parameter->type_code), parameter->type_bits,
                          kind_of_type(type.code), type.bits, type.lanes);
    for (int d = 0; d < buffer->dimensions; d++) {
        halide_dimension_t dimension = buffer->dim[d];
        if (dimension.extent < 0)
            return hlc_reject(call, halide_error_code_buffer_extents_negative,
                              "The buffer for %s has extent %d in dimension %d.", name,
                              dimension.extent, d);
        if ((int64_t)dimension.min + dimension.extent - 1 > INT32_MAX)
            return hlc_reject(call, halide_error_code_buffer_extents_too_large,
                              "The coordinates of the buffer for %s overflow in dimension %d.",
                              name, d);
    }
    if (buffer->flags & halide_buffer_flag_device_dirty)
        return hlc_reject(call, halide_error_code_device_dirty_with_no_device_support,
                          "The buffer for %s is newer on a device. Copy it to the host.", name);
    if (!buffer->host)
        return hlc_reject(call, halide_error_code_host_is_null,
                          "The buffer for %s has no memory on the host.", name);
    if ((uintptr_t)buffer->host & (uintptr_t)(parameter->alignment - 1))
        return hlc_reject(call, halide_error_code_unaligned_host_ptr,
                          "The memory for %s must be aligned to %" PRId64 " bytes.", name,
                          parameter->alignment);
    return true;
}

// A prologue reads only the low bytes of a scalar's word.
static void fill_frame(const HlcInvocation *call) {
    uint64_t *word = call->frame;
    FOR_EACH_PARAMETER(parameter, call) {
        if (!is_buffer(parameter)) {
            *word = 0;
            memcpy(word++, call->arguments[parameter->position],
                   (size_t)(parameter->type_bits + 7) / 8);
            continue;
        }
        const halide_buffer_t *buffer = buffer_for(call, parameter);
        *word++ = (uintptr_t)buffer->host;
        for (int d = 0; d < buffer->dimensions; d++) {
            *word++ = (uint64_t)buffer->dim[d].min;
            *word++ = (uint64_t)buffer->dim[d].extent;
            *word++ = (uint64_t)buffer->dim[d].stride;
        }
    }
    while (word < call->frame + call->function->value_words)
        *word++ = 0;
}

static HlcStatus hear_message(void *context, int32_t number, const uint64_t *holes) {
    HlcInvocation *call = context;
    const HlcMessage *message = &call->variant->messages[number];
    if (message->code == HLC_PRINT) {
        char text[HLC_MESSAGE_BYTES];
        hlc_format_message(text, message, holes);
        halide_print(call->user_context, text);
        return HLC_OK;
    }
    if (atomic_compare_exchange_strong(&call->code, &(int32_t){0}, (int32_t)message->code))
        hlc_format_message(call->text, message, holes);
    return HLC_REPORTED;
}

static bool run_variant(HlcInvocation *call, const HlcVariant *variant, bool runs_body) {
    const uint64_t *results = call->frame + call->function->value_words;
    HlcRun run;
    call->variant = variant;
    call->code = 0;
    hlc_begin_run(&run,
                  &(HlcHost){.report = hear_message, .context = call, .contexts = call->contexts});
    int32_t status = variant->prologue(&run, &(uint64_t){(uintptr_t)call->frame}, 0, 0);
    if (status == HLC_OK && runs_body) status = variant->body(&run, results, 0, 0);
    status = (int32_t)hlc_end_run(&run, status);
    if (status == HLC_OK || call->code) return status == HLC_OK;
    if (status == HLC_OUT_OF_MEMORY)
        return hlc_reject(call, halide_error_code_out_of_memory, "Ran out of memory.");
    return hlc_reject(call, halide_error_code_generic_error, "The run was cut short.");
}

// Returns whether that changed anything.
static bool adopt_shapes(const HlcInvocation *call) {
    const uint64_t *word = call->frame + call->function->value_words;
    bool has_changed = false;
    FOR_EACH_PARAMETER(parameter, call) {
        halide_buffer_t *buffer = is_buffer(parameter) ? buffer_for(call, parameter) : NULL;
        for (int d = 0; d < parameter->rank; d++, word += 3) {
            if (!buffer || !asks_for_shape(buffer)) continue;
            halide_dimension_t needed = {(int32_t)word[0], (int32_t)word[1], (int32_t)word[2], 0};
            has_changed |= memcmp(&buffer->dim[d], &needed, sizeof needed) != 0;
            buffer->dim[d] = needed;
        }
        if (buffer && asks_for_shape(buffer))
            buffer->type = (struct halide_type_t){(uint8_t)parameter->type_code,
                                                  (uint8_t)parameter->type_bits, 1};
    }
    return has_changed;
}

static bool answer_query(HlcInvocation *call) {
    for (int round = 0; round < QUERY_ROUNDS; round++) {
        fill_frame(call);
        if (!run_variant(call, call->function->query, false)) return false;
        if (!adopt_shapes(call)) return true;
    }
    return hlc_reject(
        call, halide_error_code_constraint_violated,
        "The regions that are needed keep growing, because they depend on the shapes of "
        "the buffers that were asked about.");
}

static bool has_output_element(const HlcInvocation *call) {
    FOR_EACH_PARAMETER(parameter, call) {
        bool has_element = parameter->kind == halide_argument_kind_output_buffer;
        for (int d = 0; has_element && d < parameter->rank; d++)
            has_element = buffer_for(call, parameter)->dim[d].extent > 0;
        if (has_element) return true;
    }
    return false;
}

static bool invoke(HlcInvocation *call) {
    bool is_query = false;
    FOR_EACH_PARAMETER(parameter, call) {
        if (!is_buffer(parameter)) continue;
        if (!check_form(call, parameter)) return false;
        is_query |= asks_for_shape(buffer_for(call, parameter));
    }
    if (is_query && call->function->query) return answer_query(call);
    FOR_EACH_PARAMETER(parameter, call) {
        if (is_buffer(parameter) && !check_contents(call, parameter)) return false;
    }
    fill_frame(call);
    bool runs_body = has_output_element(call);
    for (const HlcVariant *variant = call->function->variants;; variant++) {
        if (run_variant(call, variant, runs_body)) return true;
        if (call->code != HLC_TRY_NEXT_VARIANT) return false;
    }
}

int32_t hlc_call_function(const HlcFunction *function, void **arguments) {
    uint64_t frame[function->frame_words];
    HlcInvocation call; // Not zeroed, since its text is long.
    memset((void *)call.contexts, 0, sizeof call.contexts);
    call.contexts[HLC_EXTERN_CONTEXT] = &call;
    call.extern_handler.handle = hlc_run_extern;
    call.code = 0;
    call.function = function;
    call.arguments = arguments;
    call.user_context = function->has_user_context ? *(void **)arguments[0] : NULL;
    call.frame = frame;
    if (invoke(&call)) return halide_error_code_success;
    halide_error(call.user_context, call.text);
    return call.code;
}

int32_t hlc_call_version(const HlcVersion *versions, void **arguments) {
    static const uint64_t is_known = (uint64_t)1 << 63;
    static _Atomic uint64_t available;
    if (!available) available = hlc_instruction_sets() | is_known;
    while (versions->instruction_sets & ~available)
        versions++;
    return versions->call(arguments);
}
