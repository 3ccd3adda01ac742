// The public descriptions of the build, the operators, the options and the formats.
#include <gsig.h>
#include <pthread.h>
#include <stdio.h>

#include "core/base/library.h"
#include "core/base/version.h"
#include "core/cpu/simd.h"
#include "core/cuda/gpu.h"
#include "pipeline/options/operator.h"
#include "pipeline/options/words.h"

// A table that exceeds its capacity is truncated, which the tests of the help pages detect.
enum { MAX_OPERATORS = 64, MAX_OPTIONS = 512, MAX_FORMATS = 64 };

// The catalog is process-wide, because it is written once, from constant tables.
static struct {
    GsigBuildInfo build;
    char omitted_text[FIRST_NVIDIA_LIBRARY][128];
    const char *omitted_features[FIRST_NVIDIA_LIBRARY + 1];
    GsigOptionGroup groups[GROUP_COUNT];
    GsigOperator operators[MAX_OPERATORS];
    GsigFormat formats[MAX_FORMATS];
    GsigOption options[MAX_OPTIONS];
    int operator_count, format_count, option_count;
} catalog;
static pthread_once_t catalog_once = PTHREAD_ONCE_INIT;

static void describe_build(void) {
    catalog.build = (GsigBuildInfo){.release_date = GSIG_RELEASE_DATE,
                                    .instruction_set = simd_names[simd_get_level()],
                                    .cuda_version = gpu_get_build_version(),
                                    .omitted_features = catalog.omitted_features};
    int count = 0;
    for (LibraryId id = 0; id < FIRST_NVIDIA_LIBRARY; id++) {
        const LibraryInfo *info = library_get_info(id);
        if (info->soname[0])
            continue;
        char *text = catalog.omitted_text[id];
        snprintf(text, sizeof catalog.omitted_text[id], "%s (%s)", info->feature, info->name);
        catalog.omitted_features[count++] = text;
    }
}

static const GsigOption *describe_options(const Option *table) {
    if (!table || catalog.option_count == MAX_OPTIONS)
        return nullptr;
    const GsigOption *first = &catalog.options[catalog.option_count];
    for (const Option *option = table; option->name && catalog.option_count < MAX_OPTIONS - 1;
         option++)
        catalog.options[catalog.option_count++] =
            (GsigOption){.name = option->name,
                         .value_name = option->value_name,
                         .help = option->help,
                         .short_name = option->short_name,
                         .accepts_path = option_accepts_file(option),
                         .max_value = option->max_value,
                         .choices = option->choices,
                         .internal = option};
    catalog.option_count++; // The terminator is zero already.
    return first;
}

static GsigOperator describe_operator(const Operator *op) {
    GsigOperator result = {.name = op->name,
                           .summary = op->summary,
                           .description = op->description,
                           .examples = op->examples,
                           .options = describe_options(op->options)};
    for (const GsigOption *option = result.options; option && option->name; option++)
        if (option->internal == operator_get_operand_option(op))
            result.operand_option = option;
    return result;
}

static void fill_catalog(void) {
    describe_build();
    for (Group group = 0; group < GROUP_COUNT; group++)
        catalog.groups[group] =
            (GsigOptionGroup){.title = option_groups[group].title,
                              .options = describe_options(option_groups[group].options),
                              .is_for_reading = group == GROUP_INPUT || group == GROUP_LISTING,
                              .is_per_stage = group == GROUP_STAGE};
    for (int i = 0; operators[i] && i < MAX_OPERATORS; i++)
        catalog.operators[catalog.operator_count++] = describe_operator(operators[i]);
    for (int i = 0; formats[i] && i < MAX_FORMATS; i++)
        catalog.formats[catalog.format_count++] =
            (GsigFormat){.name = formats[i]->name,
                         .extensions = formats[i]->extensions,
                         .is_readable = formats[i]->read != nullptr,
                         .is_writable = formats[i]->write != nullptr};
}

const char *gsig_get_version(void) {
    return GSIG_VERSION;
}

const GsigBuildInfo *gsig_get_build_info(void) {
    pthread_once(&catalog_once, fill_catalog);
    return &catalog.build;
}

const GsigOperator *gsig_get_operator(int index) {
    pthread_once(&catalog_once, fill_catalog);
    return index >= 0 && index < catalog.operator_count ? &catalog.operators[index] : nullptr;
}

const GsigOptionGroup *gsig_get_option_group(int index) {
    pthread_once(&catalog_once, fill_catalog);
    return index >= 0 && index < GROUP_COUNT ? &catalog.groups[index] : nullptr;
}

const GsigFormat *gsig_get_format(int index) {
    pthread_once(&catalog_once, fill_catalog);
    return index >= 0 && index < catalog.format_count ? &catalog.formats[index] : nullptr;
}

void gsig_suggest_values(const GsigOption *option, SuggestionSink *callback, void *user_data) {
    if (option->internal)
        option_list_suggestions(option->internal, callback, user_data);
}

const char *gsig_find_similar_name(const char *name, const char *const *names) {
    NameSearch search = {.input_text = name};
    for (; *names; names++)
        name_search_add_candidate(&search, *names);
    return search.closest_match;
}
