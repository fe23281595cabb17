#include "lower/messages.h"

#include <stdarg.h>
#include <string.h>

#include "arith/build.h"
#include "arith/facts.h"
#include "base/text.h"

static void compose(Lowering *lw, Check *check, const char *format, va_list values) {
    Text text = {.arena = lw->arena};
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        text_append(&text, format, (size_t)(mark - format));
        if (mark[1] == 's') text_print(&text, "%s", va_arg(values, const char *));
        if (mark[1] == 'd') text_print(&text, "%d", va_arg(values, int));
        if (mark[1] != 'e') continue;
        Expr hole = va_arg(values, Expr);
        PUSH(lw->arena, check->message.parts, (MessagePart){.text = text_string(&text)});
        PUSH(lw->arena, check->message.parts, (MessagePart){.type = hole->type});
        PUSH(lw->arena, check->holes, hole);
        text = (Text){.arena = lw->arena};
    }
    text_append(&text, format, strlen(format));
    PUSH(lw->arena, check->message.parts, (MessagePart){.text = text_string(&text)});
}

Check new_check(Lowering *lw, Expr condition, ErrorKind kind, const char *format, ...) {
    Check check = {condition, .message.kind = kind, .is_about_buffers = true, .parameter = -1};
    va_list values;
    va_start(values, format);
    compose(lw, &check, format, values);
    va_end(values);
    return check;
}

void extend_message(Lowering *lw, Check *check, const char *format, ...) {
    va_list values;
    va_start(values, format);
    compose(lw, check, format, values);
    va_end(values);
}

Expr report_if(Lowering *lw, Check check, Expr value) {
    if (is_value(check.condition, 0)) return value;
    ExprList args = {0};
    PUSH(lw->arena, args, value);
    PUSH(lw->arena, args, check.condition);
    FOR_EACH (hole, check.holes)
        PUSH(lw->arena, args, *hole);
    Bits number = (Bits)lw->program->messages.count;
    PUSH(lw->arena, lw->program->messages, check.message);
    return with_facts(lw->graph,
                      (Node){OP_REPORT, value->type, args.count, args.items, .payload = number});
}

const Stmt *assertion(Lowering *lw, Check check) {
    if (is_value(check.condition, 1)) return NULL;
    check.condition = invert(check.condition);
    Expr report = report_if(lw, check, bool_constant(lw->graph, false));
    return stmt_new(lw->graph, (Stmt){STMT_EVALUATE, .evaluated = report});
}

void require_at(Lowering *lw, Level *level, Check check) {
    if (level->nest && check.condition->depth == 0)
        check.condition = either(check.condition, invert(level->nest->when));
    bool on_entry = check.condition->depth == 0 && !is_value(check.condition, 1);
    FOR_EACH (hole, check.holes)
        on_entry &= (*hole)->depth == 0;
    if (on_entry)
        PUSH(lw->arena, lw->schedule_checks, check);
    else
        append_stmt(lw->graph, &level->assertions, assertion(lw, check));
}

const char *describe_array(Lowering *lw, const Array *array) {
    return arena_print(lw->arena, "%s %s (defined at %s)", array->func ? "Func" : "input",
                       array->name, array->place);
}
