// Where things are in the emulated PC. The disk holds the heading, the program and its input.
#pragma once

#define PAGE 0x1000
#define PAGE_TABLE 0x100000
#define HEADING 0x3ffe00 // The addresses at which the input starts and ends, in 64 bits each.
#define PROGRAM 0x400000
#define STACK 0x6000000 // Its top.
#define BREAK 0x6000000
#define MAPPINGS 0x8000000
#define MEMORY 0x10000000
