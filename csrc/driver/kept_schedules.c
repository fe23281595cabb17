// A schedule's entry is its text, a zero, and the encoding of the pipeline that has it.
#include "driver/kept_schedules.h"

#include <string.h>

#include "driver/executable.h"
#include "lang/revival.h"
#include "runtime/run.h"

typedef struct Entry {
    CacheSetting cache;
    uint8_t key[DIGEST_BYTES];
} Entry;

static Text begin_key(const Executable *model, const Tuning *tuning, const char *kind) {
    Text text = {.arena = scratch_arena()};
    text_print(&text, "%s, %s, %d:", build_id, kind, tuning->keeps_directives);
    text_append(&text, &model->target, sizeof model->target);
    return text;
}

static Entry *entry_for(Text key) {
    Entry *entry = NEW(scratch_arena(), Entry);
    read_cache_setting(&entry->cache);
    digest(key.bytes, key.length, entry->key);
    return entry;
}

// The whole encoding is part of the key, since the entry has the Funcs' names and places in it.
static Entry *schedule_entry(const Executable *model, const CallKinds *kinds, const Tuning *tuning,
                             const Call *call) {
    Text key = begin_key(model, tuning, "schedule");
    Machine machine = machine_for(&model->target, tuning, call);
    text_append(&key, &machine, sizeof machine);
    text_append(&key, &tuning->knobs, sizeof tuning->knobs);
    text_append(&key, model->snapshot->encoding, model->snapshot->encoding_size);
    describe_call(kinds, call->arguments, true, &key);
    return entry_for(key);
}

Scheduled recall_or_schedule(const Executable *model, const CallKinds *kinds, const Tuning *tuning,
                             Call *call) {
    const Entry *entry = schedule_entry(model, kinds, tuning, call);
    Text kept = read_cache_entry(scratch_arena(), &entry->cache, entry->key);
    size_t start = kept.length ? strnlen(kept.bytes, kept.length) + 1 : 0;
    if (start < kept.length) {
        Snapshot **slot = new_snapshot_slot();
        *slot = snapshot_decode((const uint8_t *)kept.bytes + start, kept.length - start);
        return (Scheduled){slot, kept.bytes};
    }
    Revival copy = revive_snapshot(model->snapshot);
    Scheduled scheduled = schedule_funcs(copy.pipeline, copy.inputs, &model->target, tuning, call);
    Text made = {.arena = scratch_arena()};
    text_append(&made, scheduled.text, strlen(scheduled.text) + 1);
    text_append(&made, (*scheduled.snapshot)->encoding, (*scheduled.snapshot)->encoding_size);
    write_cache_entry(&entry->cache, entry->key, made);
    return scheduled;
}

static Entry *knobs_entry(const Executable *model, const HlcArgument *arguments,
                          const Tuning *tuning) {
    Text key = begin_key(model, tuning, "knobs");
    text_print(&key, "%d threads", hlc_get_num_threads());
    text_append(&key, model->snapshot->key, sizeof model->snapshot->key);
    CallKinds kinds = find_call_kinds(scratch_arena(), model->snapshot);
    describe_call(&kinds, arguments, false, &key);
    return entry_for(key);
}

double recall_knobs(const Executable *model, const HlcArgument *arguments, Tuning *tuning) {
    const Entry *entry = knobs_entry(model, arguments, tuning);
    Text kept = read_cache_entry(scratch_arena(), &entry->cache, entry->key);
    double seconds;
    if (kept.length != sizeof tuning->knobs + sizeof seconds) return 0;
    memcpy(&tuning->knobs, kept.bytes, sizeof tuning->knobs);
    memcpy(&seconds, kept.bytes + sizeof tuning->knobs, sizeof seconds);
    return seconds;
}

void remember_knobs(const Executable *model, const HlcArgument *arguments, const Tuning *tuning,
                    double seconds) {
    const Entry *entry = knobs_entry(model, arguments, tuning);
    Text made = {.arena = scratch_arena()};
    text_append(&made, &tuning->knobs, sizeof tuning->knobs);
    text_append(&made, &seconds, sizeof seconds);
    write_cache_entry(&entry->cache, entry->key, made);
}
