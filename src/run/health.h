/* A device's health: named states, and the events that lead from one to another. Lua decides which
 * event has happened. Only health_apply writes the state. */
#ifndef OUTLAST_RUN_HEALTH_H
#define OUTLAST_RUN_HEALTH_H

typedef enum Health {
    HEALTH_READY,           /* the only state in which tests start on it */
    HEALTH_WARNED,          /* the kernel has logged a fault, and a full check is due */
    HEALTH_CHECKING,        /* checks are waiting or running */
    HEALTH_CHECKING_WARNED, /* both */
    HEALTH_LOST,            /* its work goes to the other devices */
    HEALTH_RECOVERING,      /* the same, and no test starts on any device */
} Health;

typedef enum HealthEvent {
    EVENT_WARNING,
    EVENT_CHECK_QUEUED,
    EVENT_FULL_CHECK, /* has begun */
    EVENT_CHECKS_DONE,
    EVENT_LOSS,
    EVENT_RECOVERY,
    EVENT_RECOVERED,
    EVENT_RECOVERY_FAILED,
} HealthEvent;

/* Each list ends with NULL, and follows its enum. */
extern const char *const health_names[], *const health_event_names[];

void health_apply(Health *health, HealthEvent event);

#endif
