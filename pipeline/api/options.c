#include "pipeline/api/options.h"

#include "pipeline/api/error.h"
#include "pipeline/options/words.h"

static void match_option_names(NameSearch *search, const Option *table) {
    for (; table && table->name; table++)
        name_search_add_candidate(search, table->name);
}

static bool fail_unknown_option(const Pipeline *pipeline, int stage, const char *name, Error *err) {
    NameSearch search = {.input_text = name};
    if (stage != GSIG_SHARED_OPTIONS)
        match_option_names(&search, pipeline->stages[stage].op->options);
    for (Group group = 0; group < GROUP_COUNT; group++)
        match_option_names(&search, option_groups[group].options);
    if (search.closest_match)
        return fail_usage(err, "unknown option; did you mean '%s'?", search.closest_match);
    return fail_usage(err, "unknown option");
}

GsigStatus options_set(Pipeline *pipeline, int stage, const char *name, const char *value,
                       GsigError *error) {
    Error err;
    const bool ok = pipeline_find_option(pipeline, stage, name)
                        ? pipeline_set_option(pipeline, stage, name, value, &err)
                        : fail_unknown_option(pipeline, stage, name, &err);
    return error_export_option(ok, &err, name, error);
}

GsigStatus options_set_list(Pipeline *pipeline, int stage, const GsigOptionValue *options,
                            GsigError *error) {
    GsigStatus status = GSIG_OK;
    for (; options && options->name && status == GSIG_OK; options++)
        status = options_set(pipeline, stage, options->name, options->value, error);
    return status;
}
