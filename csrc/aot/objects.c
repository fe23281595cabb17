// Joining resolves nothing. Sections are kept apart and symbols renumbered, and the real linker
// does the rest.
#include "aot/objects.h"

#include <elf.h>
#include <string.h>

#include "base/error.h"
#include "base/vector.h"

// A private copy of an object, which joining edits.
typedef struct Elf {
    char *bytes;
    Elf64_Shdr *sections;
    Elf64_Sym *symbols;
    int section_count, symbol_count;
    const char *section_names, *symbol_names;
    int *new_sections, *new_symbols; // Their numbers in the result; 0 for those that are dropped.
} Elf;

static Elf read_elf(Text object) {
    Elf elf = {.bytes = arena_copy(scratch_arena(), object.bytes, object.length)};
    const Elf64_Ehdr *header = (void *)elf.bytes;
    elf.sections = (void *)(elf.bytes + header->e_shoff);
    elf.section_count = header->e_shnum;
    elf.section_names = elf.bytes + elf.sections[header->e_shstrndx].sh_offset;
    const Elf64_Shdr *table = elf.sections;
    while (table->sh_type != SHT_SYMTAB)
        table++;
    elf.symbols = (void *)(elf.bytes + table->sh_offset);
    elf.symbol_count = (int)(table->sh_size / sizeof(Elf64_Sym));
    elf.symbol_names = elf.bytes + elf.sections[table->sh_link].sh_offset;
    elf.new_sections = NEW_ARRAY(scratch_arena(), int, elf.section_count);
    elf.new_symbols = NEW_ARRAY(scratch_arena(), int, elf.symbol_count);
    return elf;
}

static bool is_local(const Elf64_Sym *symbol) {
    return ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
}

typedef struct Joined {
    Text file, names; // One table of names serves both sections and symbols.
    VECTOR(Elf64_Shdr) sections;
    VECTOR(Elf64_Sym) symbols;
    int first_global;
} Joined;

// These come first among the result's sections.
enum { NAMES_SECTION = 1, SYMBOLS_SECTION, FIXED_SECTIONS };

static Elf64_Word add_name(Joined *joined, const char *name) {
    Elf64_Word offset = (Elf64_Word)joined->names.length;
    text_append(&joined->names, name, strlen(name) + 1);
    return *name ? offset : 0;
}

// Returns their offset in the file.
static size_t add_contents(Joined *joined, const void *bytes, size_t size) {
    static const char padding[64] = {0};
    text_append(&joined->file, padding, -joined->file.length % sizeof padding);
    text_append(&joined->file, bytes, size);
    return joined->file.length - size;
}

static int add_section(Joined *joined, const Elf *elf, Elf64_Shdr section) {
    size_t stored = section.sh_type == SHT_NOBITS ? 0 : section.sh_size;
    section.sh_name = add_name(joined, elf->section_names + section.sh_name);
    section.sh_offset = add_contents(joined, elf->bytes + section.sh_offset, stored);
    section.sh_flags &= ~(Elf64_Xword)SHF_GROUP;
    PUSH(scratch_arena(), joined->sections, section);
    return joined->sections.count - 1;
}

// One object's notes, such as that it protects its branches, would not be true of the whole.
static bool is_kept(const Elf *elf, const Elf64_Shdr *section) {
    const char *name = elf->section_names + section->sh_name;
    if (strncmp(name, ".note", strlen(".note")) == 0) return strcmp(name, ".note.GNU-stack") == 0;
    return section->sh_flags & SHF_ALLOC;
}

// The number of the global with that name, or else the next free number.
static int find_global(const Joined *joined, const char *name) {
    int i = joined->first_global;
    while (i < joined->symbols.count &&
           strcmp(joined->names.bytes + joined->symbols.items[i].st_name, name) != 0)
        i++;
    return i;
}

// A global's first definition is the one that is kept.
static int add_symbol(Joined *joined, const Elf *elf, Elf64_Sym symbol, bool is_weak) {
    const char *name = elf->symbol_names + symbol.st_name;
    if (symbol.st_shndx < SHN_LORESERVE)
        symbol.st_shndx = (Elf64_Section)elf->new_sections[symbol.st_shndx];
    if (is_local(&symbol) && symbol.st_shndx == SHN_UNDEF) return 0;
    if (is_weak && symbol.st_shndx != SHN_UNDEF)
        symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
    int number = is_local(&symbol) ? joined->symbols.count : find_global(joined, name);
    symbol.st_name = add_name(joined, name);
    if (number == joined->symbols.count) PUSH(scratch_arena(), joined->symbols, symbol);
    if (joined->symbols.items[number].st_shndx == SHN_UNDEF) joined->symbols.items[number] = symbol;
    return number;
}

static void add_relocations(Joined *joined, const Elf *elf, Elf64_Shdr section) {
    if (section.sh_type != SHT_RELA || !elf->new_sections[section.sh_info]) return;
    Elf64_Rela *rows = (void *)(elf->bytes + section.sh_offset);
    for (Elf64_Rela *row = rows; row < rows + section.sh_size / sizeof *row; row++)
        row->r_info =
            ELF64_R_INFO(elf->new_symbols[ELF64_R_SYM(row->r_info)], ELF64_R_TYPE(row->r_info));
    section.sh_info = (Elf64_Word)elf->new_sections[section.sh_info];
    section.sh_link = SYMBOLS_SECTION;
    add_section(joined, elf, section);
}

