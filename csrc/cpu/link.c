// Linking: places the code and constants of each object in the image, then resolves their
// references. Every reference is relative, so the image needs no fixing when it is loaded.
#include <elf.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "cpu/image.h"

typedef struct Object {
    const char *bytes;
    const Elf64_Ehdr *header;
    const Elf64_Shdr *sections;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    int64_t *places; // Of each section in the image, or 0 if it is left out.
} Object;

typedef struct Linker {
    Text image;
    Map globals; // From the hash of a name to its offset in the image.
} Linker;

static uint64_t hash_name(const char *name) {
    uint64_t hash = 0;
    while (*name)
        hash = hash_mix(hash, (uint8_t)*name++);
    return hash;
}

static void append_zeros(Text *image, size_t count) {
    text_append(image, arena_allocate(scratch_arena(), count), count);
}

static Object read_object(const char *bytes) {
    Object object = {.bytes = bytes, .header = (const Elf64_Ehdr *)bytes};
    object.sections = (const Elf64_Shdr *)(bytes + object.header->e_shoff);
    object.places = NEW_ARRAY(scratch_arena(), int64_t, object.header->e_shnum);
    for (int i = 0; i < object.header->e_shnum; i++) {
        const Elf64_Shdr *section = &object.sections[i];
        if (section->sh_type != SHT_SYMTAB) continue;
        object.symbols = (const Elf64_Sym *)(bytes + section->sh_offset);
        object.symbol_count = section->sh_size / sizeof(Elf64_Sym);
        object.names = bytes + object.sections[section->sh_link].sh_offset;
    }
    return object;
}

static void place_sections(Linker *linker, Object *object) {
    for (int i = 0; i < object->header->e_shnum; i++) {
        const Elf64_Shdr *section = &object->sections[i];
        if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_ALLOC)) continue;
        ENSURE(!(section->sh_flags & SHF_WRITE));
        if (section->sh_addralign > 1)
            append_zeros(&linker->image, -linker->image.length & (section->sh_addralign - 1));
        object->places[i] = (int64_t)linker->image.length;
        text_append(&linker->image, object->bytes + section->sh_offset, section->sh_size);
    }
}

static int64_t find_global(const Linker *linker, const char *name) {
    const int64_t *place = map_get(&linker->globals, hash_name(name));
    int64_t offset = place ? *place : import_offset(name);
    if (offset < 0) fail(ERROR_INTERNAL, "The generated code calls the unknown function %s.", name);
    return offset;
}

static int64_t symbol_place(const Linker *linker, const Object *object, const Elf64_Sym *symbol) {
    if (symbol->st_shndx == SHN_UNDEF) return find_global(linker, object->names + symbol->st_name);
    ENSURE(symbol->st_shndx < object->header->e_shnum && object->places[symbol->st_shndx]);
    return object->places[symbol->st_shndx] + (int64_t)symbol->st_value;
}

static void publish_globals(Linker *linker, const Object *object) {
    for (size_t i = 0; i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        if (ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL || symbol->st_shndx == SHN_UNDEF) continue;
        int64_t place = symbol_place(linker, object, symbol);
        uint64_t key = hash_name(object->names + symbol->st_name);
        ENSURE(!map_get(&linker->globals, key));
        map_put(&linker->globals, key, arena_copy(scratch_arena(), &place, sizeof place));
    }
}

// Puts the low `bits` of `value` into the 32-bit word at `site`, from bit `shift` up.
static void patch(char *site, int64_t value, int shift, int bits) {
    uint32_t word = 0, field = (uint32_t)(((uint64_t)1 << bits) - 1) << shift;
    memcpy(&word, site, sizeof word);
    word = (word & ~field) | (((uint32_t)value << shift) & field);
    memcpy(site, &word, sizeof word);
}

// The two architectures number their relocations apart. `from` is the offset of `site`.
static void relocate(char *site, unsigned kind, int64_t from, int64_t to) {
    int64_t pages = (to >> 12) - (from >> 12), in_page = to & 0xFFF;
    switch (kind) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
    case R_AARCH64_PREL32: patch(site, to - from, 0, 32); break;
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: patch(site, (to - from) >> 2, 0, 26); break;
    case R_AARCH64_ADR_PREL_PG_HI21:
        patch(site, pages, 29, 2);
        patch(site, pages >> 2, 5, 19);
        break;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: patch(site, in_page, 10, 12); break;
    case R_AARCH64_LDST16_ABS_LO12_NC: patch(site, in_page >> 1, 10, 12); break;
    case R_AARCH64_LDST32_ABS_LO12_NC: patch(site, in_page >> 2, 10, 12); break;
    case R_AARCH64_LDST64_ABS_LO12_NC: patch(site, in_page >> 3, 10, 12); break;
    case R_AARCH64_LDST128_ABS_LO12_NC: patch(site, in_page >> 4, 10, 12); break;
    default: fail(ERROR_INTERNAL, "The generated code has a relocation of unknown kind %u.", kind);
    }
}

static void resolve_references(Linker *linker, const Object *object) {
    for (int i = 0; i < object->header->e_shnum; i++) {
        const Elf64_Shdr *section = &object->sections[i];
        if (section->sh_type != SHT_RELA || !object->places[section->sh_info]) continue;
        const Elf64_Rela *references = (const Elf64_Rela *)(object->bytes + section->sh_offset);
        for (size_t k = 0; k < section->sh_size / sizeof *references; k++) {
            const Elf64_Rela *reference = &references[k];
            const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(reference->r_info)];
            int64_t from = object->places[section->sh_info] + (int64_t)reference->r_offset;
            relocate(linker->image.bytes + from, ELF64_R_TYPE(reference->r_info), from,
                     symbol_place(linker, object, symbol) + reference->r_addend);
        }
    }
}

Text link_image(Arena *arena, const Text *objects, int count, const char *entry) {
    enum { AARCH64_CALL_REACH = 1 << 27 };
    Linker linker = {.image = {.arena = arena}, .globals = {.arena = scratch_arena()}};
    append_zeros(&linker.image, (size_t)imports_end());
    Object *parts = NEW_ARRAY(scratch_arena(), Object, count);
    for (int i = 0; i < count; i++) {
        parts[i] = read_object(objects[i].bytes);
        place_sections(&linker, &parts[i]);
        publish_globals(&linker, &parts[i]);
    }
    if (linker.image.length >= AARCH64_CALL_REACH)
        fail(ERROR_HALIDE, "The pipeline compiles to more than 128 MiB of code. Unroll less.");
    for (int i = 0; i < count; i++)
        resolve_references(&linker, &parts[i]);
    ImageHeader header = {.entry = (uint64_t)find_global(&linker, entry)};
    memcpy(linker.image.bytes, &header, sizeof header);
    return linker.image;
}
