#include "pipeline/plan/explain.h"

#include "core/base/log.h"
#include "pipeline/options/words.h"
#include "pipeline/plan/rewrites.h"

// Conversions that only reject an input have no name, and are not shown.
static const char *const conversion_names[CONVERSION_COUNT] = {
    [CONVERSION_SELECT_COLUMN] = "select column",
    [CONVERSION_DROP_SINGLE_SLICE] = "drop single slice",
    [CONVERSION_ISOLATE_BAND] = "isolate band",
    [CONVERSION_ARRANGE_AXES] = "arrange axes",
    [CONVERSION_MARK_MISSING] = "mark missing values",
    [CONVERSION_COLLECT_PIPE] = "collect pipe",
    [CONVERSION_CHECK_UNDERFLOW] = "check underflow",
    [CONVERSION_PACK_LABELS] = "pack label colors",
    [CONVERSION_TO_LUMA] = "take luma",
};

static const char *const use_names[] = {[USE_ALL] = "all arrays",
                                        [USE_ARRAY] = "main array",
                                        [USE_TEXT] = "text",
                                        [USE_FIGURE] = "figure"};

void plan_explain(const Plan *plan) {
    for (int index = 0; index < plan->pipeline.stage_count; index++) {
        const StagePlan *stage = &plan->stages[index];
        WordList conversions = {};
        for (const Conversion *conversion = stage->conversions; *conversion; conversion++)
            if (conversion_names[*conversion])
                word_list_append(&conversions, conversion_names[*conversion]);
        WordList rewrites = {};
        for (int i = 0; rewrite_get_name(i); i++)
            if (stage->rewrites >> i & 1)
                word_list_append(&rewrites, rewrite_get_name(i));
        log_debug("plan: %d. %s; input: %s; use: %s; rewrites: %s", index + 1,
                  stage->stage->op->name, conversions.text[0] ? conversions.text : "as it is",
                  use_names[stage->use], rewrites.text[0] ? rewrites.text : "none");
    }
}
