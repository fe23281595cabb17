// As much of Linux as a static program with one thread needs, on the bare machine. A fault has no
// handler, and so stops the emulator.
#include <elf.h>
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "memory_map.h"

enum { CONSOLE_PORT = 0xe9, SHUTDOWN_PORT = 0x8900 };
static const uint32_t SYSCALL_SEGMENTS = 0xc0000081, SYSCALL_ENTRY = 0xc0000082;

static void send(uint16_t port, const char *bytes, int64_t count) {
    __asm__ volatile("rep outsb" : "+S"(bytes), "+c"(count) : "d"(port) : "memory");
}

static int64_t read_input(char *bytes, int64_t count) {
    volatile char **input = (volatile char **)HEADING;
    int64_t done = 0;
    for (; done < count && input[0] < input[1]; done++)
        bytes[done] = *input[0]++;
    return done;
}

static int64_t move_break(int64_t wanted) {
    static int64_t end = BREAK;
    if (wanted > end && wanted < MAPPINGS) end = wanted;
    return end;
}

// Nothing is ever reused, so it is all zeros.
static int64_t map_pages(int64_t bytes) {
    static int64_t next = MAPPINGS;
    if (bytes > MEMORY - next) return -ENOMEM;
    int64_t first = next;
    next += (bytes + PAGE - 1) / PAGE * PAGE;
    return first;
}

static void protect_pages(int64_t start, int64_t bytes) {
    for (int64_t address = start; address < start + bytes; address += PAGE) {
        ((volatile uint64_t *)PAGE_TABLE)[address / PAGE] = 0;
        __asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
    }
}

int64_t serve(int64_t first, int64_t second, int64_t third, int64_t number) {
    switch (number) {
    case SYS_read: return read_input((char *)second, third);
    case SYS_write: send(CONSOLE_PORT, (char *)second, third); return third;
    case SYS_brk: return move_break(first);
    case SYS_mmap: return map_pages(second);
    case SYS_mprotect:
        if (third == PROT_NONE) protect_pages(first, second);
        return 0;
    case SYS_munmap: return 0;
    case SYS_arch_prctl: __asm__ volatile("wrfsbase %0" : : "r"(second)); return 0;
    case SYS_exit_group: send(SHUTDOWN_PORT, "Shutdown", 8); return 0;
    default: return -ENOSYS;
    }
}

// A system call keeps every register but %rax, %rcx and %r11, and the 128 bytes below the stack.
void on_syscall(void);
__asm__("on_syscall: lea -128(%rsp), %rsp\n"
        ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10; push %\\r; .endr\n"
        "mov %rax, %rcx; call serve\n"
        ".irp r, r10, r9, r8, rdi, rsi, rdx, rcx; pop %\\r; .endr\n"
        "lea 128(%rsp), %rsp; jmp *%rcx");

void boot(void) {
    __asm__ volatile("wrmsr" : : "c"(SYSCALL_SEGMENTS), "a"(0), "d"(24));
    __asm__ volatile("wrmsr" : : "c"(SYSCALL_ENTRY), "a"(on_syscall), "d"(0));
    const Elf64_Ehdr *header = (Elf64_Ehdr *)PROGRAM;
    // clang-format off
    _Alignas(16) const uintptr_t start[] = {
        1, (uintptr_t)"program", 0,
        (uintptr_t)"HL_NUM_THREADS=1", 0,
        AT_PHDR, PROGRAM + header->e_phoff, AT_PHNUM, header->e_phnum,
        AT_PAGESZ, PAGE, AT_RANDOM, PROGRAM, AT_NULL, 0,
    };
    // clang-format on
    __asm__ volatile("mov %0, %%rsp; jmp _start" : : "r"(start), "d"(0) : "memory");
}
