// Reading as much of PTX as LLVM writes for our kernels.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "stand_in.h"

typedef struct Parser {
    const char *next;
    char token[64];
    Module *module;
    Function *function;
} Parser;

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || (c && strchr("_$%.", c));
}

static void advance(Parser *self) {
    for (;; self->next += strcspn(self->next, "\n")) {
        self->next += strspn(self->next, " \t\n");
        if (strncmp(self->next, "//", 2) != 0) break;
    }
    size_t length = 0;
    while (is_in_word(self->next[length]))
        length++;
    if (length == 0) length = *self->next != 0;
    (void)snprintf(self->token, sizeof self->token, "%.*s", (int)length, self->next);
    self->next += length;
}

static bool is_at(const Parser *self, const char *token) {
    if (!*self->token && *token) violation("The PTX ends too soon.");
    return strcmp(self->token, token) == 0;
}

static bool take(Parser *self, const char *token) {
    bool is_there = is_at(self, token);
    if (is_there) advance(self);
    return is_there;
}

static void skip_past(Parser *self, const char *token) {
    while (!take(self, token))
        advance(self);
}

int find_slot(const Function *function, const char *name) {
    for (int slot = function->slot_count - 1; slot >= 0; slot--)
        if (strcmp(function->names[slot], name) == 0) return slot;
    return -1;
}

// Makes room for one more, doubling at each power of two.
static void *grown(void *items, int count, size_t size) {
    void *larger =
        count & (count - 1) ? items : realloc(items, size * (size_t)(count ? 2 * count : 1));
    if (!larger) violation("Out of memory.");
    return larger;
}

static int slot_for(Parser *self, const char *name) {
    Function *function = self->function;
    int slot = find_slot(function, name);
    if (slot >= 0) return slot;
    slot = function->slot_count++;
    function->names = grown(function->names, slot, sizeof *function->names);
    function->start = grown(function->start, slot, sizeof *function->start);
    (void)snprintf(function->names[slot], sizeof *function->names, "%.47s", name);
    function->start[slot] = 0xA5A5A5A5A5A5A5A5;
    if (strcmp(name, "local_memory") == 0) function->start[slot] = (uint64_t)SHARED << SPACE_SHIFT;
    if (strncmp(name, "__local_depot", 13) == 0)
        function->start[slot] = (uint64_t)LOCAL << SPACE_SHIFT;
    for (int i = 0; i < self->module->count; i++)
        if (strcmp(self->module->functions[i].name, name) == 0) function->start[slot] = (uint64_t)i;
    return slot;
}

static uint64_t number(Parser *self) {
    bool is_negative = take(self, "-");
    bool is_float = self->token[0] == '0' && self->token[1] && strchr("fd", self->token[1]);
    uint64_t value =
        is_float ? strtoull(self->token + 2, NULL, 16) : strtoull(self->token, NULL, 0);
    advance(self);
    return is_negative ? -value : value;
}

static Operand operand(Parser *self) {
    Operand result = {-1, .is_negated = take(self, "!")};
    if (!is_at(self, "-") && !isdigit((unsigned char)self->token[0])) {
        result.slot = slot_for(self, self->token);
        advance(self);
        if (!take(self, "+")) return result;
    }
    result.constant = number(self);
    return result;
}

static void read_kinds(Instruction *instruction) {
    for (const char *dot = strchr(instruction->name, '.'); dot[1]; dot = strchr(dot + 1, '.')) {
        Kind kind = {dot[1], (int)strtol(dot + 2, NULL, 10)};
        if (strncmp(dot, ".pred.", 6) == 0) kind.bits = 1;
        if (!strchr("busfp", kind.code) || kind.bits == 0) continue;
        if (!instruction->kind.bits) instruction->kind = kind;
        instruction->source = kind;
    }
}

static void add_instruction(Function *function, Instruction made) {
    function->instructions =
        grown(function->instructions, function->instruction_count, sizeof made);
    function->instructions[function->instruction_count++] = made;
}

