/* The switches of gradserve-faulty: the server's own objects, linked with wrappers around the calls
 * that can fail. It shares this struct with a test, through the file that FAULTS_FILE names. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    atomic_int injected; /* faults so far, of any kind */

    atomic_bool new_allocations_fail; /* each once: the first time that its call stack is seen */
    atomic_int writes_until_full;     /* calls that write to a disk; the one that reaches 0 fails */

    atomic_int dispatches_until_reset; /* the one that reaches 0 resets the GPU */
    atomic_int flushes_until_reset;    /* likewise; a run that overlaps the next ends in a flush */
    atomic_int resets;                 /* adding one resets it at once */
    atomic_bool contexts_fail, shaders_fail, buffers_fail;
    atomic_bool discrete; /* read at the start: batch and overlap requests, as on hardware */

    atomic_int loads_to_hold; /* each waits, with its files read, until `loads_go_on` */
    atomic_int loads_waiting;
    atomic_bool loads_go_on;

    atomic_bool plans_wait; /* for as long as it is set */
    atomic_int plans_waiting;
} Faults;
