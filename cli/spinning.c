// By default, idle OpenMP threads spin for milliseconds, on cores that the writer thread or other
// processes of a shell pipeline need. libgomp reads its settings in a constructor, which runs after
// this one when it is linked statically.
#include <stdlib.h>

__attribute__((constructor(101))) static void limit_spinning(void) {
    if (getenv("OMP_WAIT_POLICY"))
        return;
    setenv("GOMP_SPINCOUNT", "3000", 0); // About 0.1 ms: the interval between two parallel loops.
    setenv("KMP_BLOCKTIME", "1", 0);     // The equivalent for LLVM's runtime, in milliseconds.
}
