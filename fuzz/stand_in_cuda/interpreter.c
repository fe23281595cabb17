// Running PTX, as NVIDIA's manual describes it. A block's threads take turns between barriers.
#include <math.h>
#include <string.h>

#include "stand_in.h"

struct Thread {
    const Function *function;
    uint64_t *registers;
    int next;
    enum { RUNNING, AT_BARRIER, ENDED } state;
    char *shared, *local;
    size_t shared_bytes;
};

#define ACTION(name) static void name(Thread *thread, const Instruction *self)

static bool has(const Instruction *self, const char *modifier) {
    return strstr(self->name, modifier);
}

static uint64_t extended(uint64_t value, Kind kind) {
    int spare = 64 - kind.bits;
    return kind.code == 's' ? (uint64_t)((int64_t)(value << spare) >> spare)
                            : value << spare >> spare;
}

static uint64_t value_of(const Thread *thread, Operand operand) {
    uint64_t value = operand.constant + (operand.slot < 0 ? 0 : thread->registers[operand.slot]);
    return operand.is_negated ? !(value & 1) : value;
}

#define RAW(i) value_of(thread, self->operands[i])
#define GET(i) extended(RAW(i), self->source)
#define PUT(i, value) (thread->registers[self->operands[i].slot] = (value))

static double real_of(uint64_t bits, Kind kind) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {bits};
    return kind.bits == 64 ? value.wide : value.narrow;
}

// Rounding a float32's sum, product, quotient or root twice is harmless.
static uint64_t bits_of(double real, Kind kind) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {0};
    if (kind.bits == 64)
        value.wide = real;
    else
        value.narrow = (float)real;
    return value.bits;
}

#define REAL(i) real_of(RAW(i), self->source)

// With no rounding mode, the assembler may fuse a product and a sum.
#define ARITHMETIC(action, integer, real, needs_mode)                                              \
    ACTION(action) {                                                                               \
        if ((needs_mode) && self->kind.code == 'f' && !has(self, ".rn."))                          \
            violation("%s does not round as the host does.", self->name);                          \
        PUT(0, self->kind.code == 'f' ? bits_of(real, self->kind) : (uint64_t)(integer));          \
    }

static bool is_less(const Instruction *self, uint64_t a, uint64_t b) {
    return self->source.code == 's' ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t product(const Instruction *self, uint64_t a, uint64_t b) {
    if (!has(self, ".hi.")) return a * b;
    if (self->kind.code == 's')
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> self->kind.bits);
    return (uint64_t)((unsigned __int128)a * b >> self->kind.bits);
}

static uint64_t quotient(const Instruction *self, uint64_t a, uint64_t b) {
    if (b == 0) return 0xA5A5A5A5A5A5A5A5;
    return self->kind.code == 's' ? (uint64_t)((__int128)(int64_t)a / (int64_t)b) : a / b;
}

static double fused(const Instruction *self, double a, double b, double c) {
    return self->kind.bits == 64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
}

static double least(double a, double b) {
    return a == b ? (signbit(a) ? a : b) : isnan(a) || b < a ? b : a;
}

static uint64_t shifted_right(const Instruction *self, uint64_t a, uint32_t count) {
    if (self->kind.code == 's') return (uint64_t)((int64_t)a >> (count < 63 ? count : 63));
    return count < 64 ? a >> count : 0;
}

ARITHMETIC(add, GET(1) + GET(2), REAL(1) + REAL(2), true)
ARITHMETIC(subtract, GET(1) - GET(2), REAL(1) - REAL(2), true)
ARITHMETIC(multiply, product(self, GET(1), GET(2)), REAL(1) * REAL(2), true)
ARITHMETIC(multiply_add, product(self, GET(1), GET(2)) + RAW(3),
           fused(self, REAL(1), REAL(2), REAL(3)), true)
ARITHMETIC(divide, quotient(self, GET(1), GET(2)), REAL(1) / REAL(2), true)
ARITHMETIC(remain, GET(1) - GET(2) * quotient(self, GET(1), GET(2)), NAN, false)
ARITHMETIC(root, 0, sqrt(REAL(1)), true)
ARITHMETIC(reciprocal, 0, 1 / REAL(1), true)
ARITHMETIC(minimum, is_less(self, GET(1), GET(2)) ? GET(1) : GET(2), least(REAL(1), REAL(2)), false)
ARITHMETIC(maximum, is_less(self, GET(1), GET(2)) ? GET(2) : GET(1), -least(-REAL(1), -REAL(2)),
           false)
ARITHMETIC(negate, -GET(1), -REAL(1), false)
ARITHMETIC(magnitude, (int64_t)GET(1) < 0 ? -GET(1) : GET(1), fabs(REAL(1)), false)
ARITHMETIC(distance, (is_less(self, GET(1), GET(2)) ? GET(2) - GET(1) : GET(1) - GET(2)) + GET(3),
           NAN, false)
