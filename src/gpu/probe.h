/* The probe: can this GPU compute and, if not, at which stage does it fail? It may hang or crash at
 * any of them, so it is a process of its own, which the Lua prober starts and interprets:
 *
 *     CHILD_SELF --probe GPU_ID RESET_TIMEOUT OURS CACHE STAGES LIBRARY...
 *
 * GPU_ID is KFD's, of the one GPU that its environment lets HIP see; with 0 it finds out why there
 * is none, and on WSL2 it is negative. RESET_TIMEOUT is how many seconds a reset may take. OURS is
 * the pid whose descendants may be using the GPU, or 0. STAGES is a comma-separated list of stages.
 *
 * It writes a line of JSON to CHILD_CHANNEL as a stage begins, with `stage`, and another as it
 * ends, with `seconds`, `message`, and `ok` or perhaps `errno`. Lines between give facts, such as
 * `hip_version`. It stops at the first stage that fails. */
#ifndef OUTLAST_GPU_PROBE_H
#define OUTLAST_GPU_PROBE_H

/* Takes the arguments after --probe, and returns the exit status. */
int probe_main(int count, char **arguments);

#endif
