// Loading an image, and the list of everything that its code may call.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "cpu/image.h"
#include "os/mapping.h"
#include "runtime/lanes.h"
#include "runtime/services.h"

typedef void (*Function)(void);

// clang-format off
#define IMPORT(function) {#function, (Function)(function)}
#define SERVICE(function) IMPORT(function),
// Under a name that LLVM does not know, so that it substitutes no approximation of its own.
#define OPAQUE(function) {"hlc_" #function, (Function)(function)}

static const struct {
    const char *name;
    Function function;
} imports[] = {
    IMPORT(hlc_parallel_for), IMPORT(hlc_allocate), IMPORT(hlc_release), IMPORT(hlc_attend),
    IMPORT(hlc_report), IMPORT(hlc_lock), IMPORT(hlc_unlock),
    IMPORT(hlc_read_lanes), IMPORT(hlc_write_lanes),
    OPAQUE(fmod), OPAQUE(fmodf),
    // LLVM calls these where the processor has no instruction.
    IMPORT(memcpy), IMPORT(memmove), IMPORT(memset), IMPORT(fma), IMPORT(fmaf),
    IMPORT(floor), IMPORT(floorf), IMPORT(ceil), IMPORT(ceilf),
    IMPORT(rint), IMPORT(rintf), IMPORT(trunc), IMPORT(truncf),
    FOR_EACH_SERVICE(SERVICE)
};
// clang-format on

static int64_t jump_offset(int import) {
    return (int64_t)sizeof(ImageHeader) + (int64_t)import * JUMP_BYTES;
}

int64_t import_offset(const char *name) {
    for (int i = 0; i < COUNT_OF(imports); i++)
        if (strcmp(name, imports[i].name) == 0) return jump_offset(i);
    return -1;
}

int64_t imports_end(void) {
    return jump_offset(COUNT_OF(imports));
}

// Eight bytes of code that jump to the address in the eight bytes after them.
static void write_jump(char *jump, Function function) {
#if defined(__x86_64__)
    static const uint8_t code[8] = {0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC}; // jmp *2(%rip)
#else
    static const uint32_t code[2] = {0x58000050, 0xD61F0200}; // ldr x16, .+8; br x16
#endif
    memcpy(jump, code, sizeof code);
    memcpy(jump + sizeof code, (const void *)&function, sizeof function);
}

struct CpuCode {
    char *image;
    size_t length;
};

CpuCode *cpu_load(const void *bytes, size_t length) {
    ENSURE(length > (size_t)imports_end());
    char *image = hlc_map(length);
    CpuCode *code = image ? malloc(sizeof *code) : NULL;
    if (!code) {
        if (image) hlc_unmap(image, length);
        fail(ERROR_MEMORY, "Out of memory for %zu bytes of compiled code.", length);
    }
    *code = (CpuCode){image, length};
    memcpy(image, bytes, length);
    for (int i = 0; i < COUNT_OF(imports); i++)
        write_jump(image + jump_offset(i), imports[i].function);
    if (!hlc_make_executable(image, length)) {
        cpu_unload(code);
        fail(ERROR_HALIDE, "The system refused to make compiled code executable.");
    }
    return code;
}

HlcTask cpu_entry(const CpuCode *code) {
    return (HlcTask)(code->image + ((const ImageHeader *)code->image)->entry);
}

void cpu_unload(CpuCode *code) {
    if (code) hlc_unmap(code->image, code->length);
    free(code);
}