ARITHMETIC(copy_sign, 0, copysign(REAL(2), REAL(1)), false)

#define LOGIC(action, value)                                                                       \
    ACTION(action) {                                                                               \
        PUT(0, value);                                                                             \
    }
LOGIC(both, GET(1) & GET(2))
LOGIC(either, GET(1) | GET(2))
LOGIC(differ, GET(1) ^ GET(2))
LOGIC(invert, ~GET(1))
LOGIC(shift_left, (uint32_t)RAW(2) < 64 ? GET(1) << (uint32_t)RAW(2) : 0)
LOGIC(shift_right, shifted_right(self, GET(1), (uint32_t)RAW(2)))
LOGIC(count_ones, (uint64_t)__builtin_popcountll(GET(1)))
LOGIC(count_zeros,
      (uint64_t)(GET(1) ? __builtin_clzll(GET(1)) : 64) - 64 + (uint64_t)self->kind.bits)
LOGIC(choose, RAW(3) & 1 ? RAW(1) : RAW(2))

ACTION(reverse) {
    uint64_t result = 0;
    for (int bit = 0; bit < self->kind.bits; bit++)
        result = result << 1 | (GET(1) >> bit & 1);
    PUT(0, result);
}

ACTION(funnel) {
    uint32_t count = (uint32_t)RAW(3);
    count = has(self, ".wrap.") ? count & 31 : count < 32 ? count : 32;
    uint64_t pair = GET(2) << 32 | GET(1);
    PUT(0, has(self, ".l.") ? pair << count >> 32 : pair >> count);
}

ACTION(extract_field) {
    int length = (int)(RAW(3) & 255);
    uint64_t field = shifted_right(self, GET(1), RAW(2) & 255);
    PUT(0, length ? extended(field, (Kind){self->kind.code, length < 64 ? length : 64}) : 0);
}

ACTION(insert_field) {
    uint64_t mask = (((uint64_t)1 << (RAW(4) & 63)) - 1) << (RAW(3) & 63);
    PUT(0, (GET(2) & ~mask) | (GET(1) << (RAW(3) & 63) & mask));
}

