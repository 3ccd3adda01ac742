#include "cli/run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/error.h"
#include "cli/help/page.h"
#include "cli/progress.h"

static void print_version(void) {
    const GsigBuildInfo *build = gsig_get_build_info();
    printf("gsig %s\nback ends: cpu (%s)", gsig_get_version(), build->instruction_set);
    if (build->cuda_version)
        printf(", cuda %s\n", build->cuda_version);
    else
        printf("; built without CUDA\n");
    for (int i = 0; build->omitted_features[i]; i++)
        printf("%s%s", i ? ", " : "left out: ", build->omitted_features[i]);
    if (build->omitted_features[0])
        printf("\n");
}

static bool flush_standard_output(GsigError *error) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    set_error(error, errno == EPIPE ? GSIG_ERROR_CLOSED_PIPE : GSIG_ERROR_FAILED,
              "standard output: %s", strerror(errno));
    return false;
}

static bool run_pipeline(const CommandLine *line, GsigError *error) {
    if (!line->is_quiet && progress_is_displayable())
        progress_start_display();
    const GsigStatus status = gsig_pipeline_write(line->pipeline, nullptr, nullptr, error);
    progress_stop_display();
    return status == GSIG_OK;
}

bool command_line_run(const CommandLine *line, GsigError *error) {
    const char *level = line->is_quiet ? "error" : "debug";
    if ((line->is_quiet || line->is_verbose) &&
        gsig_context_set_option(line->context, "log-level", level, error) != GSIG_OK)
        return false;
    if (line->prints_version)
        print_version();
    else if (line->prints_help || !line->command.descriptor)
        page_print(&line->command, &text_style);
    else if (!line->command.print_report)
        return run_pipeline(line, error);
    else if (!line->command.print_report(line, error))
        return false;
    return flush_standard_output(error);
}
