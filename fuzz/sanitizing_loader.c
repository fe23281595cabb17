// Stands in for libOpenCL.so.1, and has clang compile each program, at -O2 and with a crash
// wherever behaviour would be undefined. PoCL is given the result, as SPIR. All else goes to
// REAL_LOADER.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/opencl/api.h"

#define CHECKS                                                                                     \
    "signed-integer-overflow,shift-base,shift-exponent,integer-divide-by-zero,array-bounds,"       \
    "alignment,pointer-overflow,bool,float-cast-overflow"
#define CLANG                                                                                      \
    "clang -x cl -cl-std=CL1.2 -target spir64 -O2 -w -DON_POCL -emit-llvm -c -o - "                \
    "-Xclang -finclude-default-header -Xclang -fsanitize=" CHECKS                                  \
    " -Xclang -fsanitize-minimal-runtime -Xclang -fsanitize-recover=" CHECKS " "

// A failed check stores to address 0. PoCL cannot place barriers in a kernel that has traps.
static const char HANDLERS[] =
    "#define H(name) void __ubsan_handle_##name##_minimal(void) { *(volatile global int *)0 = 0; "
    "}\n"
    "H(add_overflow) H(sub_overflow) H(mul_overflow) H(negate_overflow) H(divrem_overflow)\n"
    "H(shift_out_of_bounds) H(out_of_bounds) H(type_mismatch) H(pointer_overflow)\n"
    "H(load_invalid_value) H(float_cast_overflow)\n";

// Every argument in OpenCL's interface is an integer or a pointer, so ten words serve for all.
typedef intptr_t Function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t,
                          intptr_t, intptr_t, intptr_t);

static void *real(const char *name) {
    return dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), name);
}
#define REAL(name) ((__typeof__(name) *)real(#name))

static cl_program compile(cl_context context, const char *source, size_t length, cl_int *status) {
    static unsigned char bitcode[1 << 26];
    char path[] = "/tmp/kernels-XXXXXX", command[sizeof CLANG + sizeof path];
    int file = mkstemp(path);
    if (dprintf(file, "%s%.*s", HANDLERS, (int)length, source) < 0 || close(file)) abort();
    (void)snprintf(command, sizeof command, CLANG "%s", path);
    FILE *output = popen(command, "r"); // NOLINT(bugprone-command-processor, cert-env33-c)
    size_t size = fread(bitcode, 1, sizeof bitcode, output);
    if (pclose(output) || unlink(path)) abort();
    cl_device_id device;
    REAL(clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof(void *), (void *)&device, NULL);
    const unsigned char *binary = bitcode;
    return REAL(clCreateProgramWithBinary)(context, 1, &device, &size, &binary, NULL, status);
}

static intptr_t serve(const char *name, intptr_t *w) {
    if (strcmp(name, "clCreateProgramWithSource") == 0)
        return (intptr_t)compile((cl_context)w[0], *(char **)w[2], *(size_t *)w[3], (cl_int *)w[4]);
    if (strcmp(name, "clBuildProgram") == 0) w[3] = (intptr_t)"-x spir -spir-std=1.2";
    return ((Function *)real(name))(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9]);
}

// NOLINTBEGIN(misc-use-internal-linkage): dlsym finds these by name.
#define X(name)                                                                                    \
    Function serve_##name __asm__("cl" #name);                                                     \
    intptr_t serve_##name(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f,  \
                          intptr_t g, intptr_t h, intptr_t i, intptr_t j) {                        \
        return serve("cl" #name, (intptr_t[]){a, b, c, d, e, f, g, h, i, j});                      \
    }
FOR_EACH_OPENCL_FUNCTION(X)
// NOLINTEND(misc-use-internal-linkage)
