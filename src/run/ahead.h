/* Letting a worker run ahead of the supervisor, for tests that take less time than a sync.
 *
 * A `grant` record names the worker's next tests. Once it is as durable as a `start` record must
 * be, the worker gets that much credit in its Mark, and starts each of them with no command. Its
 * `finished` message then says that it `continues`. It takes no credit after a failure.
 *
 * If the host is lost, any test that was granted and has no attempt may be the cause. So the credit
 * is withdrawn as soon as a test is slow, and a `withdraw` record says so. Then that test is the
 * only suspect. */
#ifndef OUTLAST_RUN_AHEAD_H
#define OUTLAST_RUN_AHEAD_H

#include "run/worker.h"

/* Call this as the worker moves to its next test. `continues` is from the last test's message. */
void ahead_advance(Worker *worker, bool continues);

/* Grants more tests, if the worker is quick and has few left. */
void ahead_grant(Worker *worker);

/* Gives the credit for a grant that has become durable. */
void ahead_give_credit(Worker *worker);

/* Takes back the credit that is left. Tests that have taken theirs still run, and are reported. */
void ahead_withdraw(Worker *worker);

/* The worker is gone, or its results are no longer wanted. */
void ahead_end(Worker *worker);

#endif
