#include "run/health.h"

#include "base/memory.h"

const char *const health_names[] = {
    "ready", "warned", "checking", "checking-warned", "lost", "recovering", NULL,
};

const char *const health_event_names[] = {
    "warning",  "check-queued", "full-check",      "checks-done", "loss",
    "recovery", "recovered",    "recovery-failed", NULL,
};

/* Any other event leaves the state as it is. */
static const struct {
    Health from;
    HealthEvent event;
    Health to;
} transitions[] = {
    {HEALTH_READY, EVENT_WARNING, HEALTH_WARNED},
    {HEALTH_READY, EVENT_CHECK_QUEUED, HEALTH_CHECKING},
    {HEALTH_READY, EVENT_LOSS, HEALTH_LOST},

    {HEALTH_WARNED, EVENT_CHECK_QUEUED, HEALTH_CHECKING_WARNED},
    {HEALTH_WARNED, EVENT_LOSS, HEALTH_LOST},

    {HEALTH_CHECKING, EVENT_WARNING, HEALTH_CHECKING_WARNED},
    {HEALTH_CHECKING, EVENT_CHECKS_DONE, HEALTH_READY},
    {HEALTH_CHECKING, EVENT_LOSS, HEALTH_LOST},

    {HEALTH_CHECKING_WARNED, EVENT_FULL_CHECK, HEALTH_CHECKING},
    {HEALTH_CHECKING_WARNED, EVENT_CHECKS_DONE, HEALTH_WARNED},
    {HEALTH_CHECKING_WARNED, EVENT_LOSS, HEALTH_LOST},

    {HEALTH_LOST, EVENT_RECOVERY, HEALTH_RECOVERING},

    {HEALTH_RECOVERING, EVENT_RECOVERED, HEALTH_READY},
    {HEALTH_RECOVERING, EVENT_RECOVERY_FAILED, HEALTH_LOST},
};

void health_apply(Health *health, HealthEvent event)
{
    for (size_t i = 0; i < COUNT_OF(transitions); i++) {
        if (transitions[i].from == *health && transitions[i].event == event) {
            *health = transitions[i].to;
            return;
        }
    }
}
