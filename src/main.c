#include "base/output.h"
#include "bind/guard.h"
#include "gpu/evidence.h"
#include "gpu/probe.h"
#include "proc/child.h"
#include "proc/init.h"
#include "proc/keeper.h"
#include "proc/signals.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* If standard error were closed, the journal could get its number and be overwritten. Writing to a
 * descriptor that was closed still fails. */
static void occupy_standard_descriptors(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDONLY);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close(descriptor);
}

static int run_lua(const char *module, int count, char **arguments)
{
    return interpreter_run(guard_install(interpreter_new()), module, count, arguments);
}

int main(int count, char **arguments)
{
    if (count > 0 && strcmp(arguments[0], KEEPER_NAME) == 0)
        _exit(keeper_main(count, arguments)); /* a leak checker's exit hook hangs on our SIGCONT */
    /* _exit, since HIP's own teardown can hang or crash where the GPU is fine. */
    if (count > 1 && strcmp(arguments[0], CHILD_SELF) == 0) {
        if (strcmp(arguments[1], "--probe") == 0)
            _exit(probe_main(count - 2, arguments + 2));
        if (strcmp(arguments[1], "--evidence") == 0)
            _exit(evidence_main(count - 2, arguments + 2));
        if (strcmp(arguments[1], "--agent") == 0)
            return run_lua("outlast.engine.workers.agent", count - 2, arguments + 2);
    }
    init_fork_if_pid_1();
    occupy_standard_descriptors();
    signals_ignore(SIGXFSZ);
    output_watch();
    return run_lua("outlast.cli", count - 1, arguments + 1);
}
