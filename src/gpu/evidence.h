/* Saving what an engineer will ask for after a run has failed, before a reboot erases it.
 * docs/gpus.md lists the files. Any of these reads could hang, so this is a process of its own:
 *
 *     CHILD_SELF --evidence FOLDER KEEPER
 *
 * KEEPER is the pid whose descendants survived SIGKILL, or 0. A note replaces anything that cannot
 * be read. */
#ifndef OUTLAST_GPU_EVIDENCE_H
#define OUTLAST_GPU_EVIDENCE_H

/* Takes the arguments after --evidence, and returns the exit status. */
int evidence_main(int count, char **arguments);

#endif