static Text finish(Joined *joined) {
    size_t symbol_bytes = (size_t)joined->symbols.count * sizeof(Elf64_Sym);
    Elf64_Shdr *sections = joined->sections.items;
    sections[SYMBOLS_SECTION] =
        (Elf64_Shdr){add_name(joined, ".symtab"),
                     SHT_SYMTAB,
                     .sh_offset = add_contents(joined, joined->symbols.items, symbol_bytes),
                     .sh_size = symbol_bytes,
                     .sh_link = NAMES_SECTION,
                     .sh_info = (Elf64_Word)joined->first_global,
                     .sh_addralign = 8,
                     .sh_entsize = sizeof(Elf64_Sym)};
    sections[NAMES_SECTION] =
        (Elf64_Shdr){add_name(joined, ".strtab"), SHT_STRTAB, .sh_addralign = 1};
    sections[NAMES_SECTION].sh_size = joined->names.length;
    sections[NAMES_SECTION].sh_offset =
        add_contents(joined, joined->names.bytes, joined->names.length);
    size_t offset =
        add_contents(joined, sections, (size_t)joined->sections.count * sizeof *sections);
    Elf64_Ehdr *header = (void *)joined->file.bytes;
    header->e_shoff = offset;
    header->e_shnum = (Elf64_Half)joined->sections.count;
    header->e_shstrndx = NAMES_SECTION;
    return joined->file;
}

Text join_objects(const Text *objects, int count) {
    Joined joined = {.file = {.arena = scratch_arena()}, .names = {.arena = scratch_arena()}};
    text_append(&joined.file, objects[count - 1].bytes, sizeof(Elf64_Ehdr));
    add_name(&joined, "");
    PUSH(scratch_arena(), joined.symbols, (Elf64_Sym){0});
    for (int i = 0; i < FIXED_SECTIONS; i++)
        PUSH(scratch_arena(), joined.sections, (Elf64_Shdr){0});

    // ELF wants every local symbol before any global one.
    Elf *elves = NEW_ARRAY(scratch_arena(), Elf, count), *last = elves + count - 1;
    for (Elf *elf = elves; elf <= last; elf++) {
        *elf = read_elf(objects[elf - elves]);
        for (int i = 0; i < elf->section_count; i++)
            if (is_kept(elf, &elf->sections[i]))
                elf->new_sections[i] = add_section(&joined, elf, elf->sections[i]);
        for (int i = 0; i < elf->symbol_count && is_local(&elf->symbols[i]); i++)
            elf->new_symbols[i] = add_symbol(&joined, elf, elf->symbols[i], false);
    }
    joined.first_global = joined.symbols.count;
    for (Elf *elf = elves; elf <= last; elf++) {
        for (int i = 0; i < elf->symbol_count; i++)
            if (!is_local(&elf->symbols[i]))
                elf->new_symbols[i] = add_symbol(&joined, elf, elf->symbols[i], elf == last);
        for (int i = 0; i < elf->section_count; i++)
            add_relocations(&joined, elf, elf->sections[i]);
    }
    return finish(&joined);
}

// Archives.

static void add_member(Text *archive, const char *name, Text contents) {
    text_print(archive, "%-16s%-12d%-6d%-6d%-8d%-10zu`\n",
               arena_print(scratch_arena(), "%s/", name), 0, 0, 0, 644, contents.length);
    text_append(archive, contents.bytes, contents.length);
    text_append(archive, "\n", contents.length % 2);
}

static void add_big_endian(Text *text, size_t number) {
    uint32_t word = __builtin_bswap32((uint32_t)number);
    text_append(text, &word, sizeof word);
}

// The index is a member with no name: a count, each symbol's member's offset, and then their names.
Text make_archive(const char *const *names, const Text *objects, int count) {
    enum { MAGIC_BYTES = 8, HEADER_BYTES = 60 };
    Text archive = {.arena = scratch_arena()}, members = archive, symbols = archive,
         index = archive;
    VECTOR(size_t) offsets = {0};
    for (int i = 0; i < count; i++) {
        Elf elf = read_elf(objects[i]);
        for (const Elf64_Sym *symbol = elf.symbols; symbol < elf.symbols + elf.symbol_count;
             symbol++) {
            if (is_local(symbol) || symbol->st_shndx == SHN_UNDEF) continue;
            const char *name = elf.symbol_names + symbol->st_name;
            text_append(&symbols, name, strlen(name) + 1);
            PUSH(scratch_arena(), offsets, members.length);
        }
        add_member(&members, names[i], objects[i]);
    }
    size_t index_bytes = sizeof(uint32_t) * (size_t)(1 + offsets.count) + symbols.length;
    add_big_endian(&index, (size_t)offsets.count);
    FOR_EACH (offset, offsets)
        add_big_endian(&index,
                       MAGIC_BYTES + HEADER_BYTES + index_bytes + index_bytes % 2 + *offset);
    text_append(&index, symbols.bytes, symbols.length);
    text_print(&archive, "!<arch>\n");
    add_member(&archive, "", index);
    text_append(&archive, members.bytes, members.length);
    return archive;
}