// A table of jumps is kept as instructions that are never run, one for each target.
static void parse_targets(Parser *self) {
    do
        add_instruction(self->function,
                        (Instruction){.guard = {-1, 0}, .operands = {operand(self)}});
    while (take(self, ","));
    skip_past(self, ";");
}

static void parse_instruction(Parser *self) {
    Instruction made = {.guard = {-1, 1}};
    if (take(self, "@")) made.guard = operand(self);
    (void)snprintf(made.name, sizeof made.name, "%.46s.", self->token);
    made.action = find_action(made.name);
    read_kinds(&made);
    int depth = 0;
    for (advance(self); !take(self, ";");) {
        if (strchr("{[(", self->token[0])) depth++;
        if (strchr("}])", self->token[0])) depth--;
        if (strchr("{[(}]),", self->token[0]))
            advance(self);
        else if (made.count < MOST_OPERANDS)
            made.operands[made.count++] = operand(self);
        else
            violation("%s has too many operands.", made.name);
        if (depth == 0 && !made.results) made.results = made.count;
    }
    add_instruction(self->function, made);
}

static void parse_body(Parser *self) {
    Function *function = self->function;
    for (int depth = 1; depth > 0;) {
        if (take(self, "{")) {
            depth++;
        } else if (is_at(self, "}")) {
            depth--;
            advance(self);
        } else if (is_at(self, ".local")) {
            skip_past(self, "[");
            function->local_bytes = number(self);
            skip_past(self, ";");
        } else if (take(self, ".branchtargets")) {
            parse_targets(self);
        } else if (self->token[0] == '.') {
            skip_past(self, ";");
        } else if (*self->next == ':') {
            int slot = slot_for(self, self->token);
            function->start[slot] = (uint64_t)function->instruction_count;
            skip_past(self, ":");
        } else {
            parse_instruction(self);
        }
    }
}

// Returns how many there are.
static int parse_parameters(Parser *self) {
    int count = 0;
    for (; !take(self, ")"); count++) {
        skip_past(self, ".param");
        self->function->parameter_bytes[count] = (int)strtol(self->token + 2, NULL, 10) / 8;
        while (!strchr(",)", self->next[strspn(self->next, " \t\n")]))
            advance(self);
        slot_for(self, self->token);
        advance(self);
    }
    return count;
}

// A function may be declared before it is defined.
static void parse_function(Parser *self) {
    Module *module = self->module;
    Function made = {.first = module->functions, .most_threads = 1024, .shared_limit = 48 << 10};
    self->function = &made;
    made.has_result = take(self, "(") && parse_parameters(self);
    (void)snprintf(made.name, sizeof made.name, "%s", self->token);
    skip_past(self, "(");
    made.parameter_count = parse_parameters(self);
    if (take(self, ".maxntid")) made.most_threads = (unsigned)number(self);
    while (!is_at(self, ";") && !is_at(self, "{"))
        advance(self);
    if (take(self, "{")) parse_body(self);
    int place = 0;
    while (place < module->count && strcmp(module->functions[place].name, made.name) != 0)
        place++;
    if (place == sizeof module->functions / sizeof made) violation("There are too many kernels.");
    if (place == module->count) module->count++;
    free((void *)module->functions[place].names);
    free(module->functions[place].start);
    module->functions[place] = made;
    self->function = NULL;
}

Module *parse_module(const char *text) {
    Parser self = {text, .module = calloc(1, sizeof(Module))};
    for (advance(&self); *self.token;)
        if (take(&self, ".entry") || take(&self, ".func"))
            parse_function(&self);
        else
            advance(&self);
    return self.module;
}

void free_module(Module *module) {
    for (int i = 0; i < module->count; i++) {
        free(module->functions[i].instructions);
        free((void *)module->functions[i].names);
        free(module->functions[i].start);
    }
    free(module);
}
