#include "pipeline/options/checks.h"

#include <string.h>

static bool check_operands(const Stage *stage, const Settings *settings, Error *err) {
    const Operands *operands = stage_get_operands(stage);
    if (!operands)
        return true;
    const OperandRule *rule = stage->op->operands;
    if (rule->use == OPERAND_SECOND_INPUT && settings->read.dims > rule->max_dims)
        return fail_usage(err, "%s works along %d axes at most, not --dims %d", stage->op->name,
                          rule->max_dims, settings->read.dims);
    if (operands->channels && is_other_input(stage_get_origin(stage)))
        return fail_usage(err,
                          "--with %s takes the same channels of both; leave out --with-channel",
                          operands->requests->text);
    return !settings->gray || !operands->channels ||
           fail_usage(err, "--gray and --with-channel both choose the channels; give one of them");
}

static bool check_table_consumer(const Stage *stage, const Stage *next, Error *err) {
    if (!stage_produces_table(stage) || next->settings.column ||
        next->op->input.kinds & ACCEPTS_TABLES)
        return true;
    return fail_usage(
        err,
        "%s makes a table, and %s takes a signal or an image; --column NAME gives it one column",
        stage->op->name, next->op->name);
}

static bool check_stages(const Pipeline *pipeline, Error *err) {
    for (int i = 0; i < pipeline->stage_count; i++) {
        const Stage *stage = &pipeline->stages[i];
        if (i + 1 < pipeline->stage_count && !check_table_consumer(stage, stage + 1, err))
            return false;
        if (stage->op->validate_params &&
            !stage->op->validate_params(stage->params, &pipeline->settings, err))
            return false;
        if (!check_operands(stage, &pipeline->settings, err))
            return false;
    }
    return true;
}

static bool check_raw_options(const ReadOptions *read, Error *err) {
    const bool is_raw = read->format_name && strcmp(read->format_name, "raw") == 0;
    if (is_raw && !read->has_dtype)
        return fail_usage(err, "--from raw needs --dtype, such as --dtype int16");
    if (!is_raw && (read->has_dtype || read->shape.ndim))
        return fail_usage(err, "--dtype and --shape describe raw input; add --from raw");
    return true;
}

static bool check_selection(const Settings *settings, Error *err) {
    return !settings->gray || !settings->channels ||
           fail_usage(err, "--gray and --channel both choose the channels; give one of them");
}

static bool check_listing(const Settings *settings, Error *err) {
    return !settings->is_null_separated || settings->files_from ||
           fail_usage(err, "-0 describes the list of --files-from; add --files-from - for a pipe");
}

bool pipeline_validate(const Pipeline *pipeline, Error *err) {
    const Settings *settings = &pipeline->settings;
    return check_stages(pipeline, err) && check_raw_options(&settings->read, err) &&
           check_selection(settings, err) && check_listing(settings, err);
}
