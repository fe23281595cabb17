// What a C or C++ program needs in order to call a pipeline that was compiled ahead of time. The
// layouts, names and numbers are Halide's, so a program may include HalideRuntime.h first instead.
#if !defined(HALIDE_C_ABI_H) && !defined(HALIDE_HALIDERUNTIME_H)
#define HALIDE_C_ABI_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum halide_type_code_t {
    halide_type_int = 0,
    halide_type_uint = 1, // A bool is the one-bit kind, and takes a byte.
    halide_type_float = 2,
    halide_type_handle = 3,
    halide_type_bfloat = 4
} halide_type_code_t;

struct halide_type_t {
    uint8_t code, bits;
    uint16_t lanes; // Always 1.
};

typedef struct halide_dimension_t {
    int32_t min, extent, stride; // The stride is in elements, and may be negative.
    uint32_t flags;
} halide_dimension_t;

typedef enum halide_buffer_flags {
    halide_buffer_flag_host_dirty = 1,
    halide_buffer_flag_device_dirty = 2
} halide_buffer_flags;

// With `host` and `device` both 0, it asks the function for its shape instead of for a run.
typedef struct halide_buffer_t {
    uint64_t device;
    const struct halide_device_interface_t *device_interface;
    uint8_t *host; // The element at the mins.
    uint64_t flags;
    struct halide_type_t type;
    int32_t dimensions;
    halide_dimension_t *dim;
    void *padding;
} halide_buffer_t;

enum halide_error_code_t {
    halide_error_code_success = 0,
    halide_error_code_generic_error = -1,
    halide_error_code_explicit_bounds_too_small = -2,
    halide_error_code_bad_type = -3,
    halide_error_code_access_out_of_bounds = -4,
    halide_error_code_buffer_allocation_too_large = -5,
    halide_error_code_buffer_extents_too_large = -6,
    halide_error_code_constraint_violated = -8,
    halide_error_code_param_too_small = -9,
    halide_error_code_param_too_large = -10,
    halide_error_code_out_of_memory = -11,
    halide_error_code_buffer_argument_is_null = -12,
    halide_error_code_unaligned_host_ptr = -24,
    halide_error_code_fold_factor_too_small = -26,
    halide_error_code_requirement_failed = -27,
    halide_error_code_buffer_extents_negative = -28,
    halide_error_code_gpu_device_error = -29,
    halide_error_code_specialize_fail = -31,
    halide_error_code_host_is_null = -34,
    halide_error_code_bad_dimensions = -43,
    halide_error_code_device_dirty_with_no_device_support = -44,
    halide_error_code_storage_bound_too_small = -45,
    halide_error_code_split_factor_not_positive = -46
};

struct halide_scalar_value_t {
    union {
        bool b;
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
        void *handle;
    } u;
};

enum halide_argument_kind_t {
    halide_argument_kind_input_scalar = 0,
    halide_argument_kind_input_buffer = 1,
    halide_argument_kind_output_buffer = 2
};

// Each pointer but the name is NULL where nothing was declared.
struct halide_filter_argument_t {
    const char *name;
    int32_t kind, dimensions;
    struct halide_type_t type;
    const struct halide_scalar_value_t *scalar_def, *scalar_min, *scalar_max, *scalar_estimate;
    int64_t const *const *buffer_estimates; // A min and an extent for each dimension.
};

struct halide_filter_metadata_t {
    int32_t version, num_arguments;
    const struct halide_filter_argument_t *arguments;
    const char *target, *name;
};

typedef void (*halide_error_handler_t)(void *user_context, const char *message);
typedef void (*halide_print_t)(void *user_context, const char *text);

#pragma GCC visibility push(default)
// Both write to stderr. A program may set a handler, which returns the old one, or define its own.
void halide_error(void *user_context, const char *message);
void halide_print(void *user_context, const char *text);
halide_error_handler_t halide_set_error_handler(halide_error_handler_t handler);
halide_print_t halide_set_custom_print(halide_print_t print);

// 0 restores the default: HL_NUM_THREADS, OMP_NUM_THREADS, or every CPU. It returns the old number.
int halide_set_num_threads(int count);
int halide_get_num_threads(void);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
