#include "io/mat/library.h"

#define SYMBOL(name) FUNCTION_SYMBOL(matio, name)

Matio matio;

// matio reports some errors only to a global callback that has no user data. The flag is cleared
// before each read.
static thread_local bool has_logged_error;

// The message describes matio's internals, so only its level is recorded.
static void record_message(int level, const char *) {
    has_logged_error |= (level & (MATIO_LOG_LEVEL_ERROR | (MATIO_LOG_LEVEL_CRITICAL))) != 0;
}

// The callback takes `char *` in older releases of matio, and `const char *` in newer ones. The two
// have one representation, and `void *` converts to either function type.
static void initialize_library(void) {
    matio.Mat_LogInitFunc("gsig", (void *)record_message);
}

static Library library = {.id = LIBRARY_MATIO,
                          .symbols = (const Symbol[]){MATIO_FUNCTIONS(SYMBOL){}},
                          .prepare = initialize_library};

bool matio_load(Error *err) {
    has_logged_error = false;
    return library_load(&library, err);
}

bool matio_poll_error(void) {
    const bool had_error = has_logged_error;
    has_logged_error = false;
    return had_error;
}
