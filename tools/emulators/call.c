// Calls `f`, which was compiled ahead of time, on the arguments that standard input describes. It
// does so twice: with each array just before a page that faults, and just after one. Each time it
// writes the status, and the memory of each output.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "standalone/abi.h"

enum { MOST_ARGUMENTS = 64, MOST_DIMENSIONS = 16, PAGE = 4096 };

int f_argv(void **arguments);

// Its bytes follow it. A scalar has -1 dimensions.
typedef struct Argument {
    int32_t size, first_element, is_output, code, bits, dimensions;
    halide_dimension_t shape[MOST_DIMENSIONS];
} Argument;

static uint8_t *guarded_copy(const void *bytes, size_t size, int is_at_end) {
    size_t room = (size + PAGE - 1) / PAGE * PAGE;
    uint8_t *pages =
        mmap(NULL, PAGE + room + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(pages, PAGE, PROT_NONE) || mprotect(pages + PAGE + room, PAGE, PROT_NONE)) abort();
    return memcpy(pages + PAGE + (is_at_end ? room - size : 0), bytes, size);
}

static void show_error(void *context, const char *text) {
    (void)context;
    printf("%s", text);
}

int main(void) {
    static Argument given[MOST_ARGUMENTS];
    static halide_buffer_t buffers[MOST_ARGUMENTS];
    static void *contents[MOST_ARGUMENTS], *arguments[MOST_ARGUMENTS];
    static uint8_t *copies[MOST_ARGUMENTS];
    halide_set_error_handler(show_error);
    int count = 0;
    for (; fread(&given[count], sizeof *given, 1, stdin); count++) {
        size_t size = (size_t)given[count].size;
        contents[count] = malloc(size + 1);
        if (fread(contents[count], 1, size, stdin) != size) abort();
    }
    for (int is_at_end = 0; is_at_end < 2; is_at_end++) {
        for (int i = 0; i < count; i++) {
            Argument *each = &given[i];
            copies[i] = guarded_copy(contents[i], (size_t)each->size, is_at_end);
            buffers[i] = (halide_buffer_t){.host = copies[i] + each->first_element,
                                           .type = {(uint8_t)each->code, (uint8_t)each->bits, 1},
                                           .dimensions = each->dimensions,
                                           .dim = each->shape};
            arguments[i] = each->dimensions < 0 ? (void *)copies[i] : &buffers[i];
        }
        printf("<status %d>", f_argv(arguments));
        for (int i = 0; i < count; i++)
            if (given[i].is_output) fwrite(copies[i], 1, (size_t)given[i].size, stdout);
    }
    printf("<end>");
    return 0;
}
