// The whole firmware of the emulated PC. It copies the disk to memory, maps memory onto itself,
// enters 64-bit mode with every vector register enabled, and jumps to the program's entry.
#include "memory_map.h"

#define ROM 0xf0000
#define DISK 0x1f0
#define PRESENT_AND_WRITABLE 3

.code16
start:
    lgdtl %cs:descriptors
    mov $0x33, %eax // Protection, caches and the floating-point unit.
    mov %eax, %cr0
    ljmpl $8, $ROM + in_32_bits

.code32
// Fills %ecx entries at %edi, for consecutive pages from %eax.
.macro map table, first_page, count
    mov $\table, %edi
    mov $\first_page + PRESENT_AND_WRITABLE, %eax
    mov $\count, %ecx
1:  mov %eax, (%edi)
    add $PAGE, %eax
    add $8, %edi
    loop 1b
.endm

.macro tell_disk register, byte
    mov $DISK + \register, %dx
    mov \byte, %al
    out %al, %dx
.endm

in_32_bits:
    mov $16, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $HEADING, %edi
    xor %ebx, %ebx
read_chunk:
    tell_disk 2, $0 // 256 sectors...
    tell_disk 3, $0
    tell_disk 4, %bl // ...from this multiple of 256.
    tell_disk 5, %bh
    tell_disk 6, $0xe0
    tell_disk 7, $0x20
    mov $256, %esi
read_sector:
    mov $DISK + 7, %dx
    in %dx, %al
    test $8, %al
    jz read_sector
    mov $DISK, %dx
    mov $256, %ecx
    rep insw
    dec %esi
    jnz read_sector
    inc %ebx
    cmp HEADING + 8, %edi
    jb read_chunk

    map PAGE, (2 * PAGE), 1
    map (2 * PAGE), (3 * PAGE), 1
    map (3 * PAGE), PAGE_TABLE, (MEMORY / PAGE / 512)
    map PAGE_TABLE, 0, (MEMORY / PAGE)
    mov $PAGE, %eax
    mov %eax, %cr3
    mov $0x50620, %eax // 64-bit page tables, SSE, XSAVE and wrfsbase.
    mov %eax, %cr4
    xor %edx, %edx
    xor %ecx, %ecx
    mov $0xe7, %eax // The registers of SSE, AVX and AVX-512.
    xsetbv
    mov $0xc0000080, %ecx
    mov $0x101, %eax // 64-bit mode, and the syscall instruction.
    wrmsr
    mov $0x80000033, %eax // Paging too.
    mov %eax, %cr0
    ljmp $24, $ROM + in_64_bits

.code64
in_64_bits:
    mov $STACK, %esp
    jmp *PROGRAM + 24 // The ELF header's entry.

descriptors:
    .word 31
    .long ROM + descriptors
    .word 0
    .quad 0x00cf9b000000ffff, 0x00cf93000000ffff, 0x00af9b000000ffff // Code, data, 64-bit code.

.code16
.org 0xfff0
    ljmp $ROM / 16, $start
.org 0x10000
