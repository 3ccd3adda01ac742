// Tests libgsig through its installed header alone. It writes files in the working directory.
#include <getopt.h>
#include <string.h>

#include "concurrency.h"

#define TEST(name) {#name, test_##name}

static const struct {
    const char *name;
    void (*run)(const TestSettings *settings);
} tests[] = {
    // This one forks, which is safe only before OpenMP or CUDA has started.
    TEST(child_processes_end_with_the_cache),
    TEST(host_state_is_restored),
    TEST(failed_writes_raise_no_signal),
    TEST(contexts_use_separate_descriptors),
    TEST(operators_leave_wrapped_arrays_unchanged),
    TEST(wrapped_arrays_are_not_copied),
    TEST(misaligned_arrays_are_copied),
    TEST(concurrent_pipelines_match_fresh_processes),
};

static int print_usage(void) {
    fputs("Usage: gsig-library-test [--device=cpu|cuda] [--pipelines=N] [PART-OF-A-NAME]\n",
          stderr);
    return 2;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"device", required_argument, nullptr, 'd'},
                                            {"pipelines", required_argument, nullptr, 'p'},
                                            {"case", required_argument, nullptr, 'c'},
                                            {}};
    TestSettings settings = {GSIG_DEVICE_CPU, .pipeline_count = 10000};
    int case_index = -1;
    for (int option; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        if (option == 'd' && strcmp(optarg, "cuda") == 0)
            settings.device = GSIG_DEVICE_CUDA;
        else if (option == 'p')
            settings.pipeline_count = (int)strtol(optarg, nullptr, 10);
        else if (option == 'c')
            case_index = (int)strtol(optarg, nullptr, 10);
        else if (option != 'd' || strcmp(optarg, "cpu") != 0)
            return print_usage();
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    if (case_index >= 0) {
        print_case_digest(&settings, case_index);
        return 0;
    }
    int run_count = 0;
    for (int i = 0; i < COUNT_OF(tests); i++) {
        if (optind < argc && !strstr(tests[i].name, argv[optind]))
            continue;
        tests[i].run(&settings);
        printf("ok %s\n", tests[i].name);
        run_count++;
    }
    return run_count > 0 ? 0 : print_usage();
}