ACTION(permute) {
    if (strcmp(self->name, "prmt.b32.") != 0) violation("%s is unknown.", self->name);
    uint64_t bytes = GET(2) << 32 | GET(1), result = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t pick = RAW(3) >> 4 * i & 15, byte = bytes >> 8 * (pick & 7) & 255;
        result |= (pick & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    PUT(0, result);
}

ACTION(compare) {
    static const char *const tests[] = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                        "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
    static const char *const unsigned_tests[] = {"", "lo", "", "ls", "hi", "", "hs"};
    enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
    double a = REAL(1), b = REAL(2);
    int outcome = is_less(self, GET(1), GET(2)) ? LESS : GET(1) == GET(2) ? EQUAL : GREATER;
    if (self->kind.code == 'f')
        outcome = a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
    const char *test = self->name + strlen("setp.");
    size_t length = strcspn(test, ".");
    for (int passing = 1; passing < 15 && self->count == 3; passing++) {
        bool is_named =
            strlen(tests[passing]) == length && strncmp(test, tests[passing], length) == 0;
        if (!is_named && (passing > 6 || strncmp(test, unsigned_tests[passing], length) != 0))
            continue;
        PUT(0, (passing & outcome) != 0);
        return;
    }
    violation("%s is unknown.", self->name);
}

ACTION(move) {
    int pieces = self->count - 1;
    Kind piece = {'b', self->kind.bits / pieces};
    uint64_t whole = 0;
    for (int i = self->results; i < self->count; i++)
        whole |= (self->results > 1 ? RAW(i) : extended(RAW(i), piece))
                 << (i - self->results) * piece.bits;
    for (int i = 0; i < self->results; i++)
        PUT(i, whole >> i * piece.bits);
}

// From a float to an integer, it saturates, and NaN gives 0.
ACTION(convert) {
    Kind to = self->kind, from = self->source;
    if (has(self, ".sat.") || has(self, "f16")) violation("%s is unknown.", self->name);
    if (from.code != 'f') {
        long double whole = from.code == 's' ? (long double)(int64_t)GET(1) : (long double)GET(1);
        double real = to.bits == 64 ? (double)whole : (float)whole;
        PUT(0, to.code == 'f' ? bits_of(real, to) : extended(GET(1), to));
        return;
    }
    double real = REAL(1);
    real = has(self, ".rni.") ? rint(real) : has(self, ".rzi.") ? trunc(real) : real;
    real = has(self, ".rmi.") ? floor(real) : has(self, ".rpi.") ? ceil(real) : real;
    long double end = ldexpl(1, to.bits - (to.code == 's'));
    long double fitted = isnan(real) ? 0 : fminl(fmaxl(real, to.code == 's' ? -end : 0), end - 1);
    PUT(0, to.code == 'f' ? bits_of(real, to)
           : fitted < 0   ? (uint64_t)(int64_t)fitted
                          : (uint64_t)fitted);
}

static char *memory_at(const Thread *thread, const Instruction *self, uint64_t address,
                       size_t bytes) {
    uint64_t space = address >> SPACE_SHIFT, offset = address & (((uint64_t)1 << SPACE_SHIFT) - 1);
    uint64_t named = has(self, ".global.")   ? GLOBAL
                     : has(self, ".shared.") ? SHARED
                     : has(self, ".local.")  ? LOCAL
                                             : space;
    if (address % bytes || named != space)
        violation("%s is misaligned or misplaced, at %#lx.", self->name, address);
    if (space != SHARED && space != LOCAL) return global_memory(address, bytes);
    if (offset + bytes > (space == SHARED ? thread->shared_bytes : thread->function->local_bytes))
        violation("%s is out of bounds, at %#lx.", self->name, address);
    return (space == SHARED ? thread->shared : thread->local) + offset;
}

ACTION(load) {
    size_t bytes = (size_t)self->kind.bits / 8;
    uint64_t address = RAW(self->results), value = 0;
    const char *place = has(self, ".param.")
                            ? (char *)&address
                            : memory_at(thread, self, address, bytes * (size_t)self->results);
    if (has(self, ".param.")) { // Its offset is within the register.
        Operand parameter = self->operands[self->results];
        address = thread->registers[parameter.slot] >> 8 * parameter.constant;
    }
    for (int i = 0; i < self->results; i++, place += bytes) {
        memcpy(&value, place, bytes);
        PUT(i, extended(value, self->kind));
    }
}

ACTION(store) {
    size_t bytes = (size_t)self->kind.bits / 8;
    char *place = has(self, ".param.")
                      ? (char *)&thread->registers[self->operands[0].slot]
                      : memory_at(thread, self, RAW(0), bytes * (size_t)(self->count - 1));
    for (int i = 1; i < self->count; i++, place += bytes)
        memcpy(place, &(uint64_t){RAW(i)}, bytes);
}

ACTION(update) {
    size_t bytes = (size_t)self->kind.bits / 8;
    char *place = memory_at(thread, self, RAW(1), bytes);
    uint64_t old = 0, given = GET(2), now;
    memcpy(&old, place, bytes);
    old = extended(old, self->kind);
    if (has(self, ".cas."))
        now = old == given ? GET(3) : old;
    else if (has(self, ".add.f"))
        now = bits_of(real_of(old, self->kind) + REAL(2), self->kind);
    else if (has(self, ".add."))
        now = old + given;
    else if (has(self, ".min.") || has(self, ".max."))
        now = is_less(self, old, given) == has(self, ".min.") ? old : given;
    else if (has(self, ".and.") || has(self, ".or."))
        now = has(self, ".or.") ? old | given : old & given;
    else
        now = has(self, ".xor.") ? old ^ given : given;
    memcpy(place, &now, bytes);
    PUT(0, old);
}

ACTION(sample) {
    enum { CHANNELS = 4 };
    float coordinates[3];
    uint32_t channels[CHANNELS];
    for (int d = 0; d < 3; d++)
        coordinates[d] = CHANNELS + 1 + d < self->count ? (float)REAL(CHANNELS + 1 + d) : 0;
    read_texture((const Texture *)(uintptr_t)RAW(CHANNELS), coordinates, channels);
    for (int c = 0; c < CHANNELS; c++)
        PUT(c, channels[c]);
}

static void run_thread(Thread *thread) {
    for (thread->state = RUNNING; thread->state == RUNNING;) {
        if (thread->next >= thread->function->instruction_count)
            violation("A thread ran off the end.");
        const Instruction *self = &thread->function->instructions[thread->next++];
        if (value_of(thread, self->guard) & 1) self->action(thread, self);
    }
}

ACTION(call) {
    const Function *callee = &thread->function->first[RAW(1)];
    uint64_t registers[callee->slot_count];
    memcpy(registers, callee->start, sizeof registers);
    for (int i = 2; i < self->count; i++)
        registers[i - 1] = RAW(i);
    run_thread(&(Thread){callee, .registers = registers});
    PUT(0, registers[0]);
}

ACTION(branch) {
    thread->next = (int)RAW(0);
}

ACTION(branch_by_table) {
    const Instruction *entry = &thread->function->instructions[RAW(1)];
    for (uint32_t left = (uint32_t)RAW(0); left > 0 && !entry->action; left--)
        entry++;
    if (entry->action) violation("A jump is past the end of its table.");
    branch(thread, entry);
}

ACTION(stop) {
    thread->state = has(self, "bar") ? AT_BARRIER : ENDED;
}

// LLVM writes `exit` where no thread can come, as after the four cases of `x & 3`.
ACTION(trespass) {
    violation("Instruction %d (%s) was taken to be unreachable.", thread->next - 1, self->name);
}

Action *find_action(const char *name) {
    static const struct {
        const char *name;
        Action *action;
    } actions[] = {
        {"add.", add},          {"sub.", subtract},       {"mul.", multiply},
        {"mad.", multiply_add}, {"fma.", multiply_add},   {"div.", divide},
        {"rem.", remain},       {"sqrt.", root},          {"rcp.", reciprocal},
        {"min.", minimum},      {"max.", maximum},        {"neg.", negate},
        {"abs.", magnitude},    {"copysign.", copy_sign}, {"and.", both},
        {"or.", either},        {"xor.", differ},         {"not.", invert},
        {"shl.", shift_left},   {"shr.", shift_right},    {"popc.", count_ones},
        {"clz.", count_zeros},  {"selp.", choose},        {"brev.", reverse},
        {"shf.", funnel},       {"bfe.", extract_field},  {"bfi.", insert_field},
        {"prmt.", permute},     {"setp.", compare},       {"mov.", move},
        {"cvta.", move},        {"cvt.", convert},        {"ld.", load},
        {"st.", store},         {"atom.", update},        {"tex.", sample},
        {"call.", call},        {"bra.", branch},         {"bar.", stop},
        {"barrier.", stop},     {"ret.", stop},           {"brx.", branch_by_table},
        {"sad.", distance},     {"exit.", trespass},
    };
    bool is_inexact = strstr(name, ".ftz.") || strstr(name, ".approx.");
    for (size_t i = 0; i < sizeof actions / sizeof *actions && !is_inexact; i++)
        if (strncmp(name, actions[i].name, strlen(actions[i].name)) == 0) return actions[i].action;
    violation("The instruction %s is unknown, or inexact.", name);
}

static void set_ids(const Launch *launch, Thread *thread, const int *slots, uint64_t group,
                    uint64_t item) {
    for (int d = 0; d < 3; group /= launch->groups[d], item /= launch->threads[d], d++) {
        const uint64_t ids[] = {group % launch->groups[d], item % launch->threads[d],
                                launch->threads[d]};
        for (int i = 0; i < 3; i++)
            if (slots[3 * i + d] >= 0) thread->registers[slots[3 * i + d]] = ids[i];
    }
}

// All that have not ended must wait at one barrier.
static void run_block(Thread *threads, int count) {
    for (int barrier = 0; barrier >= 0;) {
        barrier = -1;
        for (Thread *thread = threads + count - 1; thread >= threads; thread--) {
            if (thread->state != ENDED) run_thread(thread);
            if (thread->state == ENDED) continue;
            if (barrier >= 0 && thread->next != barrier)
                violation("Threads wait at different barriers.");
            barrier = thread->next;
        }
    }
}

void run_launch(const Launch *launch) {
    static const char *const ids[] = {"%ctaid.x", "%ctaid.y", "%ctaid.z", "%tid.x", "%tid.y",
                                      "%tid.z",   "%ntid.x",  "%ntid.y",  "%ntid.z"};
    const Function *function = launch->function;
    int slots[9], count = (int)(launch->threads[0] * launch->threads[1] * launch->threads[2]);
    for (int i = 0; i < 9; i++)
        slots[i] = find_slot(function, ids[i]);
    size_t words = (size_t)function->slot_count + function->local_bytes / 8 + 1;
    uint64_t *own = calloc((size_t)count * words, sizeof *own);
    Thread *threads = calloc((size_t)count, sizeof *threads);
    char *shared = malloc(launch->shared_bytes + 1);
    if (!own || !threads || !shared) violation("Out of memory.");
    for (uint64_t group = (uint64_t)launch->groups[0] * launch->groups[1] * launch->groups[2];
         group--;) {
        memset(shared, 0xA5, launch->shared_bytes);
        for (int item = 0; item < count; item++) {
            uint64_t *registers = own + (size_t)item * words;
            threads[item] = (Thread){function,
                                     registers,
                                     0,
                                     RUNNING,
                                     shared,
                                     (char *)(registers + function->slot_count),
                                     launch->shared_bytes};
            memcpy(registers, function->start, sizeof *own * (size_t)function->slot_count);
            memcpy(registers, launch->arguments, sizeof *own * (size_t)function->parameter_count);
            set_ids(launch, &threads[item], slots, group, (uint64_t)item);
        }
        run_block(threads, count);
    }
    free(own);
    free(threads);
    free(shared);
}
